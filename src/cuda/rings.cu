#include "cuda/rings.h"

namespace gpu {
namespace {

/* Shells in list order. The holes of each follow it in list order, or else come before it, last to first. */
Rings nest(Work &work, const Rings rings, bool backwards) {
    const uint32_t *shells = find_shells(work, rings);
    const int bits = bits_for(rings.count);
    uint32_t *order = counting(work, rings.count);
    sort_by(work, order, rings.count, 2 * bits, [=] DEVICE(uint32_t i) {
        const uint32_t place = shells[i] == i ? 0 : i + 1;
        rings.list[i].is_hole = place;
        return uint64_t{shells[i]} << bits | (backwards ? rings.count - place : place);
    });
    return pick_rings(work, rings, order, rings.count);
}

Rings concatenate(Work &work, const Rings first, const Rings second) {
    const Rings both = take_rings(work, first.count + second.count, first.relation_count);
    for_each(work, both.count, [=] DEVICE(uint32_t i) {
        both.list[i] = i < first.count ? first.list[i] : second.list[i - first.count];
        both.owners[i] = i < first.count ? first.owners[i] : second.owners[i - first.count];
    });
    uint32_t *order = counting(work, both.count);
    sort_by_relation(work, both, order);
    return pick_rings(work, both, order, both.count);
}

Rings pick_by_closure(Work &work, const Rings ways, bool closed) {
    const Selection picked =
        select(work, ways.count, [=] DEVICE(uint32_t i) { return ring_is_closed(&ways.list[i]) == closed; });
    return pick_rings(work, ways, picked.items, picked.count);
}

} // namespace

Rings take_rings(Work &work, uint32_t count, uint32_t relation_count) {
    return {work.take<Ring>(count), work.take<uint32_t>(count), count, relation_count};
}

Rings pick_rings(Work &work, const Rings &rings, const uint32_t *items, uint32_t count) {
    const Rings from = rings, to = take_rings(work, count, rings.relation_count);
    for_each(work, count, [=] DEVICE(uint32_t i) {
        to.list[i] = from.list[items[i]];
        to.owners[i] = from.owners[items[i]];
    });
    return to;
}

Ranges rings_by_relation(Work &work, const Rings rings) {
    uint32_t *starts = work.take<uint32_t>(rings.relation_count + 1);
    for_each(work, rings.relation_count + 1, [=] DEVICE(uint32_t relation) {
        starts[relation] = first_where(rings.count, [&](uint32_t i) { return rings.owners[i] >= relation; });
    });
    return {starts, rings.relation_count, rings.count};
}

void sort_by_relation(Work &work, const Rings &rings, uint32_t *items) {
    const uint32_t *owners = rings.owners;
    sort_by(work, items, rings.count, bits_for(rings.relation_count),
            [=] DEVICE(uint32_t i) { return owners[i]; });
}

Rings assemble_polygons(Work &work, const Rings &ways, uint8_t *problems) {
    const Rings chains = nest(work, chain_ways(work, pick_by_closure(work, ways, false)), true);
    const Selection whole = select(work, chains.count, [=] DEVICE(uint32_t i) {
        const bool is_whole = chain_is_whole(&chains.list[i]);
        if (!is_whole)
            problems[chains.owners[i]] = 1 << SELION_OPEN_RING;
        return is_whole;
    });
    const Rings closed = pick_by_closure(work, ways, true);
    return nest(work, concatenate(work, closed, pick_rings(work, chains, whole.items, whole.count)), false);
}

} // namespace gpu
