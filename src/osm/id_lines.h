/* The searches within one cache line of an IdMap, for each instruction set. LineSearch says what they give.
 */
#ifndef SELION_OSM_ID_LINES_H
#define SELION_OSM_ID_LINES_H

#include "osm/id_page.h"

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

static inline unsigned match_offsets_portable(const int32_t *offsets, int32_t target) {
    const unsigned at = search_offsets_portable(offsets, target);
    return (unsigned)(offsets[at] == target) << at;
}

#ifdef __x86_64__
#include <immintrin.h>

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

TARGET_AVX2 static inline unsigned match_offsets_avx2(const int32_t *offsets, int32_t target) {
    const __m256i targets = _mm256_set1_epi32(target);
    const __m256i low = _mm256_cmpeq_epi32(_mm256_loadu_si256((const __m256i *)offsets), targets);
    const __m256i high = _mm256_cmpeq_epi32(_mm256_loadu_si256((const __m256i *)offsets + 1), targets);
    return _mm256_movemask_ps(_mm256_castsi256_ps(low)) | _mm256_movemask_ps(_mm256_castsi256_ps(high)) << 8;
}

TARGET_AVX512 static inline unsigned search_ids_avx512(const int64_t *ids, int64_t target) {
    return __builtin_popcount(_mm512_cmpge_epi64_mask(_mm512_set1_epi64(target), _mm512_loadu_si512(ids))) -
           1;
}

TARGET_AVX512 static inline unsigned search_offsets_avx512(const int32_t *offsets, int32_t target) {
    return __builtin_popcount(
               _mm512_cmpge_epi32_mask(_mm512_set1_epi32(target), _mm512_loadu_si512(offsets))) -
           1;
}

TARGET_AVX512 static inline unsigned match_offsets_avx512(const int32_t *offsets, int32_t target) {
    return _mm512_cmpeq_epi32_mask(_mm512_set1_epi32(target), _mm512_loadu_si512(offsets));
}
#endif

#endif
