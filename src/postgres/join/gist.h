/* What Selion knows of PostGIS's GiST indexes. */
#ifndef SELION_POSTGRES_JOIN_GIST_H
#define SELION_POSTGRES_JOIN_GIST_H

#include "access/gist_private.h"
#include "access/relscan.h"
#include "utils/rel.h"

#include "geom/box.h"

/* The key of a geometry is a box2df, which has x first, then y. */
static inline FloatBox key_box(const void *key) {
    const float *ranges = key;
    return (FloatBox){ranges[0], ranges[2], ranges[1], ranges[3]};
}

/* Until its next rescan, the scan calls this in place of the first key's "consistent" function, with the
 * state for a query. */
static inline void replace_entry_test(IndexScanDesc scan, PGFunction test, void *state) {
    scan->keyData->sk_func.fn_addr = test;
    scan->keyData->sk_argument = PointerGetDatum(state);
    /* This would be called for every entry, to return it as it is. */
    ((GISTScanOpaque)scan->opaque)->giststate->decompressFn[0].fn_oid = InvalidOid;
}

static inline const GISTENTRY *tested_entry(FunctionCallInfo fcinfo) {
    *(bool *)PG_GETARG_POINTER(4) = false; /* no recheck */
    return (const GISTENTRY *)PG_GETARG_POINTER(0);
}

#endif
