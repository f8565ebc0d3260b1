/* The union of points: each once, sorted by x and then y, as GEOS has them. */
#ifndef SELION_GEOM_UNION_POINT_SET_H
#define SELION_GEOM_UNION_POINT_SET_H

#include "geom/geometry.h"

/* Which of 0 and -0 would survive is up to GEOS. The sort takes differences, which must be finite. */
static inline bool point_set_accepts(Xy point) {
    return fabs(point.x) < 1e300 && fabs(point.y) < 1e300 && !(point.x == 0 && signbit(point.x)) &&
           !(point.y == 0 && signbit(point.y));
}

/* Lowers the count by the repeats. Returns false when out of memory. */
bool point_set_sort(const Xy *points, size_t *count, Xy *sorted);

/* A point or a multipoint in PostGIS's form, less the length word. */
size_t point_set_size(size_t count);
void point_set_write(const Xy *points, size_t count, int32_t srid, uint8_t *bytes);

#endif
