/* Takes geometries in x and y apart, and puts their members together again without an overlay. */
#ifndef SELION_POSTGRES_UNION_MEMBERS_H
#define SELION_POSTGRES_UNION_MEMBERS_H

#include "postgres/union/workspace.h"

/* A point, line or polygon within a serialized geometry. */
typedef struct {
    const uint8 *bytes;
    size_t size;
    GeometryType type;
    Box box; /* of a polygon's shell, as in PostGIS and GEOS */
} Member;

List *members_of(const Geometry *geometry);

Box members_box(List *members);

/* A multipoint, multiline or multipolygon if the members are of one type, and else a collection. */
struct varlena *members_collect(List *members, int32 srid);

/* Whether PostGIS hands these simple shapes to GEOS as they are. */
bool members_are_well_formed(const Geometry *geometry);

/* What ST_MemUnion makes of two geometries whose boxes lie apart: it lists their members unseen. With
 * `from_west`, they are taken in that order. NULL for other input. */
struct varlena *members_join_apart(const struct varlena *first, const struct varlena *second, bool from_west);

#endif
