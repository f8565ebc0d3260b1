#include "postgres.h"

#include "access/parallel.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "utils/memutils.h"

#include "base/machine.h"
#include "postgres/union/state.h"

enum {
    WAITING_LIMIT = 64 * 1024,
    UNCOUNTED_WORK_MEMS = 32,
};

typedef struct Edgework {
    Canceller *canceller;
    size_t counted; /* the canceller's memory when it was last looked at */
    MemoryContextCallback release;
} Edgework;

/* Of all cancellers in this process. */
static size_t edgework_bytes;

/* Threads call this, so it only reads. */
static bool is_interrupted(void) {
    return (QueryCancelPending || ProcDiePending) && INTERRUPTS_CAN_BE_PROCESSED();
}

static __attribute__((noreturn)) void union_raise(const Error *error) {
    CHECK_FOR_INTERRUPTS();
    int code = error->code == ENOMEM      ? ERRCODE_OUT_OF_MEMORY
               : error->code == ECANCELED ? ERRCODE_QUERY_CANCELED
                                          : ERRCODE_INTERNAL_ERROR;
    ereport(ERROR, (errcode(code), errmsg("ST_Union: %s", error->message),
                    errhint("SET selion.enabled = off leaves the union to PostGIS.")));
}

/* The backend sleeps while they run, so there are as many at work as under a Gather. */
static int thread_count(void) {
    static int cores;
    if (IsParallelWorker() || max_parallel_workers_per_gather == 0)
        return 1;
    cores = cores ? cores : machine_cores();
    return Min(cores, Min(max_parallel_workers_per_gather, max_parallel_workers) + 1);
}

static void *require(void *allocated) {
    if (!allocated)
        ereport(ERROR, (errcode(ERRCODE_OUT_OF_MEMORY), errmsg("ST_Union: out of memory")));
    return allocated;
}

static void release_workspace(void *argument) {
    union_tools_free(((Workspace *)argument)->tools);
}

Workspace *workspace_of(FunctionCallInfo fcinfo) {
    FmgrInfo *site = fcinfo->flinfo;
    if (unlikely(!site->fn_extra)) {
        Workspace *workspace = MemoryContextAllocZero(site->fn_mcxt, sizeof *workspace);
        workspace->tools = require(union_tools_create(thread_count(), is_interrupted));
        workspace->stock.context = site->fn_mcxt;
        workspace->release = (MemoryContextCallback){release_workspace, workspace};
        MemoryContextRegisterResetCallback(site->fn_mcxt, &workspace->release);
        site->fn_extra = workspace;
    }
    return site->fn_extra;
}

UnionState *state_create(MemoryContext context, bool is_pairwise) {
    UnionState *state = MemoryContextAlloc(context, sizeof *state);
    *state = (UnionState){.context = context, .is_pairwise = is_pairwise};
    return state;
}

Canceller *state_canceller(const UnionState *state) {
    return state->edgework ? state->edgework->canceller : NULL;
}

static void release_edgework(void *argument) {
    Edgework *edgework = argument;
    edgework_bytes -= edgework->counted;
    canceller_free(edgework->canceller);
}

/* A hash aggregate spills by the size of its memory context, which knows nothing of malloc. Some hundred
 * groups are better kept than spilled. Beyond that, growth is made known by a block that is never touched. */
static void count_memory(UnionState *state) {
    Edgework *edgework = state->edgework;
    size_t size = canceller_memory(edgework->canceller),
           allowance = (size_t)work_mem * 1024 * UNCOUNTED_WORK_MEMS;
    if (size <= edgework->counted + WAITING_LIMIT)
        return;
    size_t growth = size - edgework->counted;
    if (edgework_bytes - edgework->counted > allowance)
        (void)MemoryContextAllocHuge(state->context, growth);
    edgework_bytes += growth;
    edgework->counted = size;
}

static void append_row(UnionState *state, Row *row) {
    row->next = NULL;
    *(state->first ? &state->last->next : &state->first) = row;
    state->last = row;
}

/* The copy has a full length word, as PostGIS expects. */
static void keep_row(UnionState *state, RowKind kind, const struct varlena *value) {
    size_t size = VARSIZE_ANY_EXHDR(value);
    Row *row = MemoryContextAllocHuge(state->context, offsetof(Row, value) + VARHDRSZ + size);
    row->kind = kind;
    SET_VARSIZE(&row->value, VARHDRSZ + size);
    memcpy(VARDATA(&row->value), VARDATA_ANY(value), size);
    append_row(state, row);
}

