/* Calls the geometry code on behalf of an aggregate: its memory, its threads and its errors. */
#ifndef SELION_POSTGRES_UNION_WORKSPACE_H
#define SELION_POSTGRES_UNION_WORKSPACE_H

#include "fmgr.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "geom/union/union.h"
#include "postgres/union/stock.h"

/* The bytes of polygons that make a small union, whose canceller is sized at once. */
enum { WAITING_LIMIT = 64 * 1024 };

/* What one call site keeps from row to row and from group to group. */
typedef struct {
    UnionTools *tools; /* NULL until needed */
    int threads;
    uint64 work; /* vertices */
    bool is_large;
    Stock stock;
    MemoryContextCallback release;
} Workspace;

/* The cores that this process may use. */
int union_cores(void);

Workspace *workspace_of(FunctionCallInfo fcinfo);

/* An empty canceller that lasts until the next call. */
Canceller *workspace_canceller(Workspace *workspace, size_t points);

/* Both return false if PostGIS has to see the geometry too. A union does not mind having a polygon twice. */
bool workspace_cancel(Workspace *workspace, Canceller *canceller, const Geometry *geometry);
bool workspace_cancel_value(Workspace *workspace, Canceller *canceller, const struct varlena *value);

struct varlena *workspace_dissolve(Workspace *workspace, Canceller *canceller, int32 srid);

/* These raise a failure of the geometry code, and a failed allocation. */
__attribute__((noreturn)) void union_raise(const Error *error);
void *union_require(void *allocated);

/* Makes room for this many bytes after the length word. */
struct varlena *union_new_value(size_t size);

static inline bool open_value(Geometry *geometry, const struct varlena *value) {
    return geometry_open(geometry, VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));
}

#endif
