/* A sequential scan of a map's layer waits for memory at every row, since it reads only the first bytes of
 * each, backwards through the page. This is the same scan, but it asks for all of a page's rows at once. */
#include "postgres.h"

#include "access/tableam.h"
#include "executor/executor.h"

#include "postgres/join/input.h"
#include "postgres/prefetch.h"

enum { UNCACHED_PAGES = 512, LONG_ROW = 144 };

static TupleTableSlot *next_row(ScanState *node) {
    EState *state = node->ps.state;
    if (!node->ss_currentScanDesc)
        node->ss_currentScanDesc = table_beginscan(node->ss_currentRelation, state->es_snapshot, 0, NULL);
    const BufferHeapTupleTableSlot *row = (BufferHeapTupleTableSlot *)node->ss_ScanTupleSlot;
    Buffer last = row->buffer;
    if (!table_scan_getnextslot(node->ss_currentScanDesc, ForwardScanDirection, node->ss_ScanTupleSlot))
        return NULL;
    if (row->buffer != last && BufferIsValid(row->buffer)) {
        prefetch_rows(BufferGetBlock(row->buffer), SIZE_MAX);
        prefetch_next_rows(row->buffer);
    }
    return node->ss_ScanTupleSlot;
}

static bool recheck(ScanState *node, TupleTableSlot *row) {
    (void)node, (void)row;
    return true;
}

static TupleTableSlot *scan(PlanState *node) {
    return ExecScan((ScanState *)node, next_row, recheck);
}

void fetch_ahead_in(PlanState *plan) {
    if (!IsA(plan, SeqScanState) || !TTS_IS_BUFFERTUPLE(((ScanState *)plan)->ss_ScanTupleSlot))
        return;
    const FormData_pg_class *table = ((ScanState *)plan)->ss_currentRelation->rd_rel;
    if (table->reltuples < 0 ||
        (table->relpages >= UNCACHED_PAGES && table->reltuples * LONG_ROW < (double)table->relpages * BLCKSZ))
        ExecSetExecProcNode(plan, scan);
}
