/* Spatial predicates that give PostGIS's answer, or none where rounding or invalid input could decide it. */
#ifndef SELION_GEOM_RELATE_H
#define SELION_GEOM_RELATE_H

#include "geom/contact.h"

typedef enum {
    RELATION_INTERSECTS,
    RELATION_CONTAINS,
    RELATION_COVERS,
    RELATION_CONTAINS_PROPERLY,
    RELATION_TOUCHES,
    RELATION_CROSSES,
    RELATION_OVERLAPS,
    RELATION_WITHIN_DISTANCE,
} SpatialRelation;

typedef enum { VERDICT_NO, VERDICT_YES, VERDICT_UNSURE } Verdict;

/* Neither shape is empty. */
Verdict relate(SpatialRelation relation, const Shape *first, const Shape *second, double distance,
               StopFlag stop);

#endif
