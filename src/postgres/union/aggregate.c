/* The functions of the aggregates selion_union and selion_memunion. */
#include "postgres.h"

#include "postgres/catalog.h"
#include "postgres/module.h"
#include "postgres/prefetch.h"
#include "postgres/union/transfer.h"

static MemoryContext aggregate_context(FunctionCallInfo fcinfo) {
    MemoryContext context;
    if (!AggCheckCallContext(fcinfo, &context))
        elog(ERROR, "a function of Selion's union was called outside an aggregate");
    return context;
}

/* ST_MemUnion returns a group's only row unread, so until a second one comes, that row is all its state. */
typedef struct {
    MemoryContext context; /* NULL, unlike a UnionState's */
    struct varlena value;  /* as it came, perhaps compressed or out of line */
} LoneRow;

static LoneRow *lone_argument(FunctionCallInfo fcinfo) {
    LoneRow *lone = PG_ARGISNULL(0) ? NULL : (LoneRow *)PG_GETARG_POINTER(0);
    return lone && !*(MemoryContext *)lone ? lone : NULL;
}

static LoneRow *keep_lone_row(MemoryContext context, const struct varlena *value) {
    LoneRow *lone = MemoryContextAllocHuge(context, offsetof(LoneRow, value) + VARSIZE_ANY(value));
    lone->context = NULL;
    memcpy(&lone->value, value, VARSIZE_ANY(value));
    return lone;
}

static UnionState *state_of_lone_row(LoneRow *lone, MemoryContext context, Workspace *workspace) {
    UnionState *state = state_create(context, true);
    state_add(state, workspace, pg_detoast_datum_packed(&lone->value));
    return state;
}

static UnionState *state_argument(FunctionCallInfo fcinfo) {
    return PG_ARGISNULL(0) ? NULL : (UnionState *)PG_GETARG_POINTER(0);
}

ALWAYS_INLINE Datum add_row(FunctionCallInfo fcinfo, bool is_pairwise) {
    if (unlikely(!fcinfo->flinfo->fn_extra)) { /* a cached plan may be run by another role */
        catalog_check_execute(stock_function(is_pairwise ? FORM_MEMUNION : FORM_UNION));
        workspace_of(fcinfo);
    }
    Workspace *workspace = fcinfo->flinfo->fn_extra;
    UnionState *state = state_argument(fcinfo);
    if (PG_ARGISNULL(1)) {
        fcinfo->isnull = state == NULL;
        PG_RETURN_POINTER(state);
    }
    if (is_pairwise && !state)
        PG_RETURN_POINTER(keep_lone_row(aggregate_context(fcinfo), PG_GETARG_RAW_VARLENA_P(1)));
    LoneRow *lone = lone_argument(fcinfo);
    if (lone) {
        state = state_of_lone_row(lone, aggregate_context(fcinfo), workspace);
        pfree(lone);
    }
    state = state ? state : state_create(aggregate_context(fcinfo), is_pairwise);
    const struct varlena *value = PG_GETARG_VARLENA_PP(1);
    prefetch_next_page(value);
    state_add(state, workspace, value);
    PG_RETURN_POINTER(state);
}

SQL_FUNCTION(selion_union_add);
Datum selion_union_add(PG_FUNCTION_ARGS) {
    return add_row(fcinfo, false);
}

SQL_FUNCTION(selion_memunion_add);
Datum selion_memunion_add(PG_FUNCTION_ARGS) {
    return add_row(fcinfo, true);
}

SQL_FUNCTION(selion_union_serialize);
Datum selion_union_serialize(PG_FUNCTION_ARGS) {
    const AggState *node = castNode(AggState, fcinfo->context);
    LoneRow *lone = lone_argument(fcinfo);
    UnionState *state =
        lone ? state_of_lone_row(lone, CurrentMemoryContext, workspace_of(fcinfo)) : state_argument(fcinfo);
    PG_RETURN_BYTEA_P(transfer_write(state, node));
}

/* The bytes go straight to the combine function, which reads them into its own state. */
SQL_FUNCTION(selion_union_deserialize);
Datum selion_union_deserialize(PG_FUNCTION_ARGS) {
    PG_RETURN_POINTER(PG_GETARG_BYTEA_PP(0));
}

SQL_FUNCTION(selion_union_combine);
Datum selion_union_combine(PG_FUNCTION_ARGS) {
    UnionState *state = state_argument(fcinfo);
    if (!PG_ARGISNULL(1))
        state = transfer_read(state, aggregate_context(fcinfo), workspace_of(fcinfo),
                              (bytea *)PG_GETARG_POINTER(1));
    fcinfo->isnull = state == NULL;
    PG_RETURN_POINTER(state);
}

SQL_FUNCTION(selion_union_finish);
Datum selion_union_finish(PG_FUNCTION_ARGS) {
    if (lone_argument(fcinfo))
        PG_RETURN_POINTER(&lone_argument(fcinfo)->value);
    UnionState *state = state_argument(fcinfo);
    struct varlena *result = state_finish(state, workspace_of(fcinfo));
    if (result && AggCheckCallContext(fcinfo, NULL) == AGG_CONTEXT_WINDOW)
        state_continue_from(state, workspace_of(fcinfo), result);
    fcinfo->isnull = result == NULL;
    PG_RETURN_POINTER(result);
}
