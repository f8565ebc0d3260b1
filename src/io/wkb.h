/* Little-endian ISO WKB that Selion or GDAL wrote, and that is therefore well formed. */
#ifndef SELION_IO_WKB_H
#define SELION_IO_WKB_H

#include <math.h>
#include <string.h>

#include "base/common.h"

/* A type is a shape plus 1000 with Z and 2000 with M. */
enum {
    WKB_ANY,
    WKB_POINT,
    WKB_LINESTRING,
    WKB_POLYGON,
    WKB_MULTIPOINT,
    WKB_MULTILINESTRING,
    WKB_MULTIPOLYGON,
    WKB_COLLECTION,
    WKB_CIRCULARSTRING,
    WKB_TRIANGLE = 17,
    WKB_HEADER_SIZE = 5
};

static inline uint32_t wkb_type(const uint8_t *wkb) {
    uint32_t type;
    memcpy(&type, wkb + 1, sizeof type);
    return type;
}

static inline uint32_t wkb_shape(uint32_t type) {
    return type % 1000;
}

static inline bool wkb_has_z(uint32_t type) {
    return type / 1000 & 1;
}

static inline bool wkb_has_m(uint32_t type) {
    return type / 1000 & 2;
}

/* "MultiPolygon", for example; "Geometry" for WKB_ANY and for abstract shapes. */
const char *wkb_shape_name(uint32_t type);

/* Is given `count` vertices, `stride` bytes apart and not aligned, that each begin with x and y. */
typedef void VertexVisitor(void *context, const uint8_t *vertices, size_t count, size_t stride);
/* Visits every run of vertices. Returns the end of the geometry. */
const uint8_t *wkb_visit(const uint8_t *wkb, VertexVisitor *visit, void *context);

typedef struct {
    double xmin, ymin, xmax, ymax;
} Extent;

#define EMPTY_EXTENT ((Extent){INFINITY, INFINITY, -INFINITY, -INFINITY})

/* Ignores NaN, which is how an empty point is written. */
static inline void extent_add(Extent *extent, double x, double y) {
    extent->xmin = x < extent->xmin ? x : extent->xmin;
    extent->ymin = y < extent->ymin ? y : extent->ymin;
    extent->xmax = x > extent->xmax ? x : extent->xmax;
    extent->ymax = y > extent->ymax ? y : extent->ymax;
}

static inline bool extent_is_empty(Extent extent) {
    return extent.xmin > extent.xmax || extent.ymin > extent.ymax;
}

static inline void extent_merge(Extent *extent, Extent other) {
    if (extent_is_empty(other))
        return;
    extent_add(extent, other.xmin, other.ymin);
    extent_add(extent, other.xmax, other.ymax);
}

Extent wkb_extent(const uint8_t *wkb);

#endif
