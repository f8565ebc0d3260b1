/* Neighbours share runs of edges, and one hit in the table of edges cancels the whole run by comparing points
 * in both directions. So the table can be careless, and with that small and fast: a long chain enters only
 * the edges that their hash selects, and a new edge takes its slot from whatever was there. A run that was
 * missed is left as a short chain. It gets another chance, with all its edges and another hash, whenever
 * the store is full and its live chains are added again from the start. */
#include "geom/union/cancel.h"

#include <stdlib.h>

static Patch *patch_at(const Canceller *canceller, uint32_t number) {
    return BUFFER_ITEMS(&canceller->patches, Patch) + number;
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

/* A patch cannot be taken apart, and overlaying deep piles whole is quadratic. */
bool canceller_join_patches(Canceller *canceller, int32_t weight, int32_t other_weight) {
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

size_t canceller_select(const Canceller *canceller, uint32_t first, uint32_t length, Probe *probes) {
    const Xy *points = canceller->edges.points;
    const int shift = selection_shift(length) + (canceller_is_idle(canceller) ? IDLE_SHIFT : 0);
    const uint64_t seed = canceller->seed, highest = UINT64_MAX >> shift;
    const uint64_t multiplier = (seed | 1) * HASH_SPREAD;
    uint32_t edges[LONGEST_CHAIN];
    size_t count = 0;
    uint64_t from = xy_bits(points[first]);
#pragma GCC unroll 2
    for (size_t edge = first; edge < first + length - 1; edge++) {
        uint64_t to = xy_bits(points[edge + 1]);
        edges[count] = (uint32_t)edge;
        count += (from + to) * multiplier <= highest;
        from = to;
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t hash = edge_hash(points + edges[i], seed) * HASH_SPREAD;
        probes[i] = (Probe){edges[i], (uint32_t)(hash >> canceller->slot_shift),
                            (uint32_t)hash & ~canceller->number_mask};
        __builtin_prefetch(BUFFER_ITEMS(&canceller->slots, uint32_t) + probes[i].slot, 1);
    }
    return count;
}

static void cancel_probed(Canceller *canceller, uint32_t first, const Probe *probe, const Probe *end) {
    const int32_t *weights = canceller->edges.weights;
    const uint32_t *slots = BUFFER_ITEMS(&canceller->slots, uint32_t);
    /* Listing the hits first lets their fetches overlap. */
    uint32_t edges[LONGEST_CHAIN], others[LONGEST_CHAIN];
    size_t hits = 0;
    for (; probe < end; probe++) {
        edges[hits] = probe->edge;
        others[hits] = slots[probe->slot] ^ probe->tag;
        hits += others[hits] < first;
    }
    for (size_t i = 0; i < hits; i++)
        fetch_around(&canceller->edges, others[i]);
    for (size_t i = 0; i < hits; i++) {
        uint32_t edge = edges[i], other = others[i];
        if (is_reverse(&canceller->edges, edge, other) &&
            canceller_join_patches(canceller, weights[edge], weights[other]))
            cancel_run(canceller, run_around(&canceller->edges, edge, other));
    }
}

/* Enters the probes of a chain that lay at `from` and now lies at `to`. Returns the next probe. */
static const Probe *enter(Canceller *canceller, const Probe *probe, const Probe *end, uint32_t from,
                          uint32_t to, uint32_t count) {
    for (; probe < end && probe->edge < from + count - 1; probe++)
        if (probe->edge >= from)
            BUFFER_ITEMS(&canceller->slots, uint32_t)[probe->slot] = probe->tag | (probe->edge - from + to);
    return probe;
}

/* Needs room for the chain, which may itself lie in the store, from the count on. Keeps what is left of it.
 */
static void add_chain(Canceller *canceller, Chain chain) {
    Edges *edges = &canceller->edges;
    const uint32_t first = edges->count;
    const uint64_t cancelled = canceller->cancelled;
    edges_put(edges, chain);
    Probe probes[LONGEST_CHAIN];
    const Probe *probe = probes, *end = probes + canceller_select(canceller, first, chain.count, probes);
    canceller->stored += chain.count;
    canceller->selected += end - probes;
    cancel_probed(canceller, first, probes, end);
    if (canceller->cancelled == cancelled) {
        enter(canceller, probes, end, first, first, chain.count);
        return;
    }
    Edges whole = *edges;
    edges->count = first;
    /* Stepping over a chain's last point keeps the search clear of what has been rewritten. */
    for (uint32_t last = first; edges_next_chain(&whole, &last, &chain); last++) {
        probe = enter(canceller, probe, end, last + 1 - chain.count, edges->count, chain.count);
        edges_put(edges, chain);
    }
}

/* Sizes the table for the share of the points that have lately been selected. */
bool canceller_set_limit(Canceller *canceller, size_t limit, size_t points) {
    if (!edges_reserve(&canceller->edges, limit - MIN(limit, canceller->edges.count)))
        return false;
    size_t entries =
        (size_t)((double)points * (double)(canceller->selected + 1) / (double)(canceller->stored + 1));
    int bits = table_bits(MAX(MIN(2 * entries, LARGE_LIMIT), entries / 2));
    void *slots = buffer_reset(&canceller->slots, sizeof(uint32_t) << bits);
    if (!slots)
        return false;
    memset(slots, 0xff, sizeof(uint32_t) << bits);
    canceller->limit = (uint32_t)limit;
    canceller->number_mask = (1U << table_bits(limit)) - 1;
    canceller->slot_shift = 64 - bits;
    canceller->seed += HASH_SPREAD;
    return true;
}

/* Keeps only the roots, in their order, and leaves each patch's new number in a table of labels. */
static void drop_joined_patches(Canceller *canceller) {
    Patch *patches = BUFFER_ITEMS(&canceller->patches, Patch);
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

/* The limit has to allow for a point at the end of each chain. */
static bool start_over(Canceller *canceller, size_t limit) {
    Edges *edges = &canceller->edges;
    if (!canceller_set_limit(canceller, limit, limit))
        return false;
    drop_joined_patches(canceller);
    Edges old = *edges;
    edges->count = 0;
    canceller->is_unmerged = false;
    Chain chain;
    for (uint32_t position = 0; edges_next_chain(&old, &position, &chain); position++) {
        chain.weight = (int32_t)patch_at(canceller, (uint32_t)chain.weight - 1)->label + 1;
        add_chain(canceller, chain);
    }
    return true;
}

/* May renumber the patches. */
static bool make_room(Canceller *canceller, size_t extra) {
    if (LIKELY(canceller->edges.count + extra <= canceller->limit))
        return true;
    size_t live = live_edges(canceller), limit = MAX(canceller->limit, LEAST_LIMIT);
    size_t needed = MIN(2 * live, canceller->edges.count) + extra;
    if (limit < needed + live / 2)
        limit =
            MAX(needed, limit * (canceller->cancelled < canceller->added / 8 && limit < LARGE_LIMIT ? 4 : 2));
    return canceller_is_idle(canceller) ? canceller_set_limit(canceller, limit, limit)
                                        : start_over(canceller, limit);
}

bool canceller_settle(Canceller *canceller) {
    bool has_skipped = canceller->selected < canceller->stored / 2;
    if (!has_skipped || canceller->cancelled < canceller->added / 4 * 3 ||
        canceller->settled == canceller->added)
        return true;
    canceller->settled = canceller->added;
    return start_over(canceller, 2 * live_edges(canceller));
}

bool canceller_rest(Canceller *canceller) {
    if (!canceller_settle(canceller))
        return false;
    Edges *edges = &canceller->edges, kept = {0};
    Buffer patches = {0};
    if (!edges_reserve(&kept, edges->count) ||
        !buffer_append(&patches, canceller->patches.data, canceller->patches.size)) {
        edges_free(&kept);
        return false;
    }
    if ((kept.count = edges->count)) {
        memcpy(kept.points, edges->points, kept.count * sizeof *kept.points);
        memcpy(kept.weights, edges->weights, kept.count * sizeof *kept.weights);
    }
    edges_free(edges);
    buffer_free(&canceller->patches);
    buffer_free(&canceller->slots);
    *edges = kept;
    canceller->patches = patches;
    canceller->limit = kept.count;
    return true;
}

bool canceller_reset(Canceller *canceller, size_t points) {
    canceller->edges.count = 0;
    canceller->patches.size = 0;
    canceller->is_unmerged = false;
    canceller->seed = canceller->settled = canceller->added = canceller->cancelled = canceller->stored =
        canceller->selected = 0;
    return canceller_set_limit(canceller, points, points);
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

static void add_to_last_patch(Canceller *canceller, Chain chain) {
    const int32_t weight = (int32_t)patch_count(canceller);
    canceller->added += chain.count - 1;
    for (uint32_t first = 0; first + 1 < chain.count; first += LONGEST_CHAIN - 1)
        add_chain(canceller, (Chain){chain.points + first, MIN(chain.count - first, LONGEST_CHAIN), weight});
}

bool canceller_add(Canceller *canceller, const Edges *edges, Patch patch) {
    if (edges->count == 0)
        return true;
    if (!make_room(canceller, edges->count + edges->count / (LONGEST_CHAIN - 1)) ||
        !add_patch(canceller, patch))
        return false;
    Chain chain = {edges->points, edges->count, 1};
    if (patch.is_one_ring)
        add_to_last_patch(canceller, chain);
    else
        for (uint32_t position = 0; edges_next_chain(edges, &position, &chain);)
            add_to_last_patch(canceller, chain);
    return true;
}

size_t canceller_memory(const Canceller *canceller) {
    return MAX(canceller->limit, canceller->edges.count) * (sizeof(Xy) + sizeof(int32_t)) +
           canceller->slots.size + canceller->patches.size;
}
