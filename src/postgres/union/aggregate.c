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

static UnionState *state_argument(FunctionCallInfo fcinfo) {
    return PG_ARGISNULL(0) ? NULL : (UnionState *)PG_GETARG_POINTER(0);
}

static Datum add_row(FunctionCallInfo fcinfo, bool is_pairwise) {
    if (unlikely(!fcinfo->flinfo->fn_extra)) /* a cached plan may be run by another role */
        catalog_check_execute(stock_function(is_pairwise ? FORM_MEMUNION : FORM_UNION));
    Workspace *workspace = workspace_of(fcinfo);
    UnionState *state = state_argument(fcinfo);
    state = state ? state : state_create(aggregate_context(fcinfo), is_pairwise);
    if (!PG_ARGISNULL(1)) {
        const struct varlena *value = PG_GETARG_VARLENA_PP(1);
        prefetch_next_page(value);
        state_add(state, workspace, value);
    }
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
    PG_RETURN_BYTEA_P(transfer_write(state_argument(fcinfo), node->ss.ps.state));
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
    UnionState *state = state_argument(fcinfo);
    struct varlena *result = state_finish(state, workspace_of(fcinfo));
    if (result && AggCheckCallContext(fcinfo, NULL) == AGG_CONTEXT_WINDOW)
        state_continue_from(state, workspace_of(fcinfo), result);
    fcinfo->isnull = result == NULL;
    PG_RETURN_POINTER(result);
}
