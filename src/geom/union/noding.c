/* Splits edges until they meet only at their ends.
 *
 * A crossing has to be rounded to doubles, which bends both edges a little and can make new crossings.
 * So noding runs in rounds, until one finds nothing. Nearly always that is the second. Where edges keep
 * crossing, as in a bundle of almost equal ones, later rounds bend an edge to an end of the other that is
 * within a tolerance, instead of making a new point; the tolerance starts at the spacing of doubles and
 * doubles with each round. Should that go round in circles, the ends involved are moved to a grid of that
 * size, which merges them. Edges stay closed throughout, so only slivers of that width change hands.
 *
 * After a round that split few edges, the next looks only around their parts, and finds the same. */
#include <float.h>

#include "geom/union/orientation.h"
#include "geom/union/splits.h"

enum { GRID_EVERY = 8, MAX_ROUNDS = 40, SPARSE_SHARE = 32 };

typedef struct {
    Overlay *overlay;
    const Xy *points;
    bool *is_node;
    double tolerance; /* relative to the size of the coordinates */
} Round;

static bool add_split(Round *round, uint32_t edge, Xy point) {
    if (xy_equal(point, round->points[edge]) || xy_equal(point, round->points[edge + 1]))
        return true;
    return buffer_append(&round->overlay->splits, &(Split){point, edge}, sizeof(Split));
}

typedef struct {
    Xy from, to;
} Segment;

/* From its lesser end, so that rounding does not depend on an edge's direction. */
static Segment segment_of(const Xy *ends) {
    bool reversed = xy_less(ends[1], ends[0]);
    return (Segment){ends[reversed], ends[!reversed]};
}

/* The distance of a point from the segment's line, signed, times the segment's length. */
static long double offset_from(Segment segment, Xy point) {
    long double x = segment.from.x, y = segment.from.y;
    return (segment.to.x - x) * (point.y - y) - (segment.to.y - y) * (point.x - x);
}

static double magnitude(Box box) {
    return MAX(MAX(-box.min_x, box.max_x), MAX(-box.min_y, box.max_y));
}

/* Near 0, doubles have bits far below the precision of a crossing. Points that differ only in those would
 * make slivers too thin for GEOS's arithmetic, which would call the result invalid. */
static double settle(double value, double size, double low, double high) {
    if (UNLIKELY(fabs(value) < size * 0x1p-12)) {
        const double coarse = ldexp(1, ilogb(size) - 10);
        value = (value + coarse) - coarse;
    }
    value = TIDY(value);
    return value < low ? low : value > high ? high : value;
}

static Xy crossing_point(Segment a, Segment b) {
    long double before = fabsl(offset_from(b, a.from)), whole = before + fabsl(offset_from(b, a.to));
    Xy point = a.from;
    if (whole > 0) { /* dividing last keeps a crossing on a grid exact */
        point.x = (double)(a.from.x + ((long double)a.to.x - a.from.x) * before / whole);
        point.y = (double)(a.from.y + ((long double)a.to.y - a.from.y) * before / whole);
    }
    Box p = box_of_segment(a.from, a.to), q = box_of_segment(b.from, b.to);
    const double size = magnitude(box_merge(p, q));
    return (Xy){settle(point.x, size, MAX(p.min_x, q.min_x), MIN(p.max_x, q.max_x)),
                settle(point.y, size, MAX(p.min_y, q.min_y), MIN(p.max_y, q.max_y))};
}

/* If an end of `other` lies beside the segment and nearer than *distance, takes it for *point. */
static void find_near_end(Segment segment, Segment other, double *distance, Xy *point) {
    double dx = segment.to.x - segment.from.x, dy = segment.to.y - segment.from.y;
    for (int i = 0; i < 2; i++) {
        Xy end = i ? other.to : other.from;
        double offset = (double)fabsl(offset_from(segment, end)) / hypot(dx, dy);
        if (offset < *distance && (end.x - segment.from.x) * dx + (end.y - segment.from.y) * dy > 0 &&
            (end.x - segment.to.x) * dx + (end.y - segment.to.y) * dy < 0) {
            *distance = offset;
            *point = end;
        }
    }
}

static bool split_crossing(Round *round, uint32_t i, uint32_t j) {
    Segment p = segment_of(round->points + i), q = segment_of(round->points + j);
    bool in_order = xy_less(p.from, q.from);
    Segment a = in_order ? p : q, b = in_order ? q : p;
    Xy point = crossing_point(a, b);
    if (round->tolerance > 0) {
        double distance = round->tolerance *
                          magnitude(box_merge(box_of_segment(a.from, a.to), box_of_segment(b.from, b.to)));
        find_near_end(a, b, &distance, &point);
        find_near_end(b, a, &distance, &point);
    }
    return add_split(round, i, point) && add_split(round, j, point);
}

