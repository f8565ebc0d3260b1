/* Large geometries lie in TOAST, so one page can hold a hundred of them, and all of a table's work.
 *
 * Every process reads the whole table, which is cheap, and they see the same rows in the same order since
 * they share a snapshot. A process draws a ticket, skips to the row of that number, and works on it. */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "port/atomics.h"

#include "postgres/scan/rows.h"

#define NODE_NAME "Selion Row Scan"

typedef struct {
    CustomScanState node;
    TableScanDesc scan;
    TupleTableSlot *row;
    pg_atomic_uint64 *tickets; /* NULL when the plan runs without shared memory */
    uint64 rows_read;
    bool is_finished;
} RowScan;

static void begin(CustomScanState *node, EState *estate, int flags) {
    (void)flags;
    ((RowScan *)node)->row = table_slot_create(node->ss.ss_currentRelation, &estate->es_tupleTable);
}

static TupleTableSlot *next_row(ScanState *node) {
    RowScan *state = (RowScan *)node;
    if (!state->scan) /* not synchronized with other scans, so that it starts at the first page */
        state->scan = table_beginscan_strat(node->ss_currentRelation, node->ps.state->es_snapshot, 0, NULL,
                                            true, false);
    TupleTableSlot *result = ExecClearTuple(node->ss_ScanTupleSlot);
    uint64 ticket = state->tickets ? pg_atomic_fetch_add_u64(state->tickets, 1) : state->rows_read;
    if (state->is_finished)
        return result;
    for (; state->rows_read <= ticket; state->rows_read++)
        if (!table_scan_getnextslot(state->scan, ForwardScanDirection, state->row)) {
            state->is_finished = true;
            return result;
        }
    slot_getallattrs(state->row);
    int columns = result->tts_tupleDescriptor->natts;
    memcpy(result->tts_values, state->row->tts_values, columns * sizeof(Datum));
    memcpy(result->tts_isnull, state->row->tts_isnull, columns * sizeof(bool));
    return ExecStoreVirtualTuple(result);
}

static bool recheck(ScanState *node, TupleTableSlot *slot) {
    (void)node, (void)slot;
    return true;
}

static TupleTableSlot *execute(CustomScanState *node) {
    return ExecScan(&node->ss, next_row, recheck);
}

static void end(CustomScanState *node) {
    RowScan *state = (RowScan *)node;
    ExecClearTuple(state->row);
    if (state->scan)
        table_endscan(state->scan);
    state->scan = NULL;
}

static void rescan(CustomScanState *node) {
    end(node);
    ((RowScan *)node)->rows_read = 0;
    ((RowScan *)node)->is_finished = false;
    ExecScanReScan(&node->ss);
}

static Size estimate_shared(CustomScanState *node, ParallelContext *context) {
    (void)node, (void)context;
    return sizeof(pg_atomic_uint64);
}

static void initialize_shared(CustomScanState *node, ParallelContext *context, void *shared) {
    (void)context;
    ((RowScan *)node)->tickets = shared;
    pg_atomic_init_u64(shared, 0);
}

static void attach_shared(CustomScanState *node, shm_toc *contents, void *shared) {
    (void)contents;
    ((RowScan *)node)->tickets = shared;
}

static const CustomExecMethods execution_methods = {
    .CustomName = NODE_NAME,
    .BeginCustomScan = begin,
    .ExecCustomScan = execute,
    .EndCustomScan = end,
    .ReScanCustomScan = rescan,
    .EstimateDSMCustomScan = estimate_shared,
    .InitializeDSMCustomScan = initialize_shared,
    .ReInitializeDSMCustomScan = initialize_shared,
    .InitializeWorkerCustomScan = attach_shared,
};

static Node *create_state(CustomScan *plan) {
    (void)plan;
    RowScan *state = (RowScan *)newNode(sizeof(RowScan), T_CustomScanState);
    state->node.methods = &execution_methods;
    return (Node *)state;
}

static const CustomScanMethods scan_methods = {NODE_NAME, create_state};

static Plan *create_plan(PlannerInfo *root, RelOptInfo *relation, CustomPath *path, List *targets,
                         List *clauses, List *children) {
    (void)root, (void)children;
    CustomScan *plan = makeNode(CustomScan);
    plan->scan.scanrelid = relation->relid;
    plan->scan.plan.targetlist = targets;
    plan->scan.plan.qual = extract_actual_clauses(clauses, false);
    plan->flags = path->flags;
    plan->methods = &scan_methods;
    return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {NODE_NAME, create_plan};

static bool needs_system_columns(const RelOptInfo *relation) {
    Bitmapset *columns = NULL;
    pull_varattnos((Node *)relation->reltarget->exprs, relation->relid, &columns);
    pull_varattnos((Node *)extract_actual_clauses(relation->baserestrictinfo, false), relation->relid,
                   &columns);
    return columns && bms_next_member(columns, -1) + FirstLowInvalidHeapAttributeNumber < 0;
}

Path *row_scan_path(PlannerInfo *root, Path *scan) {
    Relation table = table_open(root->simple_rte_array[scan->parent->relid]->relid, NoLock);
    bool is_heap = table->rd_rel->relam == HEAP_TABLE_AM_OID;
    table_close(table, NoLock);
    if (!is_heap || needs_system_columns(scan->parent))
        return scan;
    CustomPath *path = makeNode(CustomPath);
    path->path = *scan;
    path->path.type = T_CustomPath;
    path->path.pathtype = T_CustomScan;
    path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
    path->methods = &path_methods;
    return &path->path;
}

void row_scan_install(void) {
    RegisterCustomScanMethods(&scan_methods);
}
