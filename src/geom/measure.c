#include "geom/measure.h"

static double ring_area(Vertices ring) {
    double sum = 0;
    for (size_t i = 1; i + 1 < ring.count; i++)
        sum += (vertex_at(ring, i).x - vertex_at(ring, 0).x) *
               (vertex_at(ring, i - 1).y - vertex_at(ring, i + 1).y);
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

typedef double Pair __attribute__((vector_size(16)));

static double path_length(Vertices path) {
    double sum = 0;
    size_t i = 1;
    /* Square roots are the slow part, and two go as fast as one. */
    for (; i + 1 < path.count; i += 2) {
        Xy a = vertex_at(path, i - 1), b = vertex_at(path, i), c = vertex_at(path, i + 1);
        Pair dx = (Pair){a.x, b.x} - (Pair){b.x, c.x}, dy = (Pair){a.y, b.y} - (Pair){b.y, c.y};
        Pair squares = dx * dx + dy * dy, lengths;
        for (int k = 0; k < 2; k++)
            lengths[k] = sqrt(squares[k]);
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
