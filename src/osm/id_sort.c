/* A radix sort over only those bits in which the ids differ. */
#include "osm/id_sort.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

static void sort_by_digit(const uint64_t *restrict ids, size_t count, uint64_t lowest, int shift,
                          uint64_t *restrict out) {
    uint32_t starts[DIGITS] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(ids[i] - lowest) >> shift & (DIGITS - 1)]++;
    for (uint32_t digit = 0, start = 0; digit < DIGITS; digit++) {
        const uint32_t size = starts[digit];
        starts[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++)
        out[starts[(ids[i] - lowest) >> shift & (DIGITS - 1)]++] = ids[i];
}

bool sort_distinct_ids(Buffer *ids, Buffer *spare) {
    const size_t count = BUFFER_COUNT(ids, int64_t);
    if (!count || !buffer_reset(spare, ids->size))
        return !count;
    int64_t lowest = INT64_MAX, highest = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        lowest = MIN(lowest, BUFFER_ITEMS(ids, int64_t)[i]);
        highest = MAX(highest, BUFFER_ITEMS(ids, int64_t)[i]);
    }
    for (int shift = 0; shift < 64 && ((uint64_t)highest - (uint64_t)lowest) >> shift; shift += DIGIT_BITS) {
        sort_by_digit(BUFFER_ITEMS(ids, uint64_t), count, (uint64_t)lowest, shift,
                      BUFFER_ITEMS(spare, uint64_t));
        const Buffer sorted = *spare;
        *spare = *ids;
        *ids = sorted;
    }
    int64_t *sorted = BUFFER_ITEMS(ids, int64_t), previous = sorted[0];
    size_t last = 0;
    for (size_t i = 1; i < count; i++) {
        const int64_t id = sorted[i];
        last += id != previous;
        sorted[last] = previous = id;
    }
    ids->size = (last + 1) * sizeof *sorted;
    return true;
}
