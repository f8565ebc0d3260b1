#include "postgres.h"

#include "access/parallel.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "utils/memutils.h"

#include "base/machine.h"
#include "geom/measure.h"
#include "postgres/union/workspace.h"

/* Vertices and their bytes. So few cannot fill much memory with their crossings. */
enum { SMALL_WORK = 256, SMALL_BYTES = 16 * 1024 };

/* Threads call this, so it only reads. */
static bool is_interrupted(void) {
    return (QueryCancelPending || ProcDiePending) && INTERRUPTS_CAN_BE_PROCESSED();
}

void union_raise(const Error *error) {
    CHECK_FOR_INTERRUPTS();
    int code = error->code == ENOMEM      ? ERRCODE_OUT_OF_MEMORY
               : error->code == ECANCELED ? ERRCODE_QUERY_CANCELED
                                          : ERRCODE_INTERNAL_ERROR;
    ereport(ERROR, (errcode(code), errmsg("ST_Union: %s", error->message),
                    errhint("SET selion.enabled = off leaves the union to PostGIS.")));
}

int union_cores(void) {
    static int cores;
    return cores = cores ? cores : machine_cores();
}

/* The backend sleeps while they run, so there are as many at work as under a Gather. */
static int thread_count(void) {
    if (IsParallelWorker() || max_parallel_workers_per_gather == 0)
        return 1;
    return Min(union_cores(), Min(max_parallel_workers_per_gather, max_parallel_workers) + 1);
}

void *union_require(void *allocated) {
    if (!allocated)
        ereport(ERROR, (errcode(ERRCODE_OUT_OF_MEMORY), errmsg("ST_Union: out of memory")));
    return allocated;
}

struct varlena *union_new_value(size_t size) {
    size += VARHDRSZ;
    if (!AllocSizeIsValid(size))
        ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                        errmsg("ST_Union: the result has %zu bytes, and a geometry can have 1 GB", size)));
    struct varlena *value = palloc(size);
    prefer_huge_pages(value, size);
    SET_VARSIZE(value, size);
    return value;
}

/* A small query would spend more on its working memory than on its work, so one small set is kept. */
static UnionTools *spare_tools;
static int spare_threads;

static UnionTools *take_tools(int threads) {
    UnionTools *tools = spare_tools;
    if (!tools || spare_threads != threads)
        return union_require(union_tools_create(threads, is_interrupted));
    spare_tools = NULL;
    return tools;
}

static void release_workspace(void *argument) {
    Workspace *workspace = argument;
    if (!workspace->tools)
        return;
    if (workspace->is_large) {
        union_tools_free(workspace->tools);
        return;
    }
    union_tools_free(spare_tools);
    spare_tools = workspace->tools;
    spare_threads = workspace->threads;
}

static UnionTools *tools_of(Workspace *workspace) {
    if (unlikely(!workspace->tools))
        workspace->tools = take_tools(workspace->threads = thread_count());
    return workspace->tools;
}

Workspace *workspace_of(FunctionCallInfo fcinfo) {
    FmgrInfo *site = fcinfo->flinfo;
    if (unlikely(!site->fn_extra)) {
        Workspace *workspace = MemoryContextAllocZero(site->fn_mcxt, sizeof *workspace);
        workspace->stock.context = site->fn_mcxt;
        workspace->release = (MemoryContextCallback){release_workspace, workspace};
        MemoryContextRegisterResetCallback(site->fn_mcxt, &workspace->release);
        site->fn_extra = workspace;
    }
    return site->fn_extra;
}

Flaw workspace_cancel(Workspace *workspace, Canceller *canceller, const Geometry *geometry) {
    Error error;
    Flaw flaw;
    workspace->is_large |= (workspace->work += geometry->vertex_count) > SMALL_WORK;
    if (!union_add(tools_of(workspace), canceller, geometry, &flaw, &error))
        union_raise(&error);
    return flaw;
}

struct varlena *workspace_dissolve(Workspace *workspace, Canceller *canceller, int32 srid) {
    Error error;
    size_t size;
    workspace->is_large |= canceller_memory(canceller) > SMALL_BYTES;
    if (!union_finish(tools_of(workspace), canceller, &size, &error))
        union_raise(&error);
    struct varlena *result = union_new_value(size);
    union_write(tools_of(workspace), srid, (uint8 *)VARDATA(result));
    return result;
}

/* Returns NULL if a polygon is out of range. */
static struct varlena *dissolve_list(Workspace *workspace, List *geometries, bool *has_collapse) {
    size_t bytes = 0;
    for (int i = 0; i < list_length(geometries) && bytes < WAITING_LIMIT; i++)
        bytes += ((Geometry *)list_nth(geometries, i))->end - ((Geometry *)list_nth(geometries, i))->shape;
    Canceller *canceller =
        union_require(union_borrow_canceller(tools_of(workspace), Min(bytes, WAITING_LIMIT) / sizeof(Xy)));
    ListCell *cell;
    foreach (cell, geometries) {
        Flaw flaw = workspace_cancel(workspace, canceller, lfirst(cell));
        if (flaw == FLAW_RANGE)
            return NULL;
        *has_collapse |= flaw != FLAW_NONE;
    }
    return workspace_dissolve(workspace, canceller, ((Geometry *)linitial(geometries))->srid);
}

static bool are_many(List *geometries) {
    int count = 0;
    for (int i = 0; i < list_length(geometries) && count < MANY_POLYGONS; i++)
        count += count_polygons(list_nth(geometries, i));
    return count >= MANY_POLYGONS;
}

struct varlena *workspace_union(Workspace *workspace, UnionForm form, List *geometries, List *values,
                                bool is_many) {
    bool has_collapse = false;
    struct varlena *area = dissolve_list(workspace, geometries, &has_collapse);
    if (!area)
        return stock_union(&workspace->stock, form, values);
    if (!has_collapse || (form != FORM_MEMUNION && (is_many || are_many(geometries))))
        return area;
    struct varlena *result = stock_try_union(&workspace->stock, form, values);
    return union_keeps_area(result, area) ? result : area;
}

bool union_keeps_area(const struct varlena *result, const struct varlena *area) {
    if (!result)
        return false;
    const Geometry theirs = reopen_value(result), ours = reopen_value(area);
    return measure_area(&theirs) >= measure_area(&ours) * (1 - 1e-9);
}
