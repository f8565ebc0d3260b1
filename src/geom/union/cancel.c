/* The table of edges has no probing: a new edge takes its slot from whatever was there. That is enough
 * because neighbours share runs of edges, and one hit cancels the whole run by comparing points in both
 * directions. Pairs that are missed get another chance, with another hash, whenever the store is full
 * and its live chains are added again from the start. */
#include "geom/union/cancel.h"

#include <stdlib.h>

enum {
    LEAST_LIMIT = 4096,
    LARGE_LIMIT = 1 << 20, /* from here on, memory matters more than the last few percent of hits */
};

static Patch *patch_at(const Canceller *canceller, uint32_t number) {
    return BUFFER_ITEMS(&canceller->patches, Patch) + number;
}

static uint32_t patch_count(const Canceller *canceller) {
    return (uint32_t)BUFFER_COUNT(&canceller->patches, Patch);
}

static uint32_t find_root(Canceller *canceller, uint32_t number) {
    Patch *patches = patch_at(canceller, 0);
    while (patches[number].parent != number)
        number = patches[number].parent = patches[patches[number].parent].parent;
    return number;
}

uint32_t canceller_patch_of(Canceller *canceller, Chain chain) {
    return find_root(canceller, (uint32_t)chain.weight - 1);
}

/* Refuses to pile up area: a patch cannot be taken apart, and overlaying deep piles whole is quadratic. */
static bool join_patches(Canceller *canceller, int32_t weight, int32_t other_weight) {
    uint32_t a = find_root(canceller, (uint32_t)weight - 1),
             b = find_root(canceller, (uint32_t)other_weight - 1);
    if (a == b)
        return true;
    Patch *older = patch_at(canceller, MIN(a, b)), *newer = patch_at(canceller, MAX(a, b));
    Box box = box_merge(older->box, newer->box);
    double area = older->area + newer->area;
    if (area > 1.5 * (box.max_x - box.min_x) * (box.max_y - box.min_y))
        return false;
    older->box = box;
    older->area = area;
    older->is_joined = true;
    newer->parent = older->parent;
    return true;
}

/* Stores edges from *next on, until one is the reverse of an earlier chain's edge, which it returns. */
static int64_t store_until_match(Canceller *canceller, Chain chain, uint32_t *next) {
    Xy *points = canceller->edges.points;
    int32_t *weights = canceller->edges.weights;
    uint32_t *slots = BUFFER_ITEMS(&canceller->slots, uint32_t);
    const uint32_t first = canceller->edges.count, number_mask = canceller->number_mask;
    const uint64_t multiplier = canceller->multiplier;
    const int shift = canceller->slot_shift;

    int64_t match = -1;
    uint32_t end = first, i = *next;
    points[end] = chain.points[i];
    for (uint64_t from = xy_hash(points[end]), to; i + 1 < chain.count; i++, from = to) {
        to = xy_hash(chain.points[i + 1]);
        uint64_t hash = (from + to) * multiplier;
        uint32_t *slot = slots + (hash >> shift), tag = (uint32_t)hash & ~number_mask, other = *slot ^ tag;
        if (UNLIKELY(other < first) && weights[other] && xy_equal(points[other], chain.points[i + 1]) &&
            xy_equal(points[other + 1], points[end]) &&
            join_patches(canceller, chain.weight, weights[other])) {
            match = other;
            break;
        }
        *slot = tag | end;
        weights[end] = chain.weight;
        points[++end] = chain.points[i + 1];
    }
    canceller->edges.count = end;
    *next = i;
    return match;
}

/* Needs room for the chain, which may itself lie in the store, beyond the count. */
static void add_chain(Canceller *canceller, Chain chain) {
    Edges *edges = &canceller->edges;
    const Xy *points = edges->points;
    int32_t *weights = edges->weights;
    for (uint32_t next = 0; next + 1 < chain.count;) {
        uint32_t first = edges->count;
        int64_t match = store_until_match(canceller, chain, &next);
        uint32_t end = edges->count;
        if (match >= 0) {
            int32_t weight = weights[match];
            for (int64_t k = match + 1;
                 end > first && weights[k] == weight && xy_equal(points[k + 1], points[end - 1]); k++, end--)
                weights[k] = 0;
            for (int64_t k = match; next + 1 < chain.count && k >= 0 && weights[k] == weight &&
                                    xy_equal(points[k], chain.points[next + 1]);
                 k--, next++)
                weights[k] = 0;
        }
        if (end > first)
            weights[end++] = 0;
        edges->count = end;
    }
}

static bool set_limit(Canceller *canceller, size_t limit) {
    if (!edges_reserve(&canceller->edges, limit - MIN(limit, canceller->edges.count)))
        return false;
    int bits = table_bits(MAX(MIN(limit, LARGE_LIMIT), limit / 4));
    void *slots = buffer_reset(&canceller->slots, sizeof(uint32_t) << bits);
    if (!slots)
        return false;
    memset(slots, 0xff, sizeof(uint32_t) << bits);
    canceller->limit = (uint32_t)limit;
    canceller->number_mask = (1U << table_bits(limit)) - 1;
    canceller->slot_shift = 64 - bits;
    canceller->multiplier = (canceller->multiplier | 1) * HASH_SPREAD;
    return true;
}

