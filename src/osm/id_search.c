/* Searching an IdMap. A lookup is a chain of cache misses, so ids go through in chunks, one level at a time,
 * and each level prefetches the next. A mispredicted branch would throw that work away, so there are next to
 * none. */
#include "osm/id_page.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { CHUNK = 256 };

const IdPage *id_page_load(IdAccess *access, StoreRef ref, Error *error) {
    if (!(ref & STORE_SPILLED))
        return id_page_resident(ref);
    const size_t slots = access->cache_size / sizeof(IdPage) + 1;
    if (!access->cached_refs.size) {
        if (!buffer_reset(&access->cache, slots * sizeof(IdPage)) ||
            !buffer_reset(&access->cached_refs, slots * sizeof ref)) {
            fail_memory(error);
            return NULL;
        }
        memset(access->cached_refs.data, 0, access->cached_refs.size);
    }
    const size_t slot = ((ref * 0x9e3779b97f4a7c15ULL) >> 32) * slots >> 32;
    StoreRef *cached = &BUFFER_ITEMS(&access->cached_refs, StoreRef)[slot];
    IdPage *page = &BUFFER_ITEMS(&access->cache, IdPage)[slot];
    if (*cached != ref) {
        const size_t groups = id_page_groups(ref);
        *cached =
            store_read_spilled(access->store, ref - groups, id_page_size(groups), page, error) ? ref : 0;
    }
    return *cached ? page : NULL;
}

/* The two searches within a cache line. Each gives the place of the last ascending number that is not above
 * the target, and the first never is. */
typedef struct {
    unsigned (*ids)(const int64_t *ids, int64_t target);         /* among ID_LINE */
    unsigned (*offsets)(const int32_t *offsets, int32_t target); /* among FAN_OUT */
} LineSearch;

static inline unsigned search_ids_portable(const int64_t *ids, int64_t target) {
    unsigned at = 0;
    for (unsigned i = 1; i < ID_LINE; i++)
        at += ids[i] <= target;
    return at;
}

static inline unsigned search_offsets_portable(const int32_t *offsets, int32_t target) {
    unsigned at = 0;
    for (unsigned step = FAN_OUT / 2; step; step /= 2)
        at += offsets[at + step] <= target ? step : 0;
    return at;
}

ALWAYS_INLINE IdValue find_in_group(const IdGroup *group, int32_t offset, LineSearch search) {
    const unsigned at = search.offsets(group->offsets, offset & INT32_MAX);
    const uint64_t found = 0 - (uint64_t)(group->offsets[at] == offset);
    return (IdValue){.record = (group->values[at].record & found) | (ID_ABSENT.record & ~found)};
}

/* Finds each id's page and its offset there. An id that cannot be in the page gets an offset that matches
 * nothing and is searched for as 0. */
