/* Reads only those rows of a large indexed table that can meet a small build side.
 *
 * The probe input is then a bitmap scan for "geom && ANY (selion_build_boxes())". It takes no longer than
 * stock's index lookups if they find little, and unlike them it stays fast if they find half the table. */
#include "postgres.h"

#include "access/stratnum.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "postgres/join/request.h"
#include "postgres/join/state.h"
#include "postgres/module.h"

/* Past this many build rows, which the planner did not expect, whole buckets' boxes stand in for them. */
enum { MAX_BOXES = 200000 };

static CatalogFunction build_boxes = {EXTENSION_SELION, "selion_build_boxes"};

/* The index's && if it is on the key, and else InvalidOid. */
static Oid overlap_operator(IndexOptInfo *index, Node *key) {
    if (index->indpred || !index->amhasgetbitmap || !match_index_to_operand(key, 0, index))
        return InvalidOid;
    Oid type = index->opcintype[0];
    Oid overlaps = get_opfamily_member(index->opfamily[0], type, type, RTOverlapStrategyNumber);
    const Predicate *predicate = OidIsValid(overlaps) ? predicate_find(get_opcode(overlaps)) : NULL;
    return predicate && predicate->kind == PREDICATE_BOXES ? overlaps : InvalidOid;
}

static Path *create_scan(PlannerInfo *root, IndexOptInfo *index, Node *key, Oid overlaps, int workers) {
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

Path *narrow_scan(const Request *request, int probe_input, int workers) {
    RelOptInfo *table = request->inputs[probe_input];
    /* Stock's semi and anti joins stop at the first row that they find, where a bitmap has them all. */
    bool may_skip_rows = request->type == JOIN_INNER || (request->type == JOIN_LEFT && probe_input == RIGHT);
    if (!may_skip_rows || !enable_bitmapscan || table->reloptkind != RELOPT_BASEREL ||
        request->distance_input == probe_input ||
        request->inputs[!probe_input]->rows > Min(MAX_BOXES, table->tuples))
        return NULL;
    ListCell *cell;
    foreach (cell, table->indexlist) {
        Oid overlaps = overlap_operator(lfirst(cell), request->keys[probe_input]);
        if (OidIsValid(overlaps) && catalog_may_execute(catalog_function(&build_boxes))) {
            Path *scan =
                create_scan(request->root, lfirst(cell), request->keys[probe_input], overlaps, workers);
            cost_narrow_scan(request, probe_input, scan);
            return scan;
        }
    }
    return NULL;
}

/* The box's diagonal, as a serialized line. */
static Datum box_geometry(FloatBox box) {
    struct {
        uint32 length, srid_and_flags, type, count;
        double ordinates[4];
    } *line = palloc0(sizeof *line);
    SET_VARSIZE(line, sizeof *line);
    line->type = GEOMETRY_LINE;
    line->count = 2;
    float ordinates[] = {box.min_x, box.min_y, box.max_x, box.max_y};
    for (size_t i = 0; i < lengthof(ordinates); i++)
        line->ordinates[i] = Max(-FLT_MAX, Min(ordinates[i], FLT_MAX));
    return PointerGetDatum(line);
}

static ArrayType *list_boxes(JoinIndex *index) {
    SharedIndex *shared = index->shared;
    bool by_rows = !shared->is_in_file && shared->total.rows <= MAX_BOXES;
    Datum *boxes = palloc((by_rows ? shared->total.rows : shared->bucket_count) * sizeof(Datum));
    int count = 0;
    for (uint32 i = 0; i < shared->bucket_count; i++) {
        BucketView bucket = by_rows ? index_load_bucket(index, i) : (BucketView){.row_count = 1};
        for (uint32 row = 0; row < bucket.row_count; row++) {
            FloatBox box = by_rows ? rtree_get(bucket.tree, row) : index->buckets[i].box;
            if (box.min_x <= box.max_x)
                boxes[count++] = box_geometry(box);
        }
    }
    return construct_array(boxes, count, catalog_type(TYPE_GEOMETRY), -1, false, TYPALIGN_DOUBLE);
}

/* Set while the bitmap scan computes its keys. */
static ArrayType *offered_boxes;

SQL_FUNCTION(selion_build_boxes);
Datum selion_build_boxes(PG_FUNCTION_ARGS) {
    if (!offered_boxes)
        PG_RETURN_NULL();
    PG_RETURN_ARRAYTYPE_P(offered_boxes);
}

void narrow_probe(SpatialJoin *join) {
    MemoryContext caller = MemoryContextSwitchTo(join->feed_context);
    ArrayType *boxes = list_boxes(&join->index);
    MemoryContextSwitchTo(caller);
    PG_TRY();
    {
        offered_boxes = boxes;
        for (PlanState *node = join->inputs[PROBE].plan; node; node = outerPlanState(node))
            ExecReScan(node);
    }
    PG_FINALLY();
    { offered_boxes = NULL; }
    PG_END_TRY();
}
