#include "geom/contact.h"

#include "geom/side.h"

/* PostGIS takes ordinates within 1e-12 for equal in some of its measures. */
#define DISTANCE_TOLERANCE 2e-12

typedef struct {
    double margin;
    double reach;                     /* edges further apart than this do not matter */
    double near_squared, far_squared; /* between them, rounding decides */
} Limits;

typedef struct {
    Xy from, to;
    Box reach;
} Edge;

static inline bool is_one_side(unsigned sides) {
    return sides == SIDE_LEFT || sides == SIDE_RIGHT;
}

static inline bool share_an_end(Xy a, Xy b, Xy c, Xy d) {
    return xy_equal(a, c) | xy_equal(a, d) | xy_equal(b, c) | xy_equal(b, d);
}

Contact contact_of_edges(Xy a, Xy b, Xy c, Xy d, double margin) {
    if (share_an_end(a, b, c, d))
        return CONTACT_TOUCH;
    Side side_c = side_of(a, b, c, margin), side_d = side_of(a, b, d, margin);
    if (is_one_side(side_c | side_d))
        return 0;
    Side side_a = side_of(c, d, a, margin), side_b = side_of(c, d, b, margin);
    if (is_one_side(side_a | side_b))
        return 0;
    unsigned sides = side_a | side_b | side_c | side_d;
    if (sides == (SIDE_LEFT | SIDE_RIGHT))
        return CONTACT_CROSS;
    Box first = box_of_segment(a, b), second = box_of_segment(c, d);
    if ((side_a == SIDE_ON_LINE && box_holds(second, a)) ||
        (side_b == SIDE_ON_LINE && box_holds(second, b)) || (side_c == SIDE_ON_LINE && box_holds(first, c)) ||
        (side_d == SIDE_ON_LINE && box_holds(first, d)))
        return CONTACT_TOUCH;
    return sides & SIDE_UNSURE ? CONTACT_UNSURE : 0;
}

static inline double squared_distance(Xy point, Xy from, Xy to) {
    double dx = to.x - from.x, dy = to.y - from.y, px = point.x - from.x, py = point.y - from.y;
    /* An edge of no length gives NaN, which becomes 0. */
    double along = (px * dx + py * dy) / (dx * dx + dy * dy);
    along = MAX(along, 0);
    along = MIN(along, 1);
    px -= along * dx;
    py -= along * dy;
    return px * px + py * py;
}

static Contact nearness_of_edges(Xy a, Xy b, Xy c, Xy d, const Limits *limits) {
    double from_a = squared_distance(a, c, d), from_b = squared_distance(b, c, d);
    double from_c = squared_distance(c, a, b), from_d = squared_distance(d, a, b);
    double squared = MIN(MIN(from_a, from_b), MIN(from_c, from_d));
    if (squared < limits->near_squared || share_an_end(a, b, c, d))
        return CONTACT_NEAR;
    if (squared <= limits->far_squared)
        return CONTACT_UNSURE;
    Contact contact = contact_of_edges(a, b, c, d, limits->margin);
    return contact == CONTACT_CROSS ? CONTACT_NEAR : contact ? CONTACT_UNSURE : 0;
}

static inline Limits distance_limits(Box both, double distance) {
    double margin = margin_in(both) + distance * 0x1p-46 + DISTANCE_TOLERANCE;
    double near = distance - margin, far = distance + margin;
    return (Limits){margin, far, near > 0 ? near * near : 0, far * far};
}

/* An invalid polygon's hole may lie outside it, where PostGIS does not measure to it. */
static inline unsigned mark_hole(unsigned found, bool is_hole) {
    return is_hole && (found & CONTACT_NEAR) ? found ^ (CONTACT_NEAR | CONTACT_NEAR_HOLE) : found;
}

/* A point counts as one edge of no length. */
static inline uint32_t edge_count(const Run *run) {
    return MAX(run->edges, 1);
}

static inline Xy edge_end(Vertices vertices, uint32_t edge) {
    return vertex_at(vertices, MIN(edge + 1, vertices.count - 1));
}

/* Lists the run's edges that reach into the window, and the box of their reach. */
static inline uint32_t edges_in(const Shape *shape, const Run *run, Box window, double reach, Edge *edges,
                                Box *all) {
    Vertices vertices = run_vertices(shape, run);
    uint32_t count = 0;
    for (uint32_t i = 0; i < edge_count(run); i++) {
        Xy from = vertex_at(vertices, i), to = edge_end(vertices, i);
        Box box = box_grow(box_of_segment(from, to), reach);
        edges[count] = (Edge){from, to, box};
        count += BOXES_INTERSECT(box, window);
    }
    *all = EMPTY_BOX;
    for (uint32_t i = 0; i < count; i++)
        *all = box_merge(*all, edges[i].reach);
    return count;
}