/* Keeps only the roots, in their order, and leaves each patch's new number in a table of labels. */
static void drop_joined_patches(Canceller *canceller) {
    Patch *patches = patch_at(canceller, 0);
    uint32_t count = patch_count(canceller), kept = 0;
    for (uint32_t i = 0; i < count; i++) /* a parent is older than its child */
        patches[i].label = patches[i].parent == i ? kept++ : patches[patches[i].parent].label;
    for (uint32_t i = 0; i < count; i++)
        if (patches[i].parent == i) {
            Patch root = patches[i];
            root.parent = root.label;
            root.label = patches[root.parent].label;
            patches[root.parent] = root;
        }
    canceller->patches.size = kept * sizeof(Patch);
}

static bool make_room(Canceller *canceller, size_t extra) {
    Edges *edges = &canceller->edges;
    if (LIKELY(edges->count + extra <= canceller->limit))
        return true;
    size_t live = 0;
    for (uint32_t i = 0; i < edges->count; i++)
        live += edges->weights[i] != 0;
    size_t wanted = live + MAX(live, MIN(3 * live, LARGE_LIMIT)) + 2 * extra;
    if (!set_limit(canceller, MAX(wanted, MAX(canceller->limit, LEAST_LIMIT))))
        return false;

    drop_joined_patches(canceller);
    Edges old = *edges;
    edges->count = 0;
    Chain chain;
    /* Stepping over a chain's last point keeps the search clear of what has been rewritten. */
    for (uint32_t position = 0; edges_next_chain(&old, &position, &chain); position++) {
        chain.weight = (int32_t)patch_at(canceller, (uint32_t)chain.weight - 1)->label + 1;
        add_chain(canceller, chain);
    }
    return true;
}

bool canceller_reset(Canceller *canceller, size_t points) {
    canceller->edges.count = 0;
    canceller->patches.size = 0;
    canceller->multiplier = 0;
    return set_limit(canceller, points);
}

Canceller *canceller_create(void) {
    return calloc(1, sizeof(Canceller));
}

void canceller_free(Canceller *canceller) {
    if (!canceller)
        return;
    edges_free(&canceller->edges);
    buffer_free(&canceller->patches);
    buffer_free(&canceller->slots);
    free(canceller);
}

static bool add_patch(Canceller *canceller, Patch patch) {
    patch.parent = patch_count(canceller);
    return buffer_append(&canceller->patches, &patch, sizeof patch);
}

bool canceller_add(Canceller *canceller, const Edges *edges, Patch patch) {
    if (edges->count == 0)
        return true;
    if (!make_room(canceller, edges->count) || !add_patch(canceller, patch))
        return false;
    Chain chain;
    for (uint32_t position = 0; edges_next_chain(edges, &position, &chain);) {
        chain.weight = (int32_t)patch_count(canceller);
        add_chain(canceller, chain);
    }
    return true;
}

size_t canceller_memory(const Canceller *canceller) {
    return canceller->limit * (sizeof(Xy) + sizeof(int32_t)) + canceller->slots.size +
           canceller->patches.size;
}

/* The stream has a header, the patches, and each chain after its own header. */
typedef struct {
    uint32_t patches, points;
} StateHeader;

typedef struct {
    uint32_t patch, points;
} ChainHeader;

void canceller_write(const Canceller *canceller, Stream stream) {
    StateHeader header = {patch_count(canceller), 0};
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
        if (!stream.read(stream.context, &patch, sizeof patch) || patch.parent > i)
            return fail_damaged(error);
        patch.parent += first;
        if (!buffer_append(&canceller->patches, &patch, sizeof patch))
            return fail_memory(error);
    }
    return true;
}

bool canceller_read(Canceller *canceller, Stream stream, Error *error) {
    StateHeader state;
    if (!stream.read(stream.context, &state, sizeof state))
        return fail_damaged(error);
    /* All at once, because making room renumbers the patches. */
    if (!make_room(canceller, state.points))
        return fail_memory(error);
    uint32_t first_patch = patch_count(canceller);
    if (!read_patches(canceller, stream, state.patches, error))
        return false;
    for (ChainHeader chain; state.points > 0; state.points -= chain.points) {
        Xy *points = canceller->edges.points + canceller->edges.count;
        if (!stream.read(stream.context, &chain, sizeof chain) || chain.patch >= state.patches ||
            chain.points < 2 || chain.points > state.points ||
            !stream.read(stream.context, points, chain.points * sizeof(Xy)))
            return fail_damaged(error);
        add_chain(canceller, (Chain){points, chain.points, (int32_t)(first_patch + chain.patch) + 1});
    }
    return true;
}
