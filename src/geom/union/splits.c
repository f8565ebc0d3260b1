#include "geom/union/splits.h"

#include <float.h>
#include <stdlib.h>

/* Along the edge's longer axis, then its shorter one: the exact reverse for the reversed edge. */
static int compare_along(const void *left, const void *right, void *context) {
    const Xy *ends = context, *a = left, *b = right;
    double dx = ends[1].x - ends[0].x, dy = ends[1].y - ends[0].y;
    int forward = xy_less(ends[0], ends[1]) ? 1 : -1;
    int by_x = ((a->x > b->x) - (a->x < b->x)) * forward;
    int by_y = ((a->y > b->y) - (a->y < b->y)) * (dy > 0 ? 1 : dy < 0 ? -1 : forward);
    return fabs(dx) >= fabs(dy) ? (by_x ? by_x : by_y) : (by_y ? by_y : by_x);
}

/* Sorts the splits' points by edge. Those of edge i end at ends[i]. */
static bool group_splits(Overlay *overlay, Xy **points, uint32_t **ends) {
    const Split *splits = BUFFER_ITEMS(&overlay->splits, Split);
    size_t count = BUFFER_COUNT(&overlay->splits, Split), edges = overlay->edges.count;
    uint32_t *next = *ends = buffer_reset(overlay->scratch, (edges + 1) * sizeof *next);
    if (!next || !(*points = buffer_reset(overlay->scratch + 1, count * sizeof(Xy))))
        return false;
    memset(next, 0, (edges + 1) * sizeof *next);
    for (size_t i = 0; i < count; i++)
        next[splits[i].edge + 1]++;
    counts_to_starts(next, edges);
    for (size_t i = 0; i < count; i++)
        (*points)[next[splits[i].edge]++] = splits[i].point;
    return true;
}

/* Sorts each edge's points along it, and drops repeats. Returns how many are left in all. */
static uint32_t order_splits(const Edges *edges, Xy *points, uint32_t *ends) {
    uint32_t kept = 0;
    for (uint32_t i = 0, next = 0; i < edges->count; ends[i++] = kept) {
        if (ends[i] - next > 1)
            qsort_r(points + next, ends[i] - next, sizeof(Xy), compare_along, edges->points + i);
        for (uint32_t first = next; next < ends[i]; next++)
            if (next == first || !xy_equal(points[next], points[kept - 1]))
                points[kept++] = points[next];
    }
    return kept;
}

static bool list_parts(uint32_t edge_count, const uint32_t *ends, Buffer *parts) {
    parts->size = 0;
    for (uint32_t i = 0, first = 0; i < edge_count; first = ends[i++])
        for (uint32_t part = i + first; first < ends[i] && part <= i + ends[i]; part++)
            if (!buffer_append(parts, &part, sizeof part))
                return false;
    return true;
}

bool overlay_apply_splits(Overlay *overlay, Buffer *parts) {
    Edges *edges = &overlay->edges;
    Xy *points;
    uint32_t *ends;
    if (!group_splits(overlay, &points, &ends))
        return false;
    uint32_t added = order_splits(edges, points, ends);
    if (!edges_reserve(edges, added) || !buffer_extend(&overlay->is_node, added) ||
        (parts && !list_parts(edges->count, ends, parts)))
        return false;
    bool *is_node = BUFFER_ITEMS(&overlay->is_node, bool);
    /* In place, from the back: each point moves by the number of those that come in before it. */
    for (uint32_t i = edges->count - 1, shift = added; shift > 0; i--) {
        const int32_t weight = edges->weights[i];
        for (uint32_t before = i ? ends[i - 1] : 0; shift > before; shift--) {
            edges->points[i + shift] = points[shift - 1];
            edges->weights[i + shift] = weight;
            is_node[i + shift] = false;
        }
        edges->points[i + shift] = edges->points[i];
        edges->weights[i + shift] = weight;
        is_node[i + shift] = is_node[i];
    }
    edges->count += added;
    return true;
}

static int compare_splits(const void *left, const void *right) {
    return xy_compare(((const Split *)left)->point, ((const Split *)right)->point);
}

void overlay_snap_splits(Overlay *overlay, double tolerance) {
    Edges *edges = &overlay->edges;
    size_t count = BUFFER_COUNT(&overlay->splits, Split);
    qsort(overlay->splits.data, count, sizeof(Split), compare_splits);
    for (uint32_t i = 0; i < edges->count; i++) {
        Xy point = edges->points[i];
        if (bsearch(&(Split){.point = point}, overlay->splits.data, count, sizeof(Split), compare_splits)) {
            int exponent;
            frexp(MAX(fabs(point.x), fabs(point.y)), &exponent);
            double cell = MAX(ldexp(tolerance, exponent), DBL_MIN);
            edges->points[i] = (Xy){TIDY(rint(point.x / cell) * cell), TIDY(rint(point.y / cell) * cell)};
        }
        if (i > 0 && xy_equal(edges->points[i - 1], edges->points[i]))
            edges->weights[i - 1] = 0;
    }
}
