#include "geom/union/intake.h"

#include <float.h>

#include "geom/pair.h"
#include "geom/union/orientation.h"

typedef struct {
    Box box;
    double area;
    bool in_range;
    bool is_oriented; /* every ring has an area whose sign is beyond doubt */
    bool has_collapse;
    bool is_tangled; /* a ring, or all together, wind twice or the wrong way somewhere */
} Survey;

void intake_free(Intake *intake) {
    overlay_free(&intake->overlay);
    edges_free(&intake->rings);
    edges_free(&intake->rebuilt);
    buffer_free(&intake->chains);
}

/* Copies the ring closed, without repeated points and without -0, and returns the count. The area is positive
 * if it runs clockwise, 0 if rounding could have given it the wrong sign, and NaN if a point is not finite.
 */
static uint32_t copy_ring(Vertices ring, Xy *points, Box *box, double *area) {
    const LoosePair *given = (const LoosePair *)ring.ordinates, *end = given + ring.count;
    LoosePair *copy = (LoosePair *)points;
    const Pair first = TIDY(*given);
    Pair previous = *copy++ = first, low = first, high = first, sums = {0, 0};
    while (++given < end) {
        prefetch_page_ahead(given);
        Pair point = TIDY(*given), offset = point - first;
        if (UNLIKELY(pairs_equal(point, previous)))
            continue;
        sums += (previous - first) * (Pair){offset[1], offset[0]};
        low = pair_min(low, point);
        high = pair_max(high, point);
        previous = *copy++ = point;
    }
    if (!pairs_equal(previous, first))
        *copy++ = first;
    uint32_t count = (uint32_t)(copy - (LoosePair *)points);
    double twice = sums[1] - sums[0], largest_term = (high[0] - low[0]) * (high[1] - low[1]);
    *box = (Box){low[0], low[1], high[0], high[1]};
    *area = fabs(twice) <= largest_term * count * (count + 8.0) * DBL_EPSILON + DBL_MIN ? 0 : twice / 2;
    return count;
}

static void reverse(Xy *points, uint32_t count) {
    for (Xy *low = points, *high = points + count - 1; low < high; low++, high--) {
        Xy point = *low;
        *low = *high;
        *high = point;
    }
}

static bool add_ring(Edges *rings, Vertices ring, bool is_shell, Survey *survey) {
    if (!edges_reserve(rings, ring.count + 1))
        return false;
    Xy *points = rings->points + rings->count;
    Box box;
    double area;
    uint32_t count = copy_ring(ring, points, &box, &area);
    survey->in_range &= BOX_COVERS(EDGES_RANGE, box) && !isnan(area);
    survey->is_oriented &= area != 0;
    survey->has_collapse |= count < 4;
    if (count < 4)
        return true;
    if ((area > 0) != is_shell)
        reverse(points, count);
    survey->area += is_shell ? fabs(area) : -fabs(area);
    if (is_shell)
        survey->box = box;
    edges_put(rings, (Chain){points, count, 1});
    return true;
}

/* Gathers closed chains into the overlay's edges. */
static bool gather(Intake *intake, const Edges *edges) {
    intake->chains.size = 0;
    Chain chain;
    for (uint32_t position = 0; edges_next_chain(edges, &position, &chain);)
        if (!buffer_append(&intake->chains, &chain, sizeof chain))
            return false;
    return overlay_gather(&intake->overlay, BUFFER_ITEMS(&intake->chains, Chain),
                          BUFFER_COUNT(&intake->chains, Chain));
}

static bool are_apart(void *context, uint32_t i, uint32_t j) {
    const Edges *edges = context;
    const Xy *a = edges->points + i, *b = edges->points + j;
    /* A ring's last edge leads to its first. Any other contact of that kind shows in a second pair. */
    if (xy_equal(a[0], b[1]) && !edges->weights[j + 1])
        return true;
    return orientation(a[0], a[1], b[0]) * orientation(a[0], a[1], b[1]) > 0 ||
           orientation(b[0], b[1], a[0]) * orientation(b[0], b[1], a[1]) > 0 ||
           !BOXES_INTERSECT(box_of_segment(a[0], a[1]), box_of_segment(b[0], b[1]));
}

