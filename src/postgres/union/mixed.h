/* A large group can have a few rows for PostGIS, such as the lines that ST_MakeValid leaves. Given the whole
 * area with them, PostGIS would union all its polygons again. So it gets only those that the rows can touch.
 */
#ifndef SELION_POSTGRES_UNION_MIXED_H
#define SELION_POSTGRES_UNION_MIXED_H

#include "nodes/pg_list.h"

/* Returns the area without the polygons that are far from all the rows. *aside points into the area. */
struct varlena *mixed_set_aside(struct varlena *area, List *rows, List **aside);

/* Adds those polygons to PostGIS's result. */
struct varlena *mixed_put_back(const struct varlena *result, List *aside);

#endif
