#include "geom/union/point_set.h"

#include <stdlib.h>

#include "geom/union/edges.h"

typedef struct {
    uint32_t type, count;
    Xy at;
} PointShape;

static int compare_points(const void *left, const void *right) {
    return xy_compare(*(const Xy *)left, *(const Xy *)right);
}

size_t point_set_sort(Xy *points, size_t count) {
    qsort(points, count, sizeof *points, compare_points);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++)
        if (!xy_equal(points[i], points[kept - 1]))
            points[kept++] = points[i];
    return kept;
}

size_t point_set_size(size_t count) {
    return geometry_header_size(count > 1) + (count > 1 ? 2 * sizeof(Count) : 0) + count * sizeof(PointShape);
}

void point_set_write(const Xy *points, size_t count, int32_t srid, uint8_t *bytes) {
    Box box = vertices_box((Vertices){(const Ordinate *)points, (uint32_t)count, 2});
    geometry_write_header(bytes, srid, count > 1 ? &box : NULL);
    bytes += geometry_header_size(count > 1);
    if (count > 1)
        bytes = mempcpy(bytes, (uint32_t[]){GEOMETRY_MULTIPOINT, (uint32_t)count}, 2 * sizeof(Count));
    for (size_t i = 0; i < count; i++)
        bytes = mempcpy(bytes, &(PointShape){GEOMETRY_POINT, 1, points[i]}, sizeof(PointShape));
}
