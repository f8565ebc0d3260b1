/* The same count of crossings as in locate.c, but without a branch that depends on a point.
 *
 * Rounding to floats moves every point and vertex by far less than the margin. A point that is further than
 * the margin from the line of every nearby edge therefore has the winding numbers of the exact one. */
#include "geom/sieve.h"

#include "base/machine.h"
#include "geom/side.h"

#ifdef __x86_64__
#include <immintrin.h>

enum { POINTS_PER_RUN = 2, MIN_POINTS = 6 };

static bool has_avx2(void) {
    static int level = -1;
    if (level < 0)
        level = (int)machine_simd();
    return level >= SIMD_AVX2;
}

static inline float to_unit(double ordinate, double origin, double scale) {
    return (float)((ordinate - origin) * scale);
}

bool sieve_prepare(Sieve *sieve, const Shape *shape, uint32_t points) {
    const Outline *outline = shape->outline;
    if (!outline || !outline->is_regular || outline->dimension != DIMENSION_POLYGONS ||
        outline->run_count > SIEVE_MAX_RUNS ||
        points < MAX(MIN_POINTS, outline->run_count / POINTS_PER_RUN) || !has_avx2())
        return false;
    Box box = outline->box;
    sieve->runs = outline_runs(outline);
    sieve->run_count = outline->run_count;
    sieve->origin = (Xy){box.min_x, box.min_y};
    sieve->scale = 1 / MAX(box.max_x - box.min_x, box.max_y - box.min_y);
    double margin = 0x1p-19 + 2 * (margin_in(box) + TINY_EDGE) * sieve->scale;
    if (!(margin < 0x1p-10))
        return false;
    sieve->margin = (float)margin;
    for (uint32_t i = 0; i < sieve->run_count; i++) {
        Vertices vertices = run_vertices(shape, &sieve->runs[i]);
        FloatBox all = {INFINITY, INFINITY, -INFINITY, -INFINITY};
        for (uint32_t j = 0; j < vertices.count; j++) {
            float x = sieve->x[i][j] = to_unit(vertex_at(vertices, j).x, box.min_x, sieve->scale);
            float y = sieve->y[i][j] = to_unit(vertex_at(vertices, j).y, box.min_y, sieve->scale);
            all = (FloatBox){MIN(all.min_x, x), MIN(all.min_y, y), MAX(all.max_x, x), MAX(all.max_y, y)};
        }
        rtree_set(sieve->boxes, i, all);
    }
    for (uint32_t unused = sieve->run_count; unused % RTREE_FANOUT; unused++)
        rtree_set(sieve->boxes, unused, NO_BOX);
    return true;
}

typedef float Floats __attribute__((vector_size(SIEVE_LANES * sizeof(float))));
typedef int32_t Ints __attribute__((vector_size(SIEVE_LANES * sizeof(int32_t))));

/* A comparison gives -1 in the lanes where it holds. */
typedef struct {
    Floats x, y;
    Ints winding, shells, doubts;
} Group;

TARGET_AVX2 static inline Floats magnitudes(Floats values) {
    return (Floats)((Ints)values & INT32_MAX);
}

TARGET_AVX2 static inline void cross_run(Group *group, const float *x, const float *y, uint32_t edges,
                                         float margin) {
    Floats from_x = _mm256_set1_ps(x[0]), from_y = _mm256_set1_ps(y[0]);
    for (uint32_t i = 1; i <= edges; i++) {
        Floats to_x = _mm256_set1_ps(x[i]), to_y = _mm256_set1_ps(y[i]), dx = to_x - from_x,
               dy = to_y - from_y;
        Floats across = group->x - from_x, up = group->y - from_y, cross = dx * up - dy * across;
        Floats length = magnitudes(dx) + magnitudes(dy);
        /* An edge of no length has no line, so its vertex stands in. */
        group->doubts |=
            (magnitudes(cross) < margin * length) | (magnitudes(across) + magnitudes(up) < margin);
        Ints rise = (to_y <= group->y) - (from_y <= group->y);
        group->winding += rise & ~((cross > 0) ^ (dy > 0));
        from_x = to_x;
        from_y = to_y;
    }
}

/* The rare points in a hole are left in doubt. */
TARGET_AVX2 static inline void finish_ring(Group *group, const Run *ring) {
    Ints turns = (Ints)_mm256_abs_epi32((__m256i)group->winding);
    if (ring->kind == RUN_SHELL)
        group->shells += turns;
    else
        group->doubts |= turns > 0;
    group->winding = (Ints){0};
}

TARGET_AVX2 static inline void cross_runs(const Sieve *sieve, Group *group, FloatBox near) {
    FloatBox ray = {near.min_x, near.min_y, INFINITY, near.max_y};
    const Run *ring = sieve->runs;
    for (uint32_t first = 0; first < sieve->run_count; first += RTREE_FANOUT) {
        const RtreeNode *node = &sieve->boxes[first / RTREE_FANOUT];
        for (uint32_t on_ray = rtree_lanes(node, ray), is_near = rtree_lanes(node, near); on_ray;) {
            uint32_t lane = take_lowest_bit(&on_ray), i = first + lane;
            if (sieve->runs[i].chain != ring->chain)
                finish_ring(group, ring);
            ring = &sieve->runs[i];
            if (is_near >> lane & 1)
                cross_run(group, sieve->x[i], sieve->y[i], ring->edges, sieve->margin);
            else
                group->winding += (sieve->y[i][ring->edges] <= group->y) - (sieve->y[i][0] <= group->y);
        }
    }
    finish_ring(group, ring);
}

TARGET_AVX2 void sieve_locate(const Sieve *sieve, const Xy *points, uint32_t count, uint8_t *locations) {
    for (uint32_t first = 0; first < count; first += SIEVE_LANES) {
        uint32_t lanes = MIN(SIEVE_LANES, count - first);
        Group group = {0};
        FloatBox box = {INFINITY, INFINITY, -INFINITY, -INFINITY};
        for (uint32_t i = 0; i < SIEVE_LANES; i++) {
            Xy point = points[first + MIN(i, lanes - 1)];
            /* A point far outside stays outside, and keeps its products small. */
            double x = (point.x - sieve->origin.x) * sieve->scale,
                   y = (point.y - sieve->origin.y) * sieve->scale;
            group.x[i] = (float)MAX(-0.25, MIN(x, 1.25));
            group.y[i] = (float)MAX(-0.25, MIN(y, 1.25));
            box = (FloatBox){MIN(box.min_x, group.x[i]), MIN(box.min_y, group.y[i]),
                             MAX(box.max_x, group.x[i]), MAX(box.max_y, group.y[i])};
        }
        float margin = sieve->margin;
        cross_runs(
            sieve, &group,
            (FloatBox){box.min_x - margin, box.min_y - margin, box.max_x + margin, box.max_y + margin});
        Ints doubts = group.doubts | (group.shells > 1), inside = group.shells > 0;
        Ints found = (doubts & LOCATION_UNSURE) |
                     (~doubts & ((inside & LOCATION_INSIDE) | (~inside & LOCATION_OUTSIDE)));
        for (uint32_t i = 0; i < lanes; i++)
            locations[first + i] = (uint8_t)found[i];
    }
}

#else

bool sieve_prepare(Sieve *sieve, const Shape *shape, uint32_t points) {
    (void)sieve, (void)shape, (void)points;
    return false;
}

void sieve_locate(const Sieve *sieve, const Xy *points, uint32_t count, uint8_t *locations) {
    (void)sieve, (void)points;
    for (uint32_t i = 0; i < count; i++)
        locations[i] = LOCATION_UNSURE;
}

#endif
