/* Refuses the CSV files of which GDAL would drop a part without a word. Called while GDAL is listened to. */
#ifndef SELION_IO_GDAL_CSV_H
#define SELION_IO_GDAL_CSV_H

#include "io/gdal/layer.h"

/* Looks through the file for surplus fields, stray quotes and NULs. */
bool csv_check_file(Layer *layer, const char *path, OGRFeatureDefnH definition, Error *error);
/* For a feature without a geometry: fails if its WKT column has text. */
bool csv_check_no_geometry(OGRFeatureH feature, OGRFeatureDefnH definition, Error *error);

#endif
