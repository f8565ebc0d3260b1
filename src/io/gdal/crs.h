/* Coordinate systems between GDAL, tables and PostGIS. */
#ifndef SELION_IO_GDAL_CRS_H
#define SELION_IO_GDAL_CRS_H

#include "io/table.h"

/* What spatial_ref_sys holds of a CRS. */
typedef struct {
    char *wkt, *proj;
    char *esri_code; /* NULL if it has none */
} CrsText;

/* Loads GDAL. Free the text even after a failure. */
bool crs_as_text(const char *projjson, CrsText *text, Error *error);
void crs_text_free(CrsText *text);

/* These are called while GDAL is listened to. */

/* Returns an OGRSpatialReferenceH with east before north, for the caller to release, or NULL. */
void *crs_from_text(const char *text);
/* Sets the table's projjson and epsg from the given text, or else from an OGRLayerH. Leaves them unset where
 * the CRS is unknown. */
bool crs_of_layer(void *layer, const char *driver, const char *given, Table *table, Error *error);

#endif
