/* The distance between small geographies that lie close together. */
#ifndef SELION_GEOM_NEARBY_H
#define SELION_GEOM_NEARBY_H

#include "geom/relate.h"

/* Whether they come within so many metres on WGS 84, or on its mean sphere. Unsure for a near-tie, near a
 * pole, for many vertices, and where one lies two degrees from the first. */
Verdict geographies_are_near(const Geometry *first, const Geometry *second, double metres, bool use_spheroid);

#endif
