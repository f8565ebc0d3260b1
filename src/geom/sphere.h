/* Plane boxes for geographies, so that one R-tree serves them too. */
#ifndef SELION_GEOM_SPHERE_H
#define SELION_GEOM_SPHERE_H

#include "geom/geometry.h"

/* The range of longitude (x, in radians) and of the sine of latitude (y) of all points within an angle of a
 * geography that is not empty. One that reaches a pole or the antimeridian spans every longitude. */
Box sphere_box(const Geometry *geography, double angle);

#endif
