/* --bbox and --target-crs for a GDAL layer. Called while GDAL is listened to. */
#ifndef SELION_IO_GDAL_PLACEMENT_H
#define SELION_IO_GDAL_PLACEMENT_H

#include "base/buffer.h"
#include "io/gdal/library.h"
#include "io/reproject.h"
#include "io/table.h"
#include "osm/options.h"

/* A zeroed Placement can be freed. */
typedef struct {
    Extent windows[2]; /* the box in degrees; two where it crosses the antimeridian */
    OGRGeometryH window_shapes[2];
    int window_count;
    Reprojection *to_degrees, *to_target;
    int threads;
    Buffer scratch;
} Placement;

/* Also gives the table the target's CRS. */
bool placement_init(Placement *placement, Table *table, const ReadOptions *options, Error *error);
/* Sets *wanted to whether the geometry, which may have no bytes, meets the box or there is none. */
bool placement_select(Placement *placement, Bytes wkb, bool *wanted, Error *error);
/* Reprojects a column of WKB in place, on every thread. */
bool placement_reproject(const Placement *placement, const struct ArrowArray *geometries, Error *error);
void placement_free(Placement *placement);

#endif