ALWAYS_INLINE unsigned meet_run(const Shape *shape, const Run *run, const Edge *edges, uint32_t count,
                                Box all, const Limits *limits, unsigned enough, bool measures) {
    Vertices vertices = run_vertices(shape, run);
    unsigned found = 0;
    for (uint32_t i = 0; i < edge_count(run); i++) {
        Xy from = vertex_at(vertices, i), to = edge_end(vertices, i);
        Box box = box_of_segment(from, to);
        if (!BOXES_INTERSECT(box, all))
            continue;
        for (const Edge *edge = edges; edge < edges + count; edge++) {
            if (!BOXES_INTERSECT(box, edge->reach))
                continue;
            found |= measures ? nearness_of_edges(from, to, edge->from, edge->to, limits)
                              : contact_of_edges(from, to, edge->from, edge->to, limits->margin);
            if (found & enough)
                return found;
        }
    }
    return found;
}

/* Looks up each run of the shape with fewer runs in the tree of the other. */
ALWAYS_INLINE unsigned meet_shapes(const Shape *first, const Shape *second, const Limits *limits,
                                   unsigned enough, StopFlag stop, bool measures) {
    bool is_first_small = first->outline->run_count <= second->outline->run_count;
    const Shape *small = is_first_small ? first : second, *large = is_first_small ? second : first;
    unsigned found = 0;
    RtreeSearch small_runs, large_runs;
    outline_search(small->outline, box_grow(large->outline->box, limits->reach), &small_runs);
    for (uint32_t i; rtree_next(&small_runs, &i);) {
        const Run *run = &outline_runs(small->outline)[i];
        Edge edges[RUN_EDGES];
        Box all;
        uint32_t count = edges_in(small, run, large->outline->box, limits->reach, edges, &all);
        if (count == 0)
            continue;
        if (UNLIKELY(*stop))
            return CONTACT_UNSURE;
        outline_search(large->outline, all, &large_runs);
        for (uint32_t j; rtree_next(&large_runs, &j);) {
            const Run *other = &outline_runs(large->outline)[j];
            found |= mark_hole(meet_run(large, other, edges, count, all, limits, enough, measures),
                               run->kind == RUN_HOLE || other->kind == RUN_HOLE);
            if (found & enough)
                return found;
        }
    }
    return found;
}

unsigned find_contacts(const Shape *first, const Shape *second, unsigned enough, StopFlag stop) {
    Limits limits = {.margin = margin_in(box_merge(first->outline->box, second->outline->box))};
    return meet_shapes(first, second, &limits, enough, stop, false);
}

unsigned find_near(const Shape *first, const Shape *second, double distance, StopFlag stop) {
    Limits limits = distance_limits(box_merge(first->outline->box, second->outline->box), distance);
    return meet_shapes(first, second, &limits, CONTACT_NEAR, stop, true);
}

static inline unsigned nearness_of_point(Xy point, Xy from, Xy to, const Limits *limits) {
    double squared = squared_distance(point, from, to);
    if (squared < limits->near_squared)
        return CONTACT_NEAR;
    if (LIKELY(squared > limits->far_squared))
        return 0;
    return xy_equal(point, from) || xy_equal(point, to) ? CONTACT_NEAR : CONTACT_UNSURE;
}

unsigned find_near_point(const Shape *shape, Xy point, double distance) {
    Box spot = box_of_segment(point, point);
    const Outline *outline = shape->outline;
    Limits limits =
        distance_limits(outline ? box_merge(outline->box, spot) : box_add(spot, shape->point), distance);
    if (!outline)
        return nearness_of_point(point, shape->point, shape->point, &limits);
    unsigned found = 0;
    RtreeSearch runs;
    outline_search(outline, box_grow(spot, limits.reach), &runs);
    for (uint32_t i; !(found & CONTACT_NEAR) && rtree_next(&runs, &i);) {
        const Run *run = &outline_runs(outline)[i];
        Vertices vertices = run_vertices(shape, run);
        unsigned in_run = 0;
        for (uint32_t edge = 0; edge < edge_count(run) && !(in_run & CONTACT_NEAR); edge++)
            in_run |= nearness_of_point(point, vertex_at(vertices, edge), edge_end(vertices, edge), &limits);
        found |= mark_hole(in_run, run->kind == RUN_HOLE);
    }
    return found;
}
