#include "geom/measure.h"

#include "base/machine.h"
#include "geom/pair.h"

static inline double area_term(Vertices ring, size_t i) {
    return (vertex_at(ring, i).x - vertex_at(ring, 0).x) *
           (vertex_at(ring, i - 1).y - vertex_at(ring, i + 1).y);
}

static double ring_area(Vertices ring) {
    double sum = 0;
    size_t i = 1;
    for (; i + 2 < ring.count; i += 2) {
        prefetch_page_ahead(ring.ordinates + i * ring.stride);
        sum += area_term(ring, i);
        sum += area_term(ring, i + 1);
    }
    if (i + 1 < ring.count)
        sum += area_term(ring, i);
    return fabs(sum / 2);
}

enum { BLOCK = 8, LONG_PATH = 4 * BLOCK };

/* Of so many edges in x and y, a multiple of the block. */
VECTORIZED static double blocks_length(const Ordinate *at, size_t edges) {
    double sum = 0;
    for (const Ordinate *end = at + 2 * edges; at < end; at += 2 * BLOCK) {
        prefetch_page_ahead(at);
        prefetch_page_ahead(at + BLOCK);
        double lengths[BLOCK];
#pragma GCC unroll 1 /* so that it is vectorized as a loop */
        for (size_t i = 0; i < BLOCK; i++) {
            double dx = at[2 * i] - at[2 * i + 2], dy = at[2 * i + 1] - at[2 * i + 3];
            lengths[i] = sqrt(dx * dx + dy * dy);
        }
        for (size_t i = 0; i < BLOCK; i++)
            sum += lengths[i];
    }
    return sum;
}

static double path_length(Vertices path) {
    size_t i = path.count >= LONG_PATH && path.stride == 2 ? 1 + (path.count - 1) / BLOCK * BLOCK : 1;
    double sum = i > 1 ? blocks_length(path.ordinates, i - 1) : 0;
    /* Square roots are the slow part, and two go as fast as one. */
    for (; i + 1 < path.count; i += 2) {
        prefetch_page_ahead(path.ordinates + i * path.stride);
        Xy a = vertex_at(path, i - 1), b = vertex_at(path, i), c = vertex_at(path, i + 1);
        Pair dx = (Pair){a.x, b.x} - (Pair){b.x, c.x}, dy = (Pair){a.y, b.y} - (Pair){b.y, c.y};
        Pair squares = dx * dx + dy * dy, lengths = pair_sqrt(squares);
        sum = sum + lengths[0] + lengths[1];
    }
    if (i < path.count) {
        Xy a = vertex_at(path, i - 1), b = vertex_at(path, i);
        sum += sqrt((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
    }
    return sum;
}

typedef enum { AREA, LENGTH, PERIMETER } Measure;

ALWAYS_INLINE double measure_part(Part part, Measure measure) {
    if (part.type != (measure == LENGTH ? GEOMETRY_LINE : GEOMETRY_POLYGON))
        return 0;
    double total = 0, sign = 1;
    for (Vertices ring; part_next_ring(&part, &ring); sign = -1)
        total += measure == AREA ? sign * ring_area(ring) : path_length(ring);
    return total;
}

/* Each collection has its own sum. */
// NOLINTNEXTLINE(misc-no-recursion): geometry_open bounds the depth.
static double measure_next_shape(Parts *parts, Measure measure) {
    Part part;
    if (!parts_next_shape(parts, &part))
        return 0;
    if (!type_is_collection(part.type))
        return measure_part(part, measure);
    double total = 0;
    for (uint32_t i = 0; i < part.members; i++)
        total += measure_next_shape(parts, measure);
    return total;
}

ALWAYS_INLINE double measure_whole(const Geometry *geometry, Measure measure) {
    Parts parts = geometry_parts(geometry);
    if (geometry->type == GEOMETRY_COLLECTION)
        return measure_next_shape(&parts, measure);
    double total = 0;
    for (Part part; parts_next(&parts, &part);)
        total += measure_part(part, measure);
    return total;
}

double measure_area(const Geometry *geometry) {
    return measure_whole(geometry, AREA);
}

double measure_length(const Geometry *geometry) {
    return measure_whole(geometry, LENGTH);
}

double measure_perimeter(const Geometry *geometry) {
    return measure_whole(geometry, PERIMETER);
}
