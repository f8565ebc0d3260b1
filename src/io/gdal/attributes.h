/* A GDAL layer's attributes as a table's columns. Called while GDAL is listened to. */
#ifndef SELION_IO_GDAL_ATTRIBUTES_H
#define SELION_IO_GDAL_ATTRIBUTES_H

#include "io/builder.h"
#include "io/gdal/decoder.h"
#include "io/gdal/library.h"

typedef struct {
    bool has_id; /* the first column is the feature's id, where the file keeps that as a column */
    int count;   /* of GDAL's fields, which follow */
} Attributes;

/* Adds the columns to the row, first one of the feature ids if `id` names it. It may read the layer through,
 * and rewinds it. */
bool attributes_describe(Attributes *attributes, OGRLayerH layer, const char *id, Decoder *decoder,
                         Field *row, Error *error);
bool attributes_read(const Attributes *attributes, OGRFeatureH feature, Decoder *decoder, Builder *row,
                     Error *error);

#endif
