#include "postgres.h"

#include "catalog/pg_am.h"
#include "executor/executor.h"
#include "executor/instrument.h"

#include "postgres/join/gist.h"
#include "postgres/join/lookup.h"
#include "postgres/join/state.h"

/* PostGIS finds its query's box anew for each entry of an index. This gives it only the entries near that
 * box. */
typedef struct {
    FloatBox box;
    PGFunction stock_test;
    Datum query;
} Screen;

typedef struct {
    CustomScanState node;
    int flags;
    PlanState *input;
    bool is_scanning, has_chosen;
    int64 scans, pages;
    Screen screen;
} Lookup;

static Datum screen_entry(PG_FUNCTION_ARGS) {
    FloatBox box = key_box(DatumGetPointer(tested_entry(fcinfo)->key));
    const Screen *screen = (const Screen *)PG_GETARG_POINTER(1);
    if ((box.min_x > screen->box.max_x) | (box.max_x < screen->box.min_x) | (box.min_y > screen->box.max_y) |
        (box.max_y < screen->box.min_y))
        PG_RETURN_BOOL(false);
    fcinfo->args[1].value = screen->query;
    return screen->stock_test(fcinfo);
}

static bool needs_boxes_to_meet(IndexScanDesc scan) {
    Relation index = scan->indexRelation;
    const ScanKeyData *key = scan->keyData;
    return index->rd_rel->relam == GIST_AM_OID && index->rd_opcintype[0] == catalog_type(TYPE_GEOMETRY) &&
           TupleDescAttr(index->rd_att, 0)->attlen == sizeof(FloatBox) && scan->numberOfKeys > 0 &&
           key->sk_attno == 1 && !(key->sk_flags & SK_ISNULL) &&
           (key->sk_strategy == RTOverlapStrategyNumber || key->sk_strategy == RTContainsStrategyNumber ||
            key->sk_strategy == RTContainedByStrategyNumber);
}

/* The scan is about to start. A plain index scan has no descriptor before its first row. */
static void screen_scan(Lookup *lookup) {
    IndexScanDesc scan = NULL;
    for (PlanState *node = lookup->input; node; node = outerPlanState(node)) {
        if (node->chgParam)
            ExecReScan(node);
        if (IsA(node, IndexScanState) && ((IndexScanState *)node)->iss_RuntimeKeysReady)
            scan = ((IndexScanState *)node)->iss_ScanDesc;
        if (IsA(node, BitmapIndexScanState) && ((BitmapIndexScanState *)node)->biss_RuntimeKeysReady)
            scan = ((BitmapIndexScanState *)node)->biss_ScanDesc;
    }
    if (!scan || !needs_boxes_to_meet(scan) || scan->keyData->sk_func.fn_addr == screen_entry)
        return;
    Screen *screen = &lookup->screen;
    Operand query = {0};
    MemoryContext caller = MemoryContextSwitchTo(lookup->node.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
    operand_open_box(&query, scan->keyData->sk_argument);
    if (operand_box(&query, &screen->box) == BOX_EXACT) {
        screen->stock_test = scan->keyData->sk_func.fn_addr;
        screen->query = scan->keyData->sk_argument;
        replace_entry_test(scan, screen_entry, screen);
    }
    MemoryContextSwitchTo(caller);
}

static PlanState *init_input(Lookup *lookup, int number) {
    PlanState *node = &lookup->node.ss.ps;
    MemoryContext caller = MemoryContextSwitchTo(node->state->es_query_cxt);
    PlanState *input =
        ExecInitNode(list_nth(((CustomScan *)node->plan)->custom_plans, number), node->state, lookup->flags);
    lookup->node.custom_ps = lappend(lookup->node.custom_ps, input);
    MemoryContextSwitchTo(caller);
    return input;
}

/* The join is set up only when it is needed, which would otherwise show in a small query. */
static void begin_lookup(CustomScanState *node, EState *estate, int flags) {
    (void)estate;
    Lookup *lookup = (Lookup *)node;
    lookup->flags = flags;
    lookup->input = init_input(lookup, LOOKUP_SCAN);
    if (flags & EXEC_FLAG_EXPLAIN_ONLY)
        init_input(lookup, LOOKUP_JOIN);
}

/* Without an estimate to go by, the index adds at most a fifth to the time if the scans end at once. */
static bool will_index_pay(const Lookup *lookup) {
    List *settings = ((CustomScan *)lookup->node.ss.ps.plan)->custom_private;
    double spent = (double)lookup->pages / list_nth_int(settings, LOOKUP_BUILD_PAGES);
    double scans = (double)lookup->scans;
    return spent > 5 ||
           (spent > 0.25 && spent * (list_nth_int(settings, LOOKUP_EXPECTED_SCANS) - scans) > 3 * scans);
}

static void start_scan(Lookup *lookup) {
    if (!lookup->has_chosen && will_index_pay(lookup)) {
        PlanState *join = init_input(lookup, LOOKUP_JOIN);
        if (join_build_in_memory((SpatialJoin *)join))
            lookup->input = join;
        lookup->has_chosen = true;
    }
    if (lookup->input == linitial(lookup->node.custom_ps))
        screen_scan(lookup);
    lookup->is_scanning = true;
    lookup->scans++;
}

static inline int64 pages_read(void) {
    const BufferUsage *usage = &pgBufferUsage;
    return usage->shared_blks_hit + usage->shared_blks_read + usage->local_blks_hit + usage->local_blks_read;
}

static TupleTableSlot *next_row(CustomScanState *node) {
    Lookup *lookup = (Lookup *)node;
    ResetExprContext(node->ss.ps.ps_ExprContext);
    if (!lookup->is_scanning)
        start_scan(lookup);
    lookup->pages -= pages_read();
    TupleTableSlot *found = ExecProcNode(lookup->input);
    lookup->pages += pages_read();
    if (TupIsNull(found))
        return NULL;
    TupleTableSlot *row = ExecClearTuple(node->ss.ss_ScanTupleSlot);
    int columns = row->tts_tupleDescriptor->natts;
    slot_getsomeattrs(found, columns);
    for (int i = 0; i < columns; i++) {
        row->tts_values[i] = found->tts_values[i];
        row->tts_isnull[i] = found->tts_isnull[i];
    }
    node->ss.ps.ps_ExprContext->ecxt_scantuple = ExecStoreVirtualTuple(row);
    return node->ss.ps.ps_ProjInfo ? ExecProject(node->ss.ps.ps_ProjInfo) : row;
}

static void end_lookup(CustomScanState *node) {
    ListCell *cell;
    foreach (cell, node->custom_ps)
        ExecEndNode(lfirst(cell));
}

static void rescan_lookup(CustomScanState *node) {
    Lookup *lookup = (Lookup *)node;
    lookup->is_scanning = false;
    if (node->ss.ps.chgParam)
        UpdateChangedParamSet(lookup->input, node->ss.ps.chgParam);
    if (!lookup->input->chgParam)
        ExecReScan(lookup->input);
}

static Node *create_lookup_state(CustomScan *plan) {
    (void)plan;
    static const CustomExecMethods methods = {LOOKUP_NAME, begin_lookup, next_row, end_lookup, rescan_lookup};
    Lookup *lookup = (Lookup *)newNode(sizeof(Lookup), T_CustomScanState);
    lookup->node.methods = &methods;
    return (Node *)lookup;
}

const CustomScanMethods lookup_scan_methods = {LOOKUP_NAME, create_lookup_state};
