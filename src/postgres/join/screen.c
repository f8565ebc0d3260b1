#include "postgres.h"

#include "catalog/pg_am.h"
#include "executor/executor.h"

#include "postgres/catalog.h"
#include "postgres/join/gist.h"
#include "postgres/join/screen.h"
#include "postgres/operand.h"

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

/* A plain index scan has no descriptor before its first row. */
void screen_scan(Screen *screen, PlanState *input, MemoryContext scratch) {
    IndexScanDesc scan = NULL;
    for (PlanState *node = input; node; node = outerPlanState(node)) {
        if (node->chgParam)
            ExecReScan(node);
        if (IsA(node, IndexScanState) && ((IndexScanState *)node)->iss_RuntimeKeysReady)
            scan = ((IndexScanState *)node)->iss_ScanDesc;
        if (IsA(node, BitmapIndexScanState) && ((BitmapIndexScanState *)node)->biss_RuntimeKeysReady)
            scan = ((BitmapIndexScanState *)node)->biss_ScanDesc;
    }
    if (!scan || !needs_boxes_to_meet(scan) || scan->keyData->sk_func.fn_addr == screen_entry)
        return;
    Operand query = {0};
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    operand_open_box(&query, scan->keyData->sk_argument);
    if (operand_box(&query, &screen->box) == BOX_EXACT) {
        screen->stock_test = scan->keyData->sk_func.fn_addr;
        screen->query = scan->keyData->sk_argument;
        replace_entry_test(scan, screen_entry, screen);
    }
    MemoryContextSwitchTo(caller);
}
