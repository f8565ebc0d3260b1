#include "geom/union/screen.h"

#include <float.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "base/machine.h"
#include "geom/union/orientation.h"

#define EVERYWHERE ((FloatBox){-FLT_MAX, -FLT_MAX, FLT_MAX, FLT_MAX})

typedef struct {
    const Edges *edges;
    Xy start;
    FloatBox reach;
    int64_t hit;
    Xy hit_low, hit_high;
} Ray;

struct ScreenKernels {
    void (*fill_leaves)(RtreeNode *leaves, uint32_t count, const Edges *edges, Xy origin);
    bool (*pairs_within)(const Screen *screen, const PairVisitor *visitor, int level, uint32_t number);
};

static unsigned eastmost_lane(const RtreeNode *node, unsigned lanes) {
    unsigned best = __builtin_ctz(lanes);
    while (lanes &= lanes - 1)
        if (node->max_x[__builtin_ctz(lanes)] > node->max_x[best])
            best = __builtin_ctz(lanes);
    return best;
}

/* For two edges that do not cross and span a common height, each given from south to north. */
static bool is_east_of(Xy low, Xy high, Xy other_low, Xy other_high) {
    if (low.y < other_low.y)
        return orientation(low, high, other_low) > 0;
    int side = orientation(other_low, other_high, low);
    return (side ? side : orientation(other_low, other_high, high)) < 0;
}

static void try_edge(const Screen *screen, Ray *ray, uint32_t edge) {
    const Xy *ends = ray->edges->points + edge;
    bool rises = ends[0].y < ends[1].y;
    Xy low = ends[!rises], high = ends[rises];
    if (!ray->edges->weights[edge] || low.y > ray->start.y || high.y <= ray->start.y ||
        orientation(low, high, ray->start) >= 0)
        return;
    if (ray->hit >= 0 && !is_east_of(low, high, ray->hit_low, ray->hit_high))
        return;
    ray->hit = edge;
    ray->hit_low = low;
    ray->hit_high = high;
    ray->reach.min_x = (float)(MIN(low.x, high.x) - screen->origin.x);
}

/* Takes the children from east to west, so that the first hits cut the ray short. */
// NOLINTNEXTLINE(misc-no-recursion)
static void cast(const Screen *screen, Ray *ray, int level, uint32_t number) {
    const RtreeNode *node = screen->levels[level] + number;
    for (unsigned lanes = ~0U; (lanes &= rtree_lanes(node, ray->reach));) {
        unsigned lane = eastmost_lane(node, lanes);
        lanes &= ~(1U << lane);
        if (level == 0)
            try_edge(screen, ray, number * RTREE_FANOUT + lane);
        else
            cast(screen, ray, level - 1, number * RTREE_FANOUT + lane);
    }
}

#define meeting_portable rtree_lanes
#define NAME(name) name##_portable
#define TARGET
#include "geom/union/screen_kernels.h"

#ifdef __x86_64__
TARGET_AVX2 static inline unsigned meeting_avx2(const RtreeNode *node, FloatBox box) {
    unsigned mask = 0;
    for (int at = 0; at < RTREE_FANOUT; at += 8) {
        __m256 x = _mm256_and_ps(
            _mm256_cmp_ps(_mm256_load_ps(node->min_x + at), _mm256_set1_ps(box.max_x), _CMP_LE_OQ),
            _mm256_cmp_ps(_mm256_load_ps(node->max_x + at), _mm256_set1_ps(box.min_x), _CMP_GE_OQ));
        __m256 y = _mm256_and_ps(
            _mm256_cmp_ps(_mm256_load_ps(node->min_y + at), _mm256_set1_ps(box.max_y), _CMP_LE_OQ),
            _mm256_cmp_ps(_mm256_load_ps(node->max_y + at), _mm256_set1_ps(box.min_y), _CMP_GE_OQ));
        mask |= (unsigned)_mm256_movemask_ps(_mm256_and_ps(x, y)) << at;
    }
    return mask;
}
#define NAME(name) name##_avx2
#define TARGET TARGET_AVX2
#include "geom/union/screen_kernels.h" // NOLINT(readability-duplicate-include)

TARGET_AVX512 static inline unsigned meeting_avx512(const RtreeNode *node, FloatBox box) {
    __mmask16 mask = _mm512_cmp_ps_mask(_mm512_load_ps(node->min_x), _mm512_set1_ps(box.max_x), _CMP_LE_OQ);
    mask = _mm512_mask_cmp_ps_mask(mask, _mm512_load_ps(node->max_x), _mm512_set1_ps(box.min_x), _CMP_GE_OQ);
    mask = _mm512_mask_cmp_ps_mask(mask, _mm512_load_ps(node->min_y), _mm512_set1_ps(box.max_y), _CMP_LE_OQ);
    return _mm512_mask_cmp_ps_mask(mask, _mm512_load_ps(node->max_y), _mm512_set1_ps(box.min_y), _CMP_GE_OQ);
}