/* If the rings are apart, a hole is in the area when the nearest edge to its west has area on its east. */
static bool holes_are_inside(const Intake *intake) {
    const Chain *rings = BUFFER_ITEMS(&intake->chains, Chain);
    const Edges *edges = &intake->overlay.edges;
    for (size_t i = 1; i < BUFFER_COUNT(&intake->chains, Chain); i++) {
        Xy least = rings[i].points[least_point(rings[i].points, rings[i].count)];
        int64_t edge = screen_edge_to_west(&intake->overlay.screen, edges, least);
        if (edge < 0 || edges->points[edge].y > edges->points[edge + 1].y)
            return false;
    }
    return true;
}

static bool check_plain(Intake *intake, bool has_holes, bool *is_plain) {
    Overlay *overlay = &intake->overlay;
    Edges *edges = has_holes ? &overlay->edges : &intake->rings;
    if ((has_holes && !gather(intake, &intake->rings)) || !screen_build_edges(&overlay->screen, edges))
        return false;
    *is_plain = screen_pairs(&overlay->screen, &(PairVisitor){are_apart, edges, overlay->interrupted}) &&
                (!has_holes || holes_are_inside(intake));
    return true;
}

/* For an overlay of this many rings, which should wind as `sign` says. Besides the end of each ring, a weight
 * of 0 is left where edges coincided. */
static void survey_overlay(const Overlay *overlay, size_t rings, int32_t sign, Survey *survey) {
    size_t gaps = 0;
    for (uint32_t i = 0; i < overlay->edges.count; i++)
        gaps += overlay->edges.weights[i] == 0;
    survey->has_collapse |= gaps > rings;
    const ArcEnd *ends = BUFFER_ITEMS(&overlay->ends, ArcEnd);
    for (size_t i = 0; i < BUFFER_COUNT(&overlay->ends, ArcEnd); i++)
        survey->is_tangled |= ends[i].winding != 0 && ends[i].winding != sign;
}

/* Leaves the polygon's area as the overlay's outline. */
static bool rebuild(Intake *intake, Survey *survey) {
    Overlay *overlay = &intake->overlay;
    intake->rebuilt.count = 0;
    Chain ring, enclosed;
    int32_t weight = 1;
    for (uint32_t next = 0; edges_next_chain(&intake->rings, &next, &ring); weight = -1) {
        if (!overlay_gather(overlay, &ring, 1) || !overlay_run(overlay, INSIDE_NONZERO))
            return false;
        survey_overlay(overlay, 1, weight, survey);
        for (uint32_t position = 0; edges_next_chain(&overlay->outline, &position, &enclosed);)
            if (!edges_append(&intake->rebuilt, (Chain){enclosed.points, enclosed.count, weight}))
                return false;
    }
    if (!gather(intake, &intake->rebuilt) || !overlay_run(overlay, INSIDE_POSITIVE))
        return false;
    survey_overlay(overlay, BUFFER_COUNT(&intake->chains, Chain), 1, survey);
    return true;
}

static bool add_outline(const Edges *outline, double area, Canceller *canceller) {
    Box box = vertices_box((Vertices){(const Ordinate *)outline->points, outline->count, 2});
    return canceller_add(canceller, outline, (Patch){.box = box, .area = MAX(area, 0)});
}

static bool copy_rings(Edges *rings, Part polygon, Survey *survey) {
    rings->count = 0;
    Vertices ring;
    for (bool is_shell = true; part_next_ring(&polygon, &ring); is_shell = false) {
        if (ring.count > 0 && !add_ring(rings, ring, is_shell, survey))
            return false;
        if (rings->count == 0)
            break; /* the shell encloses nothing */
    }
    return true;
}

bool intake_add(Intake *intake, Part polygon, Canceller *canceller, Flaw *flaw) {
    Survey survey = {.in_range = true, .is_oriented = true};
    if (!copy_rings(&intake->rings, polygon, &survey))
        return false;
    if (!survey.in_range) {
        *flaw = FLAW_RANGE;
        return true;
    }
    bool has_holes = polygon.rings > 1, is_plain = intake->rings.count == 0;
    if ((!is_plain && survey.is_oriented && !check_plain(intake, has_holes, &is_plain)) ||
        (!is_plain && !rebuild(intake, &survey)))
        return false;
    const Edges *area = is_plain ? &intake->rings : &intake->overlay.outline;
    if (survey.has_collapse && !survey.is_tangled)
        *flaw = MAX(*flaw, area->count ? FLAW_COLLAPSE : FLAW_FLAT);
    if (!is_plain)
        return add_outline(area, survey.area, canceller);
    return canceller_add(canceller, &intake->rings,
                         (Patch){.box = survey.box, .area = survey.area, .is_one_ring = !has_holes});
}
