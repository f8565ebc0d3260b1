/* A CRS as a row of PostGIS's spatial_ref_sys. */
#ifndef SELION_IO_POSTGIS_SRID_H
#define SELION_IO_POSTGIS_SRID_H

#include "io/postgis/database.h"
#include "io/table.h"

/* Finds the table's CRS, or adds it. An unknown CRS is SRID 0. `postgis` is the extension's quoted schema. */
bool find_srid(Database *database, const char *postgis, const Table *table, int *srid, Error *error);

#endif
