/* PostGIS's own unions, for what Selion leaves to it. Each returns NULL for SQL's NULL. */
#ifndef SELION_POSTGRES_UNION_STOCK_H
#define SELION_POSTGRES_UNION_STOCK_H

#include "fmgr.h"
#include "nodes/execnodes.h"

/* Zero it, and set a context that lasts as long. */
typedef struct {
    MemoryContext context;
    FmgrInfo transition, final, pair;
    WindowAggState *caller;
} Stock;

/* The aggregates ST_Union and ST_MemUnion over a list of geometries. */
struct varlena *stock_union(Stock *stock, List *values);
struct varlena *stock_union_pairwise(Stock *stock, List *values);

struct varlena *stock_union_pair(Stock *stock, const struct varlena *a, const struct varlena *b);

#endif
