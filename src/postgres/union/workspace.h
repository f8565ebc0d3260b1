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

/* GEOS unions polygons two at a time, and drops the lines that a collapse leaves. If that happens in its last
 * step, the result is a multipolygon whatever it holds. From this many on, no polygon meets that step. */
enum { MANY_POLYGONS = 4 };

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

/* As union_add. After a flaw, the geometry may be added again: a union does not mind a polygon twice. */
Flaw workspace_cancel(Workspace *workspace, Canceller *canceller, const Geometry *geometry);

struct varlena *workspace_dissolve(Workspace *workspace, Canceller *canceller, int32 srid);

/* The union of a list of accepted Geometry, of one SRID. If their flaws call for it, PostGIS gets the values
 * that they came in. `is_many` says that they stand for at least MANY_POLYGONS. */
struct varlena *workspace_union(Workspace *workspace, UnionForm form, List *geometries, List *values,
                                bool is_many);

/* Whether PostGIS's result for collapsed polygons is of use. GEOS may fail on them, or lose their neighbours.
 */
bool union_keeps_area(const struct varlena *result, const struct varlena *area);

/* These raise a failure of the geometry code, and a failed allocation. */
__attribute__((noreturn)) void union_raise(const Error *error);
void *union_require(void *allocated);

/* Makes room for this many bytes after the length word. */
struct varlena *union_new_value(size_t size);

static inline bool open_value(Geometry *geometry, const struct varlena *value) {
    return geometry_open(geometry, VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));
}

/* For a value that has been opened before, or is a union's result. */
static inline Geometry reopen_value(const struct varlena *value) {
    Geometry geometry;
    if (!open_value(&geometry, value))
        elog(ERROR, "a geometry of the union is malformed");
    return geometry;
}

/* Counts no further than MANY_POLYGONS. */
static inline int count_polygons(const Geometry *geometry) {
    int count = 0;
    Part part;
    for (Parts parts = geometry_parts(geometry); count < MANY_POLYGONS && parts_next(&parts, &part);)
        count += part.rings > 0;
    return count;
}

#endif
