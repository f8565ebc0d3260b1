/* Plans the bitmap scan of narrow.c. */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_am.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"

#include "postgres/join/cost.h"

static CatalogFunction build_boxes = {EXTENSION_SELION, "selion_build_boxes"};

/* The index's && if it holds the key's boxes, and else InvalidOid. */
static Oid overlap_operator(IndexOptInfo *index, Node *key) {
    if (index->relam != GIST_AM_OID || !index->amhasgetbitmap || index->indpred ||
        !match_index_to_operand(key, 0, index) ||
        get_typlen(get_atttype(index->indexoid, 1)) != sizeof(FloatBox))
        return InvalidOid;
    Oid type = index->opcintype[0];
    Oid overlaps = get_opfamily_member(index->opfamily[0], type, type, RTOverlapStrategyNumber);
    const Predicate *predicate = OidIsValid(overlaps) ? predicate_find(get_opcode(overlaps)) : NULL;
    return predicate && predicate->kind == PREDICATE_BOXES ? overlaps : InvalidOid;
}

static Path *create_scan(PlannerInfo *root, IndexOptInfo *index, Node *key, int workers) {
    Oid overlaps = overlap_operator(index, key);
    ScalarArrayOpExpr *test = makeNode(ScalarArrayOpExpr);
    test->opno = overlaps;
    test->opfuncid = get_opcode(overlaps);
    test->useOr = true;
    test->location = -1;
    test->args =
        list_make2(key, makeFuncExpr(catalog_function(&build_boxes), catalog_type(TYPE_GEOMETRY_ARRAY), NIL,
                                     InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
    IndexClause *clause = makeNode(IndexClause);
    clause->rinfo = make_simple_restrictinfo(root, (Expr *)test);
    clause->rinfo->norm_selec = 0.001; /* unused, and PostGIS would call the function to estimate it */
    clause->indexquals = list_make1(clause->rinfo);
    IndexPath *lookups = create_index_path(root, index, list_make1(clause), NIL, NIL, NIL,
                                           ForwardScanDirection, false, NULL, 1, false);
    return &create_bitmap_heap_path(root, index->rel, &lookups->path, NULL, 1, workers)->path;
}

IndexOptInfo *narrowing_index(const Request *request, int probe_input) {
    RelOptInfo *table = request->inputs[probe_input];
    bool keeps_unmatched = probe_input == LEFT && (request->type == JOIN_LEFT || request->type == JOIN_ANTI);
    if (keeps_unmatched || !enable_bitmapscan || table->reloptkind != RELOPT_BASEREL ||
        request->distance_input == probe_input || request->inputs[!probe_input]->rows > table->tuples)
        return NULL;
    ListCell *cell;
    foreach (cell, table->indexlist)
        if (OidIsValid(overlap_operator(lfirst(cell), request->keys[probe_input])))
            return catalog_may_execute(catalog_function(&build_boxes)) ? lfirst(cell) : NULL;
    return NULL;
}

Path *narrow_scan(const Request *request, int probe_input, int workers) {
    Path *scan = create_scan(request->root, narrowing_index(request, probe_input), request->keys[probe_input],
                             workers);
    cost_narrow_scan(request, probe_input, scan);
    return scan;
}
