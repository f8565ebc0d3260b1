/* Reads only those rows of a large indexed table that can meet the build side.
 *
 * The probe input is then a bitmap scan for "geom && ANY (selion_build_boxes())". The function gives one box
 * around the whole build side, but the scan's test of an entry is replaced by a search of the join's index.
 * So the scan walks the two trees together, and visits no page twice, however many build rows there are.
 *
 * No estimate knows whether a few hundred polygons are gardens or cover the map. Once they are indexed, a
 * sample of the table tells, and if they meet much of it the join reads all of it instead. */
#include "postgres.h"

#include "access/gist.h"
#include "access/relscan.h"
#include "access/skey.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "storage/bufmgr.h"
#include "utils/array.h"
#include "utils/rel.h"

#include "postgres/join/narrow.h"
#include "postgres/join/sample.h"
#include "postgres/join/state.h"
#include "postgres/module.h"

/* Set while the bitmap scan computes its keys. */
static ArrayType *offered_boxes;

SQL_FUNCTION(selion_build_boxes);
Datum selion_build_boxes(PG_FUNCTION_ARGS) {
    if (!offered_boxes)
        PG_RETURN_NULL();
    PG_RETURN_ARRAYTYPE_P(offered_boxes);
}

/* The box's diagonal, as a serialized line in an array. */
static ArrayType *box_array(FloatBox box) {
    struct {
        uint32 length, srid_and_flags, type, count;
        double ordinates[4];
    } line = {.type = GEOMETRY_LINE, .count = 2};
    SET_VARSIZE(&line, sizeof line);
    float ordinates[] = {box.min_x, box.min_y, box.max_x, box.max_y};
    for (size_t i = 0; i < lengthof(ordinates); i++)
        line.ordinates[i] = Max(-FLT_MAX, Min(ordinates[i], FLT_MAX));
    Datum element = PointerGetDatum(&line);
    return construct_array(&element, 1, catalog_type(TYPE_GEOMETRY), -1, false, TYPALIGN_DOUBLE);
}

/* Has the arguments of GiST's "consistent" function, with the join's index for a query. */
static Datum entry_meets_index(PG_FUNCTION_ARGS) {
    const GISTENTRY *entry = (const GISTENTRY *)PG_GETARG_POINTER(0);
    const float *box = (const float *)DatumGetPointer(entry->key); /* PostGIS's box2df: x first, then y */
    *(bool *)PG_GETARG_POINTER(4) = false;
    PG_RETURN_BOOL(
        box && index_meets((JoinIndex *)PG_GETARG_POINTER(1), (FloatBox){box[0], box[2], box[1], box[3]}));
}

static void start_bitmap_scan(SpatialJoin *join) {
    MemoryContext caller = MemoryContextSwitchTo(join->feed_context);
    ArrayType *boxes = box_array(join->index.box);
    MemoryContextSwitchTo(caller);
    PlanState *lookup = join->inputs[PROBE].plan;
    while (outerPlanState(lookup))
        lookup = outerPlanState(lookup);
    PG_TRY();
    {
        offered_boxes = boxes;
        for (PlanState *node = join->inputs[PROBE].plan; node; node = outerPlanState(node))
            ExecReScan(node);
    }
    PG_FINALLY();
    { offered_boxes = NULL; }
    PG_END_TRY();
    ScanKey key = castNode(BitmapIndexScanState, lookup)->biss_ScanDesc->keyData;
    key->sk_func.fn_addr = entry_meets_index;
    key->sk_argument = PointerGetDatum(&join->index);
}

/* Taking a sample anew would double the time of a small join. */
static const Sample *recent_sample(const Column *column) {
    enum { REMEMBERED_COLUMNS = 7 };
    static struct Remembered {
        TimestampTz sampled_at;
        Column column;
        Sample sample;
    } remembered[REMEMBERED_COLUMNS];
    struct Remembered *known = &remembered[column->table % REMEMBERED_COLUMNS];
    if (memcmp(&known->column, column, sizeof *column) != 0 || !is_recent(known->sampled_at)) {
        known->column.table = InvalidOid;
        take_sample(column, 0, &known->sample);
        known->column = *column;
        known->sampled_at = GetCurrentStatementStartTimestamp();
    }
    return &known->sample;
}

static ProbeChoice choose_by_sample(SpatialJoin *join) {
    if (list_length(join->node.custom_ps) <= WHOLE_PROBE || !may_sample())
        return CHOICE_NARROW;
    JoinIndex *index = &join->index;
    Relation table = RelationIdGetRelation((Oid)join->settings[SETTING_PROBE_TABLE]);
    Column key = {RelationGetRelid(table), join->settings[SETTING_PROBE_COLUMN],
                  RelationGetNumberOfBlocks(table)};
    double table_rows = table->rd_rel->reltuples;
    RelationClose(table);
    const Sample *sample = recent_sample(&key);
    double near = 0, found = 0;
    for (int i = 0; i < sample->count; i++) {
        near += index_meets_bucket(index, sample->boxes[i]) / (double)sample->count;
        found += index_meets(index, sample->boxes[i]) / (double)sample->count;
    }
    double visited = Min(near, visited_share((double)index->shared->total.rows, table_rows));
    double saved = (1 - found) * join->settings[SETTING_WHOLE_TIME] - found * BITMAP_FETCH;
    return bitmap_time(visited, found) < saved / index->shared->participants ? CHOICE_NARROW : CHOICE_WHOLE;
}

void narrow_probe(SpatialJoin *join) {
    /* All participants must read the same input, so the first choice holds. */
    pg_atomic_uint32 *choice = &join->index.shared->probe_choice;
    uint32 open = CHOICE_OPEN;
    if (pg_atomic_read_u32(choice) == open)
        pg_atomic_compare_exchange_u32(choice, &open, choose_by_sample(join));
    bool is_narrow = pg_atomic_read_u32(choice) == CHOICE_NARROW;
    join->inputs[PROBE].plan = list_nth(join->node.custom_ps, is_narrow ? PROBE : WHOLE_PROBE);
    if (is_narrow)
        start_bitmap_scan(join);
}
