/* The union of many polygons, in two stages.
 *
 *   for each polygon, in any process   intake.h    prove it sound, or rebuild it
 *                                      cancel.h    drop the edges that it shares with a neighbour
 *   once, on threads                   merge.h     drop the edges that the processes share
 *                                      flatten.h   replace overlapping polygons by their union
 *                                      dissolve.h  overlay what touches (overlay.h), and write the result
 *
 * This header and partial.h are all that callers need. They have no type whose name PostgreSQL also uses. */
#ifndef SELION_GEOM_UNION_UNION_H
#define SELION_GEOM_UNION_UNION_H

#include "base/error.h"
#include "geom/geometry.h"

/* The running state of one union. */
typedef struct Canceller Canceller;

Canceller *canceller_create(void);
void canceller_free(Canceller *canceller);
size_t canceller_memory(const Canceller *canceller);

/* Both keep its meaning, and return false when out of memory. Settling cancels what was missed, if that looks
 * worth it. Resting also gives up the memory that only further polygons would need. */
bool canceller_settle(Canceller *canceller);
bool canceller_rest(Canceller *canceller);

/* Adds the other's content. What they share cancels when the union is finished. */
bool canceller_append(Canceller *canceller, const Canceller *other);

/* Working memory and the last result. One serves any number of unions. */
typedef struct UnionTools UnionTools;

/* Threads call `interrupted`, and the work stops with ECANCELED once it returns true. */
UnionTools *union_tools_create(int threads, bool (*interrupted)(void));
void union_tools_free(UnionTools *tools);

/* The tools' own canceller, emptied and ready for about this many points. NULL when out of memory. */
Canceller *union_borrow_canceller(UnionTools *tools, size_t points);

static inline bool union_accepts(const Geometry *geometry) {
    return geometry_is_only(geometry, POLYGON_TYPES | TYPE_BIT(GEOMETRY_COLLECTION)) && !geometry->has_z &&
           !geometry->has_m && !geometry_is_empty(geometry);
}

/* What PostGIS may have to see of a polygon, from the least to the greatest. */
typedef enum {
    FLAW_NONE,
    FLAW_COLLAPSE, /* it is sound but for a part without area, such as a spike, which adds nothing */
    FLAW_FLAT,     /* all of it is such a part */
    FLAW_RANGE,    /* it is left out, since an ordinate is not a number, or is beyond 1e37 */
} Flaw;

/* Adds an accepted geometry's polygons, and tells their greatest flaw. */
bool union_add(UnionTools *tools, Canceller *canceller, const Geometry *geometry, Flaw *flaw, Error *error);

/* Computes the result, and its size in PostGIS's form less the length word. The canceller keeps its meaning,
 * and can take more polygons. */
bool union_finish(UnionTools *tools, Canceller *canceller, size_t *size, Error *error);
void union_write(const UnionTools *tools, int32_t srid, uint8_t *bytes);

#endif
