/* Traces the outline. A walk keeps one connected piece of area on its right. Where it comes back to a
 * node that it has passed, the loop in between is cut off as a ring, so rings touch but never themselves. */
#include "geom/union/orientation.h"
#include "geom/union/overlay.h"

typedef struct {
    Overlay *overlay;
    InsideRule rule;
    uint32_t *path;  /* the ends by which the walk left its nodes */
    uint32_t *depth; /* by node: its place in the path plus one, or 0 */
} Tracer;

static bool is_inside(InsideRule rule, int32_t winding) {
    return rule == INSIDE_POSITIVE ? winding > 0 : winding != 0;
}

static bool is_outline(const Tracer *tracer, uint32_t end) {
    const ArcEnd *ends = BUFFER_ITEMS(&tracer->overlay->ends, ArcEnd);
    return is_inside(tracer->rule, ends[end].winding) & !is_inside(tracer->rule, ends[end ^ 1].winding);
}

/* Copies the arc's points but its last. */
static bool append_arc(Overlay *overlay, uint32_t end) {
    Arc arc = BUFFER_ITEMS(&overlay->arcs, Arc)[end / 2];
    Edges *outline = &overlay->outline;
    uint32_t count = arc.last - arc.first;
    if (!edges_reserve(outline, count + 1))
        return false;
    const Xy *from = overlay->edges.points + (end % 2 ? arc.last : arc.first);
    ptrdiff_t step = end % 2 ? -1 : 1;
    Xy *points = outline->points + outline->count;
    int32_t *weights = outline->weights + outline->count;
    for (ptrdiff_t i = 0; i < count; i++) {
        points[i] = from[i * step];
        weights[i] = 1;
    }
    outline->count += count;
    return true;
}

static bool add_ring(Tracer *tracer, uint32_t from, uint32_t to) {
    Overlay *overlay = tracer->overlay;
    Edges *outline = &overlay->outline;
    Ring ring = {.first = outline->count, .walk = overlay->walk_count};
    for (uint32_t i = from; i < to; i++) {
        tracer->depth[BUFFER_ITEMS(&overlay->ends, ArcEnd)[tracer->path[i]].node] = 0;
        if (!append_arc(overlay, tracer->path[i]))
            return false;
    }
    Xy *points = outline->points + ring.first;
    uint32_t corners = outline->count - ring.first;
    points[corners] = points[0];
    outline->weights[outline->count++] = 0;
    ring.count = corners + 1;
    ring.least = least_point(points, corners);
    ring.is_shell = orientation(points[(ring.least ? ring.least : corners) - 1], points[ring.least],
                                points[ring.least + 1]) < 0;
    return buffer_append(&overlay->rings, &ring, sizeof ring);
}

static bool walk_from(Tracer *tracer, uint32_t start) {
    Overlay *overlay = tracer->overlay;
    ArcEnd *ends = BUFFER_ITEMS(&overlay->ends, ArcEnd);
    uint32_t end = start, length = 0;
    do {
        ends[end].walk = overlay->walk_count + 1;
        tracer->path[length++] = end;
        tracer->depth[ends[end].node] = length;
        uint32_t arrival = end ^ 1, depth = tracer->depth[ends[arrival].node];
        if (depth) {
            if (!add_ring(tracer, depth - 1, length))
                return false;
            length = depth - 1;
        }
        for (end = ends[arrival].next; end != arrival && !is_outline(tracer, end);)
            end = ends[end].next;
        if (end == arrival || (ends[end].walk && end != start)) {
            overlay->defect = "the outline of the union does not close";
            return false;
        }
    } while (end != start);
    overlay->walk_count++;
    return true;
}

bool overlay_trace(Overlay *overlay, InsideRule rule) {
    size_t size = overlay->node_count * sizeof(uint32_t);
    Tracer tracer = {overlay, rule, buffer_reset(overlay->scratch, size),
                     buffer_reset(overlay->scratch + 1, size)};
    if (!tracer.path || !tracer.depth)
        return false;
    memset(tracer.depth, 0, size);
    overlay->outline.count = overlay->walk_count = 0;
    overlay->rings.size = 0;
    for (uint32_t end = 0; end < BUFFER_COUNT(&overlay->ends, ArcEnd); end++)
        if (is_outline(&tracer, end) && !BUFFER_ITEMS(&overlay->ends, ArcEnd)[end].walk &&
            !walk_from(&tracer, end))
            return false;
    return true;
}
