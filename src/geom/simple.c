#include "geom/simple.h"

#include "geom/meet.h"

typedef struct {
    double margin;
    int64_t unjoined; /* edges less the pairs that share a vertex */
} SelfMeeting;

static inline unsigned note_self_contact(void *context, Edge first, Edge second) {
    SelfMeeting *self = context;
    bool is_later = first.run > second.run || (first.run == second.run && first.number > second.number);
    if (is_later || xy_equal(first.from, first.to) || xy_equal(second.from, second.to))
        return 0;
    if (first.run == second.run && first.number == second.number) {
        self->unjoined++;
        return 0;
    }
    bool at_from = edge_ends_at(second, first.from), at_to = edge_ends_at(second, first.to);
    if (!at_from && !at_to)
        return contact_of_edges(first.from, first.to, second.from, second.to, self->margin);
    self->unjoined--;
    return (at_from && at_to) || may_overlap(first, second, self->margin) ? CONTACT_UNSURE : 0;
}

/* Whether a lone short ring goes once round the middle of its box without turning back, as most buildings do.
 */
static bool is_star_shaped(const Shape *shape) {
    const Outline *outline = shape->outline;
    if (outline->run_count > 1)
        return false;
    Vertices ring = run_vertices(shape, outline_runs(outline));
    Xy middle = {(outline->box.min_x + outline->box.max_x) / 2,
                 (outline->box.min_y + outline->box.max_y) / 2};
    unsigned sides = 0, rises = 0;
    for (uint32_t i = 1; i < ring.count; i++) {
        Xy from = vertex_at(ring, i - 1), to = vertex_at(ring, i);
        sides |= side_of(from, to, middle, margin_in(outline->box));
        rises += (from.y <= middle.y) & (to.y > middle.y);
    }
    return is_one_side(sides) && rises == 1;
}

bool has_simple_rings(const Shape *shape, StopFlag stop) {
    Outline *outline = (Outline *)shape->outline;
    if (outline->has_polygons && outline->simplicity == SIMPLICITY_UNKNOWN && is_star_shaped(shape))
        outline->simplicity = SIMPLICITY_SIMPLE;
    if (outline->has_polygons && outline->simplicity == SIMPLICITY_UNKNOWN) {
        SelfMeeting self = {margin_in(outline->box), 0};
        unsigned contacts = meet_shapes(shape, shape, (Meeting){0, ~0U, stop, note_self_contact, &self});
        if (*stop)
            return false;
        outline->simplicity = contacts || self.unjoined ? SIMPLICITY_TANGLED : SIMPLICITY_SIMPLE;
    }
    return outline->simplicity != SIMPLICITY_TANGLED;
}
