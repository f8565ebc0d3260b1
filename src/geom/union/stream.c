/* A canceller on its way between processes. */
#include "geom/union/cancel.h"

/* The stream has a header, the patches, and each chain after its own header. */
typedef struct {
    uint32_t patches, points, is_idle;
} StateHeader;

typedef struct {
    uint32_t patch, points;
} ChainHeader;

void canceller_write(const Canceller *canceller, Stream stream) {
    StateHeader header = {patch_count(canceller), 0, canceller_is_idle(canceller)};
    Chain chain;
    for (uint32_t position = 0; edges_next_chain(&canceller->edges, &position, &chain);)
        header.points += chain.count;
    stream.write(stream.context, &header, sizeof header);
    if (header.patches)
        stream.write(stream.context, canceller->patches.data, canceller->patches.size);
    for (uint32_t position = 0; edges_next_chain(&canceller->edges, &position, &chain);) {
        stream.write(stream.context, &(ChainHeader){(uint32_t)chain.weight - 1, chain.count},
                     sizeof(ChainHeader));
        stream.write(stream.context, chain.points, chain.count * sizeof(Xy));
    }
}

static bool fail_damaged(Error *error) {
    return fail(error, EINVAL, "the state of a partial union is damaged");
}

static bool read_patches(Canceller *canceller, Stream stream, uint32_t count, Error *error) {
    uint32_t first = patch_count(canceller);
    for (uint32_t i = 0; i < count; i++) {
        Patch patch;
        if (!stream.read(stream.context, &patch, sizeof patch) || patch.parent > i ||
            !box_holds(EDGES_RANGE, (Xy){patch.box.min_x, patch.box.min_y}) ||
            !box_holds(EDGES_RANGE, (Xy){patch.box.max_x, patch.box.max_y}))
            return fail_damaged(error);
        patch.parent += first;
        if (!buffer_append(&canceller->patches, &patch, sizeof patch))
            return fail_memory(error);
    }
    return true;
}

/* Makes sure of what Edges promises. */
static bool read_points(Stream stream, Xy *points, uint32_t count) {
    if (!stream.read(stream.context, points, count * sizeof(Xy)))
        return false;
    bool is_sound = true;
    for (uint32_t i = 0; i < count; i++) {
        points[i] = (Xy){points[i].x + 0.0, points[i].y + 0.0};
        is_sound &=
            box_holds(EDGES_RANGE, points[i]) & (i == 0 || !is_same_point(points + i - 1, points + i));
    }
    return is_sound;
}

bool canceller_read(Canceller *canceller, Stream stream, Error *error) {
    StateHeader state;
    if (!stream.read(stream.context, &state, sizeof state))
        return fail_damaged(error);
    /* All at once, because making room renumbers the patches. A first state is usually one of several. */
    size_t later_points = canceller->added ? 0 : MIN(state.points, LARGE_LIMIT);
    if (state.points && !canceller_make_room(canceller, state.points + later_points))
        return fail_memory(error);
    uint32_t first_patch = patch_count(canceller);
    if (!read_patches(canceller, stream, state.patches, error))
        return false;
    for (ChainHeader chain; state.points > 0; state.points -= chain.points) {
        Xy *points = canceller->edges.points + canceller->edges.count;
        if (!stream.read(stream.context, &chain, sizeof chain) || chain.patch >= state.patches ||
            chain.points < 2 || chain.points > MIN(state.points, LONGEST_CHAIN) ||
            !read_points(stream, points, chain.points))
            return fail_damaged(error);
        uint32_t patch = first_patch + chain.patch;
        if (state.is_idle && canceller->cancelled == 0) {
            edges_put(&canceller->edges, (Chain){points, chain.points, (int32_t)patch + 1});
            canceller->added += chain.points - 1;
        } else {
            canceller_add_chain(canceller, (Chain){points, chain.points, 1}, patch);
        }
    }
    return true;
}