ALWAYS_INLINE void find_pages(const IdMap *map, const int64_t *ids, size_t count, StoreRef *restrict refs,
                              int32_t *restrict offsets, LineSearch search) {
    const int64_t *first_ids = BUFFER_ITEMS(&map->first_ids, int64_t), lowest = first_ids[0],
                  highest = map->last_id;
    const StoreRef *pages = BUFFER_ITEMS(&map->pages, StoreRef);
    const uint32_t *buckets = BUFFER_ITEMS(&map->buckets, uint32_t);
    const size_t last_page = id_map_page_count(map) - 1;
    int64_t inside[CHUNK], starts[CHUNK];
    uint64_t places[CHUNK];
    for (size_t i = 0; i < count; i++) {
        inside[i] = MAX(lowest, MIN(ids[i], highest));
        places[i] = ((uint64_t)inside[i] - (uint64_t)lowest) >> map->bucket_shift;
    }
    for (size_t i = 0; i < count; i++) {
        size_t page = buckets[places[i]];
        for (size_t left = buckets[places[i] + 1] - page + 1; UNLIKELY(left > ID_LINE); left -= left / 2)
            page += first_ids[page + left / 2] <= inside[i] ? left / 2 : 0;
        __builtin_prefetch(first_ids + page);
        __builtin_prefetch(pages + page);
        places[i] = page;
    }
    for (size_t i = 0; i < count; i++) {
        const size_t found = places[i] + search.ids(first_ids + places[i], inside[i]),
                     page = MIN(found, last_page);
        starts[i] = first_ids[page];
        refs[i] = pages[page];
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(id_page_resident(refs[i]));
    for (size_t i = 0; i < count; i++) {
        const uint64_t offset = (uint64_t)ids[i] - (uint64_t)starts[i];
        offsets[i] = ((offset < NO_OFFSET) & (ids[i] == inside[i])) ? (int32_t)offset : INT32_MIN;
    }
}

ALWAYS_INLINE bool find_all(const IdMap *map, IdAccess *access, const int64_t *ids, size_t total,
                            IdValue *values, LineSearch search, Error *error) {
    for (size_t count; total; total -= count, ids += count, values += count) {
        StoreRef refs[CHUNK];
        int32_t offsets[CHUNK];
        const IdGroup *groups[CHUNK];
        IdGroup copies[CHUNK];
        count = MIN(total, CHUNK);
        find_pages(map, ids, count, refs, offsets, search);
        for (size_t i = 0; i < count; i++) {
            const bool spilled = refs[i] & STORE_SPILLED;
            const IdPage *page =
                UNLIKELY(spilled) ? id_page_load(access, refs[i], error) : id_page_resident(refs[i]);
            if (UNLIKELY(spilled && !page))
                return false;
            groups[i] = &page->groups[search.offsets(page->first_offsets, offsets[i] & INT32_MAX)];
            if (UNLIKELY(spilled))
                groups[i] = memcpy(&copies[i], groups[i], sizeof copies[i]);
            __builtin_prefetch(groups[i]->offsets);
            __builtin_prefetch(groups[i]->values);
            __builtin_prefetch(groups[i]->values + FAN_OUT / 2);
        }
        for (size_t i = 0; i < count; i++)
            values[i] = find_in_group(groups[i], offsets[i], search);
    }
    return true;
}

#ifdef __x86_64__
TARGET_AVX2 static inline unsigned search_ids_avx2(const int64_t *ids, int64_t target) {
    const __m256i targets = _mm256_set1_epi64x(target);
    const __m256i low = _mm256_cmpgt_epi64(_mm256_loadu_si256((const __m256i *)ids), targets);
    const __m256i high = _mm256_cmpgt_epi64(_mm256_loadu_si256((const __m256i *)ids + 1), targets);
    return ID_LINE - 1 - __builtin_popcount(_mm256_movemask_epi8(_mm256_packs_epi32(low, high))) / 4;
}

TARGET_AVX2 static inline unsigned search_offsets_avx2(const int32_t *offsets, int32_t target) {
    const __m256i targets = _mm256_set1_epi32(target);
    const __m256i low = _mm256_cmpgt_epi32(_mm256_loadu_si256((const __m256i *)offsets), targets);
    const __m256i high = _mm256_cmpgt_epi32(_mm256_loadu_si256((const __m256i *)offsets + 1), targets);
    return FAN_OUT - 1 - __builtin_popcount(_mm256_movemask_epi8(_mm256_packs_epi32(low, high))) / 2;
}

TARGET_AVX2 static bool find_avx2(const IdMap *map, IdAccess *access, const int64_t *ids, size_t count,
                                  IdValue *values, Error *error) {
    return find_all(map, access, ids, count, values, (LineSearch){search_ids_avx2, search_offsets_avx2},
                    error);
}

TARGET_AVX512 static inline unsigned search_ids_avx512(const int64_t *ids, int64_t target) {
    return __builtin_popcount(_mm512_cmple_epi64_mask(_mm512_loadu_si512(ids), _mm512_set1_epi64(target))) -
           1;
}

TARGET_AVX512 static inline unsigned search_offsets_avx512(const int32_t *offsets, int32_t target) {
    return __builtin_popcount(
               _mm512_cmple_epi32_mask(_mm512_loadu_si512(offsets), _mm512_set1_epi32(target))) -
           1;
}

TARGET_AVX512 static bool find_avx512(const IdMap *map, IdAccess *access, const int64_t *ids, size_t count,
                                      IdValue *values, Error *error) {
    return find_all(map, access, ids, count, values, (LineSearch){search_ids_avx512, search_offsets_avx512},
                    error);
}
#endif

bool id_map_find(const IdMap *map, IdAccess *access, const int64_t *ids, size_t count, IdValue *values,
                 Error *error) {
    if (!id_map_page_count(map)) {
        for (size_t i = 0; i < count; i++)
            values[i] = ID_ABSENT;
        return true;
    }
#ifdef __x86_64__
    if (access->simd != SIMD_PORTABLE)
        return (access->simd == SIMD_AVX512 ? find_avx512 : find_avx2)(map, access, ids, count, values,
                                                                       error);
#endif
    return find_all(map, access, ids, count, values,
                    (LineSearch){search_ids_portable, search_offsets_portable}, error);
}
