#include "postgres.h"

#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "postgres/catalog.h"
#include "postgres/join/sample.h"
#include "postgres/operand.h"

enum { SAMPLE_PAGES = 32, REMEMBERED_MILLISECONDS = 60000 };

bool may_sample(void) {
    /* A serializable transaction would take a lock on all that the sample reads. */
    return ActiveSnapshotSet() && !IsolationIsSerializable();
}

bool is_recent(TimestampTz sampled_at) {
    return !TimestampDifferenceExceeds(sampled_at, GetCurrentStatementStartTimestamp(),
                                       REMEMBERED_MILLISECONDS);
}

static bool box_in_degrees(const Operand *operand, FloatBox *box) {
    Geometry geography;
    operand_read(operand, &geography);
    *box = box_round_outward(geometry_box(&geography));
    return !geometry_is_empty(&geography);
}

static bool find_box(Datum value, bool is_geography, FloatBox *box) {
    Operand operand = {0};
    (is_geography ? operand_open : operand_open_box)(&operand, value);
    bool has_box = is_geography ? box_in_degrees(&operand, box) : operand_box(&operand, box) != BOX_NONE;
    if (PointerGetDatum(operand.value) != value)
        pfree((void *)operand.value);
    return has_box;
}

static void add_row(Sample *sample, TupleTableSlot *row, int column) {
    bool is_null;
    Datum value = slot_getattr(row, column, &is_null);
    bool is_geography =
        TupleDescAttr(row->tts_tupleDescriptor, column - 1)->atttypid == catalog_type(TYPE_GEOGRAPHY);
    FloatBox box;
    rtree_set(sample->boxes, sample->count++, !is_null && find_box(value, is_geography, &box) ? box : NO_BOX);
}

void take_sample(const Column *column, uint32 seed, Sample *sample) {
    Relation table = relation_open(column->table, NoLock);
    TupleTableSlot *row = table_slot_create(table, NULL);
    uint32 pages = Min(column->pages, SAMPLE_PAGES);
    sample->count = 0;
    for (uint32 i = 0; i < pages; i++) {
        BlockNumber page =
            (uint64)i * column->pages / pages + murmurhash32(2 * i + seed + 1) % (column->pages / pages);
        ItemPointerData first, last;
        ItemPointerSet(&first, page, FirstOffsetNumber);
        ItemPointerSet(&last, page, MaxOffsetNumber);
        TableScanDesc scan = table_beginscan_tidrange(table, GetActiveSnapshot(), &first, &last);
        uint32 wanted = (i + 1) * SAMPLE_ROWS / pages;
        while (sample->count < wanted && table_scan_getnextslot_tidrange(scan, ForwardScanDirection, row))
            add_row(sample, row, column->column);
        ExecClearTuple(row);
        table_endscan(scan);
    }
    for (uint32 unused = sample->count; unused < SAMPLE_ROWS; unused++)
        rtree_set(sample->boxes, unused, NO_BOX);
    ExecDropSingleTupleTableSlot(row);
    relation_close(table, NoLock);
}