/* Returns false if PostGIS has to see the geometry too. A union does not mind having a polygon twice. */
static bool cancel(Workspace *workspace, Canceller *canceller, const Geometry *geometry) {
    Error error;
    bool complete;
    if (!union_add(workspace->tools, canceller, geometry, &complete, &error))
        union_raise(&error);
    return complete;
}

static bool cancel_row(Workspace *workspace, Canceller *canceller, const Row *row) {
    Geometry geometry;
    return open_value(&geometry, &row->value) && cancel(workspace, canceller, &geometry);
}

static void start_cancelling(UnionState *state, Workspace *workspace) {
    Edgework *edgework = state->edgework = MemoryContextAllocZero(state->context, sizeof *edgework);
    edgework->canceller = require(canceller_create());
    edgework->release = (MemoryContextCallback){release_edgework, edgework};
    MemoryContextRegisterResetCallback(state->context, &edgework->release);
    Row *rows = state->first;
    state->first = NULL;
    state->waiting_bytes = 0;
    for (Row *row = rows, *next; row; row = next) {
        next = row->next;
        if (row->kind == ROW_POLYGONS && cancel_row(workspace, edgework->canceller, row)) {
            pfree(row);
            continue;
        }
        row->kind = row->kind == ROW_EMPTY ? ROW_EMPTY : ROW_OTHER;
        append_row(state, row);
    }
}

/* ST_MemUnion keeps one geometry, not a list. */
static void fold_rows(UnionState *state, Workspace *workspace, const struct varlena *value) {
    Row *row = state->first;
    struct varlena *folded = stock_union_pair(&workspace->stock, &row->value, value);
    state->first = NULL;
    if (folded)
        keep_row(state, ROW_OTHER, folded);
    pfree(row);
}

static RowKind classify(UnionState *state, const struct varlena *value, Geometry *geometry) {
    if (!open_value(geometry, value))
        return ROW_OTHER;
    if (geometry_is_empty(geometry))
        return ROW_EMPTY;
    if (!state->has_srid) {
        state->srid = geometry->srid;
        state->has_srid = true;
    }
    return geometry->srid == state->srid && union_accepts(geometry) ? ROW_POLYGONS : ROW_OTHER;
}

void state_add(UnionState *state, Workspace *workspace, const struct varlena *value) {
    Geometry geometry;
    RowKind kind = classify(state, value, &geometry);
    if (kind == ROW_POLYGONS && !state->edgework) {
        if (state->waiting_bytes + VARSIZE_ANY(value) <= WAITING_LIMIT || !state->first) {
            state->waiting_bytes += VARSIZE_ANY(value);
            keep_row(state, kind, value);
            return;
        }
        start_cancelling(state, workspace);
    }
    if (kind == ROW_POLYGONS) {
        bool complete = cancel(workspace, state->edgework->canceller, &geometry);
        count_memory(state);
        if (complete)
            return;
        kind = ROW_OTHER;
    }
    if (state->is_pairwise && state->first && state->first == state->last && state->first->kind == ROW_OTHER)
        fold_rows(state, workspace, value);
    else
        keep_row(state, kind, value);
}

static struct varlena *empty_polygon(int32 srid) {
    size_t header_size = VARHDRSZ + geometry_header_size(false);
    struct varlena *value = palloc(header_size + 2 * sizeof(uint32));
    SET_VARSIZE(value, header_size + 2 * sizeof(uint32));
    geometry_write_header((uint8 *)VARDATA(value), srid, NULL);
    memcpy((char *)value + header_size, (uint32[]){GEOMETRY_POLYGON, 0}, 2 * sizeof(uint32));
    return value;
}

void state_add_edges(UnionState *state, Workspace *workspace, int32 srid, Stream stream) {
    if (!state->has_srid) {
        state->srid = srid;
        state->has_srid = true;
    }
    if (srid != state->srid) /* PostGIS decides whether that is an error */
        keep_row(state, ROW_EMPTY, empty_polygon(srid));
    if (!state->edgework)
        start_cancelling(state, workspace);
    Error error;
    if (!canceller_read(state->edgework->canceller, stream, &error))
        union_raise(&error);
    count_memory(state);
}