/* For a point on the edge's line. */
static bool split_if_on(Round *round, uint32_t edge, uint32_t point) {
    const Xy *ends = round->points + edge;
    Xy at = round->points[point];
    for (uint32_t end = 0; end < 2; end++)
        if (xy_equal(at, ends[end]))
            return round->is_node[point] = round->is_node[edge + end] = true;
    return !box_holds(box_of_segment(ends[0], ends[1]), at) || add_split(round, edge, at);
}

/* Shared ends are common, and slow for the exact test. */
static inline int side_of_edge(const Xy *ends, Xy point) {
    return (xy_equal(point, ends[0]) | xy_equal(point, ends[1])) ? 0 : orientation(ends[0], ends[1], point);
}

static bool examine_pair(void *context, uint32_t i, uint32_t j) {
    Round *round = context;
    const Xy *a = round->points + i, *b = round->points + j;
    int b0 = side_of_edge(a, b[0]), b1 = side_of_edge(a, b[1]);
    if (b0 * b1 > 0)
        return true;
    int a0 = side_of_edge(b, a[0]), a1 = side_of_edge(b, a[1]);
    if (a0 * a1 > 0)
        return true;
    if (a0 && a1 && b0 && b1)
        return split_crossing(round, i, j);
    /* Successors are never paired, which would hide the overlap in a flat triangle. */
    if (!(a0 | a1 | b0 | b1) && j == i + 2 && round->overlay->edges.weights[i + 1] &&
        !split_if_on(round, i + 1, i))
        return false;
    return (b0 || split_if_on(round, i, j)) && (b1 || split_if_on(round, i, j + 1)) &&
           (a0 || split_if_on(round, j, i)) && (a1 || split_if_on(round, j, i + 1));
}

static bool examine_all(Round *round) {
    Overlay *overlay = round->overlay;
    memset(round->is_node, 0, overlay->edges.count);
    return edges_merge_equal(&overlay->edges, overlay->scratch) &&
           screen_build_edges(&overlay->screen, &overlay->edges) &&
           screen_pairs(&overlay->screen, &(PairVisitor){examine_pair, round, overlay->interrupted});
}

static bool merge_or_list(void *context, uint32_t i, uint32_t j) {
    Overlay *overlay = context;
    if (overlay->edges.weights[i])
        edges_merge_pair(&overlay->edges, i, j);
    return j == i + 1 || (BUFFER_COUNT(overlay->scratch, uint32_t) < 2 * (size_t)overlay->edges.count &&
                          buffer_append(overlay->scratch, (uint32_t[]){i, j}, 2 * sizeof(uint32_t)));
}

/* All merging comes first, since edges that cancel must split nothing. Gives up if the pairs outnumber the
 * edges. */
static bool examine_parts(Round *round, const Buffer *parts) {
    Overlay *overlay = round->overlay;
    Buffer *listed = overlay->scratch;
    listed->size = 0;
    if (!screen_build_edges(&overlay->screen, &overlay->edges))
        return false;
    if (!screen_pairs_of(&overlay->screen, BUFFER_ITEMS(parts, uint32_t), BUFFER_COUNT(parts, uint32_t),
                         &(PairVisitor){merge_or_list, overlay, overlay->interrupted}))
        return examine_all(round);
    const int32_t *weights = overlay->edges.weights;
    const uint32_t *pairs = BUFFER_ITEMS(listed, uint32_t);
    for (size_t i = 0; i < BUFFER_COUNT(listed, uint32_t); i += 2)
        if (weights[pairs[i]] && weights[pairs[i + 1]] && !examine_pair(round, pairs[i], pairs[i + 1]))
            return false;
    return true;
}

bool overlay_node(Overlay *overlay) {
    Edges *edges = &overlay->edges;
    Buffer *parts = NULL;
    for (int number = 0; number < MAX_ROUNDS; number++) {
        if (overlay->interrupted() || !buffer_reset(&overlay->is_node, edges->count))
            return false;
        Round round = {overlay, edges->points, BUFFER_ITEMS(&overlay->is_node, bool),
                       number ? ldexp(DBL_EPSILON, number - 1) : 0};
        overlay->splits.size = 0;
        if (!(parts ? examine_parts(&round, parts) : examine_all(&round)))
            return false;
        size_t splits = BUFFER_COUNT(&overlay->splits, Split);
        if (splits == 0)
            return true;
        bool snaps = number % GRID_EVERY == GRID_EVERY - 1;
        parts = !snaps && splits < edges->count / SPARSE_SHARE ? overlay->scratch + 2 : NULL;
        if (!overlay_apply_splits(overlay, parts))
            return false;
        if (snaps)
            overlay_snap_splits(overlay, round.tolerance);
    }
    overlay->defect = "the edges of the union's input could not be separated";
    return false;
}
