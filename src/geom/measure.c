#include "geom/measure.h"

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

double measure_area(const Geometry *geometry) {
    if (!geometry_is_only(geometry, POLYGON_TYPES))
        return 0;
    double total = 0;
    Part polygon;
    for (Parts parts = geometry_parts(geometry); parts_next(&parts, &polygon);) {
        double area = 0, sign = 1;
        for (Vertices ring; part_next_ring(&polygon, &ring); sign = -1)
            area += sign * ring_area(ring);
        total += area;
    }
    return total;
}

static double path_length(Vertices path) {
    double sum = 0;
    size_t i = 1;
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

static double total_length(const Geometry *geometry) {
    double total = 0;
    Part part;
    for (Parts parts = geometry_parts(geometry); parts_next(&parts, &part);) {
        double length = 0;
        for (Vertices path; part_next_ring(&part, &path);)
            length += path_length(path);
        total += length;
    }
    return total;
}

double measure_length(const Geometry *geometry) {
    return geometry_is_only(geometry, LINE_TYPES) ? total_length(geometry) : 0;
}

double measure_perimeter(const Geometry *geometry) {
    return geometry_is_only(geometry, POLYGON_TYPES) ? total_length(geometry) : 0;
}
