/* Searching an IdMap. A lookup is three dependent cache misses, so ids go through in chunks, one level at a
 * time, and each level prefetches the next. */
#include "osm/id_page.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { CHUNK = 128 };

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

/* Each gives the place of the last of 16 ascending offsets that is not above the target. The first never is.
 */
typedef unsigned (*Locate)(const int32_t *offsets, int32_t target);

static inline unsigned locate_portable(const int32_t *offsets, int32_t target) {
    unsigned at = 0;
    for (unsigned step = FAN_OUT / 2; step; step /= 2)
        at += offsets[at + step] <= target ? step : 0;
    return at;
}

/* The id is within the map's range. */
static inline size_t find_page(const IdMap *map, int64_t id) {
    const int64_t *first_ids = BUFFER_ITEMS(&map->first_ids, int64_t);
    const uint32_t *bucket = BUFFER_ITEMS(&map->buckets, uint32_t) +
                             (((uint64_t)id - (uint64_t)first_ids[0]) >> map->bucket_shift);
    size_t page = bucket[0];
    for (size_t count = bucket[1] - page + 1; count > 1; count -= count / 2)
        page += first_ids[page + count / 2] <= id ? count / 2 : 0;
    return page;
}

ALWAYS_INLINE IdValue find_in_group(const IdGroup *group, int32_t offset, Locate locate) {
    const unsigned at = locate(group->offsets, offset);
    const IdValue absent = {.location = {NO_COORDINATE, NO_COORDINATE}};
    return (IdValue){.record = group->offsets[at] == offset ? group->values[at].record : absent.record};
}

ALWAYS_INLINE bool find_all(const IdMap *map, IdAccess *access, const int64_t *ids, size_t count,
                            IdValue *values, Locate locate, Error *error) {
    const int64_t *first_ids = BUFFER_ITEMS(&map->first_ids, int64_t);
    const size_t page_count = id_map_page_count(map);
    /* Neighbouring references are mostly in the same page: the `span` ids from `first` on. */
    uint64_t first = 0, span = 0;
    StoreRef ref = 0;
    for (size_t start = 0; start < count; start += CHUNK) {
        const void *nodes[CHUNK];
        int32_t offsets[CHUNK];
        IdValue *results[CHUNK];
        size_t pending = 0;
        for (size_t i = start; i < MIN(count, start + CHUNK); i++) {
            values[i].location = (Location){NO_COORDINATE, NO_COORDINATE};
            if ((uint64_t)ids[i] - first >= span) {
                if (!page_count || ids[i] < first_ids[0] || ids[i] > map->last_id)
                    continue;
                const size_t page = find_page(map, ids[i]);
                first = (uint64_t)first_ids[page];
                span =
                    page + 1 < page_count ? MIN((uint64_t)first_ids[page + 1] - first, NO_OFFSET) : NO_OFFSET;
                span = MIN(span - 1, (uint64_t)map->last_id - first) + 1;
                ref = BUFFER_ITEMS(&map->pages, StoreRef)[page];
                if ((uint64_t)ids[i] - first >= span)
                    continue;
            }
            const int32_t offset = (int32_t)((uint64_t)ids[i] - first);
            if (UNLIKELY(ref & STORE_SPILLED)) {
                const IdPage *page = id_page_load(access, ref, error);
                if (!page)
                    return false;
                values[i] = find_in_group(&page->groups[locate(page->first_offsets, offset)], offset, locate);
                continue;
            }
            __builtin_prefetch(nodes[pending] = id_page_resident(ref));
            offsets[pending] = offset;
            results[pending++] = &values[i];
        }
        for (size_t i = 0; i < pending; i++) {
            const IdPage *page = nodes[i];
            const IdGroup *group = nodes[i] = &page->groups[locate(page->first_offsets, offsets[i])];
            __builtin_prefetch(group->offsets);
            __builtin_prefetch(group->values);
            __builtin_prefetch(group->values + FAN_OUT / 2);
        }
        for (size_t i = 0; i < pending; i++)
            *results[i] = find_in_group(nodes[i], offsets[i], locate);
    }
    return true;
}

#ifdef __x86_64__
TARGET_AVX2 static inline unsigned locate_avx2(const int32_t *offsets, int32_t target) {
    const __m256i targets = _mm256_set1_epi32(target);
    const __m256i low = _mm256_cmpgt_epi32(_mm256_loadu_si256((const __m256i *)offsets), targets);
    const __m256i high = _mm256_cmpgt_epi32(_mm256_loadu_si256((const __m256i *)offsets + 1), targets);
    return FAN_OUT - 1 - __builtin_popcount(_mm256_movemask_epi8(_mm256_packs_epi32(low, high))) / 2;
}

TARGET_AVX512 static inline unsigned locate_avx512(const int32_t *offsets, int32_t target) {
    return __builtin_popcount(
               _mm512_cmple_epi32_mask(_mm512_loadu_si512(offsets), _mm512_set1_epi32(target))) -
           1;
}

TARGET_AVX2 static bool find_avx2(const IdMap *map, IdAccess *access, const int64_t *ids, size_t count,
                                  IdValue *values, Error *error) {
    return find_all(map, access, ids, count, values, locate_avx2, error);
}

TARGET_AVX512 static bool find_avx512(const IdMap *map, IdAccess *access, const int64_t *ids, size_t count,
                                      IdValue *values, Error *error) {
    return find_all(map, access, ids, count, values, locate_avx512, error);
}
#endif

bool id_map_find(const IdMap *map, IdAccess *access, const int64_t *ids, size_t count, IdValue *values,
                 Error *error) {
#ifdef __x86_64__
    if (access->simd != SIMD_PORTABLE)
        return (access->simd == SIMD_AVX512 ? find_avx512 : find_avx2)(map, access, ids, count, values,
                                                                       error);
#endif
    return find_all(map, access, ids, count, values, locate_portable, error);
}
