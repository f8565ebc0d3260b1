/* One layer of a GDAL dataset as a table. Called while GDAL is listened to.
 *
 * It is read feature by feature. GDAL's own Arrow stream drops time zones in some releases, has other types
 * in each, and for shapefiles and GeoJSON is built on the same calls. */
#ifndef SELION_IO_GDAL_LAYER_H
#define SELION_IO_GDAL_LAYER_H

#include "io/gdal/attributes.h"
#include "io/gdal/placement.h"
#include "io/source.h"

typedef struct {
    OGRLayerH handle;
    const char *driver;
    Decoder decoder;
    Attributes attributes;
    int extra_geometries; /* those after the first, which become plain columns of WKB */
    Placement placement;
    Builder row;
    Buffer wkb;
    int64_t features_read, feature_count; /* the count is -1 if GDAL cannot tell it quickly */
    bool ended;
} GdalLayer;

/* The layer's handle and driver are set. Fills in all of the table but its name. */
bool layer_open(GdalLayer *layer, Table *table, const SourceRequest *request, Error *error);
/* Reads on for a while. The batch is released if none of those features was wanted. */
bool layer_read(GdalLayer *layer, const Table *table, const Complaints *complaints, struct ArrowArray *batch,
                Error *error);
void layer_free(GdalLayer *layer);

#endif
