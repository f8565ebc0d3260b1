/* The bridge to GEOS, through its reentrant API. */
#ifndef SELION_GEOM_GEOS_H
#define SELION_GEOM_GEOS_H

#define GEOS_USE_ONLY_R_API
#include <geos_c.h>

#include "geom/geometry.h"

/* One thread's context. It must not move while it is open. */
typedef struct {
    GEOSContextHandle_t handle;
    char message[256]; /* of the last failure */
} Geos;

/* Opening a context clears GEOS's interrupt flag. Closing accepts a zeroed or closed one. */
bool geos_open(Geos *geos);
void geos_close(Geos *geos);

/* These copy x and y alone. They return NULL for a type outside SIMPLE_TYPES, for what GEOS refuses
 * (an open or short ring, a line of one vertex), and when out of memory. */
GEOSGeometry *geos_from_geometry(Geos *geos, const Geometry *geometry);
GEOSGeometry *geos_from_part(Geos *geos, Part part);

#endif