static struct varlena *dissolve(Workspace *workspace, Canceller *canceller, int32 srid) {
    Error error;
    size_t size;
    if (!union_finish(workspace->tools, canceller, &size, &error))
        union_raise(&error);
    size += VARHDRSZ;
    if (!AllocSizeIsValid(size))
        ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                        errmsg("ST_Union: the result has %zu bytes, and a geometry can have 1 GB", size)));
    struct varlena *result = palloc(size);
    SET_VARSIZE(result, size);
    union_write(workspace->tools, srid, (uint8 *)VARDATA(result));
    return result;
}

static int compare_rows(const ListCell *left, const ListCell *right) {
    const Row *a = lfirst(left), *b = lfirst(right);
    return memcmp(&a->value, &b->value, Min(VARSIZE(&a->value), VARSIZE(&b->value)));
}

/* Returns NULL if PostGIS has to do it. Sorting makes the result independent of the rows' order. */
static struct varlena *dissolve_rows(const UnionState *state, Workspace *workspace, List *rows) {
    Canceller *canceller =
        require(union_borrow_canceller(workspace->tools, state->waiting_bytes / sizeof(Xy)));
    list_sort(rows, compare_rows);
    ListCell *cell;
    foreach (cell, rows)
        if (!cancel_row(workspace, canceller, lfirst(cell)))
            return NULL;
    return dissolve(workspace, canceller, state->srid);
}

static bool has_closed_rings(Part polygon) {
    for (Vertices ring; part_next_ring(&polygon, &ring);)
        if (ring.count < 4 || !xy_equal(vertex_at(ring, 0), vertex_at(ring, ring.count - 1)))
            return false;
    return true;
}

/* PostGIS returns a lone polygon as it is, valid or not. Returns NULL for anything else. */
static struct varlena *lone_polygon(const Row *row) {
    Geometry geometry;
    Part polygon, second;
    if (!open_value(&geometry, &row->value) || !geometry.has_box || geometry.has_empty_part)
        return NULL;
    Parts parts = geometry_parts(&geometry);
    if (!parts_next(&parts, &polygon) || parts_next(&parts, &second) || !has_closed_rings(polygon))
        return NULL;
    const uint8 *shape = (const uint8 *)(polygon.counts - 2);
    size_t header_size = geometry.shape - (const uint8 *)&row->value,
           size = header_size + (geometry.end - shape);
    struct varlena *result = palloc(size);
    memcpy(mempcpy(result, &row->value, header_size), shape, geometry.end - shape);
    SET_VARSIZE(result, size);
    return result;
}

static bool needs_postgis(const UnionState *state, const Row *row) {
    Geometry geometry;
    return row->kind == ROW_OTHER || (row->kind == ROW_EMPTY && state->is_pairwise &&
                                      open_value(&geometry, &row->value) && geometry.srid != state->srid);
}

static struct varlena *finish_waiting(const UnionState *state, Workspace *workspace) {
    List *polygons = NIL;
    for (Row *row = state->first; row; row = row->next)
        if (row->kind == ROW_POLYGONS)
            polygons = lappend(polygons, row);
    if (list_length(polygons) > 1)
        return dissolve_rows(state, workspace, polygons);
    if (polygons == NIL || state->is_pairwise)
        return NULL;
    struct varlena *lone = lone_polygon(linitial(polygons));
    return lone ? lone : dissolve_rows(state, workspace, polygons);
}

struct varlena *state_finish(UnionState *state, Workspace *workspace) {
    bool has_others = false;
    for (const Row *row = state->first; row && !has_others; row = row->next)
        has_others = needs_postgis(state, row);
    struct varlena *area = state->edgework ? dissolve(workspace, state->edgework->canceller, state->srid)
                           : has_others    ? NULL
                                           : finish_waiting(state, workspace);
    if (area && !has_others)
        return area;
    List *values = area ? list_make1(area) : NIL;
    for (Row *row = state->first; row; row = row->next)
        values = lappend(values, &row->value);
    return state->is_pairwise ? stock_union_pairwise(&workspace->stock, values)
                              : stock_union(&workspace->stock, values);
}
