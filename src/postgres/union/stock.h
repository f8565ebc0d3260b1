/* PostGIS's own unions, for what Selion leaves to it. Each returns NULL for SQL's NULL. */
#ifndef SELION_POSTGRES_UNION_STOCK_H
#define SELION_POSTGRES_UNION_STOCK_H

#include "fmgr.h"
#include "nodes/execnodes.h"

typedef enum { FORM_UNION, FORM_MEMUNION, FORM_ARRAY, FORM_UNARY } UnionForm;

/* PostGIS's aggregate or function. */
Oid stock_function(UnionForm form);

/* Zero it, and set a context that lasts as long. */
typedef struct {
    MemoryContext context;
    FmgrInfo transition, final, pair, gathered;
    WindowAggState *caller;
} Stock;

/* The aggregates ST_Union and ST_MemUnion over a list of geometries. */
struct varlena *stock_union(Stock *stock, List *values);
struct varlena *stock_union_pairwise(Stock *stock, List *values);

struct varlena *stock_union_pair(Stock *stock, const struct varlena *a, const struct varlena *b);

/* FORM_ARRAY or FORM_UNARY, always the same one, with no grid. */
struct varlena *stock_union_gathered(Stock *stock, UnionForm form, const struct varlena *value);

#endif