/* Whether no two edges of a leaf meet, but for successors. Turning the lanes reaches all pairs in 8 steps. */
TARGET_AVX512 static inline bool leaf_is_clear_avx512(const RtreeNode *leaf) {
    const __m512 min_x = _mm512_load_ps(leaf->min_x), min_y = _mm512_load_ps(leaf->min_y);
    const __m512 max_x = _mm512_load_ps(leaf->max_x), max_y = _mm512_load_ps(leaf->max_y);
    const __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    __mmask16 any = 0;
#pragma GCC unroll 8
    for (int step = 1; step <= RTREE_FANOUT / 2; step++) {
        __m512i turn = _mm512_add_epi32(lanes, _mm512_set1_epi32(step));
        __mmask16 mask = step == 1 ? 1 << (RTREE_FANOUT - 1) : 0xffff;
        mask = _mm512_mask_cmp_ps_mask(mask, min_x, _mm512_permutexvar_ps(turn, max_x), _CMP_LE_OQ);
        mask = _mm512_mask_cmp_ps_mask(mask, max_x, _mm512_permutexvar_ps(turn, min_x), _CMP_GE_OQ);
        mask = _mm512_mask_cmp_ps_mask(mask, min_y, _mm512_permutexvar_ps(turn, max_y), _CMP_LE_OQ);
        any = _kor_mask16(
            any, _mm512_mask_cmp_ps_mask(mask, max_y, _mm512_permutexvar_ps(turn, min_y), _CMP_GE_OQ));
    }
    return !any;
}
#define LEAF_IS_CLEAR leaf_is_clear_avx512
#define NAME(name) name##_avx512
#define TARGET TARGET_AVX512
#include "geom/union/screen_kernels.h" // NOLINT(readability-duplicate-include)
#endif

static const struct ScreenKernels *choose_kernels(void) {
    switch (machine_simd()) {
#ifdef __x86_64__
    case SIMD_AVX512:
        return &kernels_avx512;
    case SIMD_AVX2:
        return &kernels_avx2;
#endif
    default:
        return &kernels_portable;
    }
}

/* Returns the leaves, which start on a cache line. */
static RtreeNode *lay_out(Screen *screen, uint32_t count) {
    if (!screen->kernels)
        screen->kernels = choose_kernels();
    uint8_t *memory = buffer_reset(&screen->nodes, (rtree_node_count(count) + 1) * sizeof(RtreeNode));
    if (!memory)
        return NULL;
    RtreeNode *nodes = (RtreeNode *)(memory + -(uintptr_t)memory % 64);
    screen->count = count;
    screen->top = rtree_levels(nodes, count, screen->levels);
    return nodes;
}

static void finish(const Screen *screen, RtreeNode *nodes) {
    if (screen->top > 0)
        rtree_finish(nodes, screen->count);
}

bool screen_build_edges(Screen *screen, Edges *edges) {
    uint32_t leaves = MAX(1, rtree_parents(edges->count));
    RtreeNode *nodes = lay_out(screen, leaves * RTREE_FANOUT);
    if (!nodes || !edges_reserve(edges, 0))
        return false;
    memset(edges->points + edges->count, 0, EDGES_PADDING * sizeof *edges->points);
    memset(edges->weights + edges->count, 0, EDGES_PADDING * sizeof *edges->weights);
    screen->of_edges = true;
    screen->origin = edges->points[edges->count / 2];
    screen->kernels->fill_leaves(nodes, leaves, edges, screen->origin);
    finish(screen, nodes);
    return true;
}

bool screen_build_boxes(Screen *screen, const Box *first, size_t stride, uint32_t count) {
    uint32_t lanes = rtree_parents(count) * RTREE_FANOUT;
    RtreeNode *nodes = lay_out(screen, lanes);
    if (!nodes)
        return false;
    const Box *middle = (const Box *)((const char *)first + count / 2 * stride);
    Xy origin = screen->origin = (Xy){middle->min_x, middle->min_y};
    screen->of_edges = false;
    for (uint32_t i = 0; i < count; i++) {
        const Box *box = (const Box *)((const char *)first + i * stride);
        rtree_set(nodes, i,
                  (FloatBox){(float)(box->min_x - origin.x), (float)(box->min_y - origin.y),
                             (float)(box->max_x - origin.x), (float)(box->max_y - origin.y)});
    }
    for (uint32_t i = count; i < lanes; i++)
        rtree_set(nodes, i, NO_BOX);
    finish(screen, nodes);
    return true;
}

void screen_free(Screen *screen) {
    buffer_free(&screen->nodes);
}

bool screen_pairs(const Screen *screen, const PairVisitor *visitor) {
    return screen->kernels->pairs_within(screen, visitor, screen->top, 0);
}

bool screen_pairs_of(const Screen *screen, const uint32_t *items, size_t count, const PairVisitor *visitor) {
    const RtreeNode *nodes = screen->levels[0];
    for (const uint32_t *item = items; item < items + count; item++) {
        RtreeSearch search;
        rtree_search(&search, nodes, screen->count, rtree_get(nodes, *item));
        for (uint32_t other; rtree_next(&search, &other);)
            if (other != *item && !visitor->visit(visitor->context, MIN(*item, other), MAX(*item, other)))
                return false;
        if (visitor->interrupted())
            return false;
    }
    return true;
}

int64_t screen_edge_to_west(const Screen *screen, const Edges *edges, Xy point) {
    float x = (float)(point.x - screen->origin.x), y = (float)(point.y - screen->origin.y);
    Ray ray = {.edges = edges, .start = point, .reach = {-FLT_MAX, y, x, y}, .hit = -1};
    cast(screen, &ray, screen->top, 0);
    return ray.hit;
}
