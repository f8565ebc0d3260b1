/* A layer of a GDAL dataset: ogr_layer.c describes it, and ogr_rows.c reads it.
 *
 * It is read feature by feature. GDAL's own Arrow stream drops time zones in some releases, has other types
 * in each, and for shapefiles is built on the same calls. */
#ifndef SELION_IO_GDAL_OGR_LAYER_H
#define SELION_IO_GDAL_OGR_LAYER_H

#include <stdatomic.h>

#include "io/gdal/attributes.h"
#include "io/gdal/layer.h"

/* A worker's place in the layer. Every worker but the first has a dataset of its own. */
typedef struct {
    GDALDatasetH dataset;
    OGRLayerH handle;
    Decoder decoder;
    Buffer wkb;
    int64_t features_read;
} Cursor;

typedef struct {
    Layer layer;
    GDALDatasetH dataset;
    int number; /* within the dataset */
    OGRLayerH handle;
    const char *driver, *path;
    const char *given_encoding, *declared_encoding;
    Attributes attributes;
    int extra_geometries;  /* those after the first, which become plain columns of WKB */
    int64_t feature_count; /* -1 if GDAL cannot tell it quickly */
    bool is_filtered;      /* GDAL leaves out most of what --bbox does not want */
    Cursor *cursors;
    int64_t ids_a_piece; /* 0 unless each piece is a range of feature ids */
    int64_t first_id, next_id, end_id;
    atomic_bool ended;
} OgrLayer;

static inline bool has_driver(const OgrLayer *layer, const char *driver) {
    return strcmp(layer->driver, driver) == 0;
}

/* The Layer's functions. */
bool ogr_begin(Layer *base, Error *error);
bool ogr_plan(Layer *base, Piece **piece, Error *error);
bool ogr_read(Layer *base, Piece *piece, int worker, Builder *row, Error *error);
void ogr_close(Layer *base);

#endif
