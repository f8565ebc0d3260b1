/* What every stage works with: the card, scratch memory, and the steps that count, scan and sort.
 *
 * Stages run on the card's main stream. Whenever the host reads a number back it also looks at the alarm, so
 * a kernel can trust what was checked before the last such read. */
#ifndef SELION_CUDA_WORK_H
#define SELION_CUDA_WORK_H

#include <mutex>

#include "cuda/launch.h"
#include "cuda/pool.h"

namespace gpu {

enum : uint32_t { NONE = UINT32_MAX };

/* For a layer's notes. */
struct Account {
    double seconds, waiting_seconds, copying_seconds; /* in all; for blocks; to and from the host */
    size_t spilled_bytes, ways_chained_on_host;
};

struct Work {
    Card &card;
    Pool &pool;
    Arena scratch;
    int threads;
    const Profile *profile; /* on the device, like the filter */
    FilterTerms filter;
    Account account;
    std::mutex ferry_lock;

    template <class T> T *take(size_t count) {
        return scratch.take<T>(count);
    }
    template <class T> T *take_filled(size_t count, uint8_t byte) {
        T *items = take<T>(count);
        device_fill(card.stream, items, byte, count * sizeof(T));
        return items;
    }
    template <class T> T *upload(const T *items, size_t count, Arena &arena) {
        T *copy = arena.take<T>(count);
        device_copy(card.stream, copy, items, count * sizeof(T));
        return copy;
    }
    template <class T> T *upload(const std::vector<T> &items, Arena &arena) {
        return upload(items.data(), items.size(), arena);
    }
    template <class T> std::vector<T> download(const T *items, size_t count) {
        std::vector<T> copy(count);
        device_copy(card.stream, copy.data(), items, count * sizeof(T));
        check();
        return copy;
    }
    template <class T> T fetch(const T *item) {
        return download(item, 1)[0];
    }
    /* Waits for the stream, and throws Declined if the alarm was raised. */
    void check();

    /* Replaces each number by the sum of those before it. */
    template <class T> void sum(T *numbers, uint32_t count) {
        const Scope scope(scratch);
        size_t size = 0;
        device_sum(card.stream, nullptr, size, numbers, count);
        device_sum(card.stream, take<uint8_t>(size), size, numbers, count);
    }
    /* Sorts the values by their keys, and spoils the keys. */
    void sort(uint64_t *keys, uint32_t *values, uint32_t count, int bits);

    int ferry_count() const {
        return std::min<int>(threads, FERRIES);
    }
    /* Runs tasks on host threads, each with a ferry of its own, and rethrows what one of them throws. Any
     * thread may call it. */
    void with_ferries(size_t count, const std::function<void(size_t task, int ferry)> &run);
};

template <class Body> void for_each(Work &work, uint32_t count, Body body) {
    for_each(work.card.stream, count, body);
}

/* The first of `count` places at which a condition, once true, holds. */
template <class Holds> DEVICE uint32_t first_where(uint32_t count, Holds holds) {
    uint32_t low = 0;
    while (low < count) {
        const uint32_t middle = low + (count - low) / 2;
        if (holds(middle))
            count = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Consecutive ranges, one for each of `count` owners. */
struct Ranges {
    uint32_t *starts; /* and one more, the total */
    uint32_t count, total;

    DEVICE uint32_t size(uint32_t owner) const {
        return starts[owner + 1] - starts[owner];
    }
    DEVICE uint32_t owner(uint32_t position) const {
        return first_where(count, [&](uint32_t i) { return starts[i + 1] > position; });
    }
};

/* Makes ranges of `count` sizes, which are followed by a spare number. Arrow's offsets limit the total. */
Ranges sum_sizes(Work &work, uint32_t *sizes, uint32_t count);

/* For owners of items that own things in turn, the ranges of those things. `before` is by item. */
Ranges regroup(Work &work, const Ranges &items, const uint32_t *before, uint32_t total);

SHARED uint32_t saturated(size_t size) {
    return static_cast<uint32_t>(MIN(size, UINT32_MAX));
}

template <class SizeOf> Ranges ranges_of(Work &work, uint32_t count, SizeOf size_of) {
    uint32_t *sizes = work.take<uint32_t>(count + 1);
    for_each(work, count + 1, [=] DEVICE(uint32_t i) { sizes[i] = i < count ? saturated(size_of(i)) : 0; });
    return sum_sizes(work, sizes, count);
}

/* The items for which a condition holds, in order. */
struct Selection {
    uint32_t *items;
    uint32_t count;
    uint32_t *before; /* for each item, and for the end, how many were selected before it */

    DEVICE bool has(uint32_t item) const {
        return before[item + 1] != before[item];
    }
};

template <class Holds> Selection select(Work &work, uint32_t count, Holds holds) {
    const Ranges places = ranges_of(work, count, holds);
    uint32_t *items = work.take<uint32_t>(places.total);
    for_each(work, places.total ? count : 0, [=] DEVICE(uint32_t i) {
        if (places.size(i))
            items[places.starts[i]] = i;
    });
    return {items, places.total, places.starts};
}

/* The numbers from 0 up. */
uint32_t *counting(Work &work, uint32_t count);

/* Sorts a list of items by keys of this many bits. Equal ones keep their order. */
template <class KeyOf> void sort_by(Work &work, uint32_t *items, uint32_t count, int bits, KeyOf key_of) {
    const Scope scope(work.scratch);
    uint64_t *keys = work.take<uint64_t>(count);
    for_each(work, count, [=] DEVICE(uint32_t i) { keys[i] = key_of(items[i]); });
    work.sort(keys, items, count, bits);
}

inline int bits_for(uint32_t count) {
    return 32 - __builtin_clz(count | 1);
}

SHARED uint64_t id_key(int64_t id) {
    return static_cast<uint64_t>(id) ^ uint64_t { 1 } << 63;
}

/* Whether the ids strictly ascend. */
bool ids_ascend(Work &work, const int64_t *ids, uint32_t count);
/* Their places, by ascending id. */
uint32_t *order_of_ids(Work &work, const int64_t *ids, uint32_t count);

} // namespace gpu

#endif
