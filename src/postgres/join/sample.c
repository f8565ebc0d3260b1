/* Measures how often two geometry columns' boxes meet, on a few pages of each table.
 *
 * PostGIS estimates this from coarse histograms, as if any two rows in one cell met. On maps, whose rows
 * cluster in towns, that is too high by a factor of thousands, and ten small rows look like ten large ones.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "parser/parsetree.h"
#include "utils/acl.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "postgres/join/request.h"

enum { SAMPLE_PAGES = 32, SAMPLE_ROWS = 256, REMEMBERED_JOINS = 16, REMEMBERED_MILLISECONDS = 60000 };

typedef struct {
    Oid table;
    int32 column;
    BlockNumber pages;
} Column;

typedef struct {
    int count;
    FloatBox boxes[SAMPLE_ROWS];
} Sample;

/* Planning a lookup must stay cheap, so a join's result is reused for a while, unless a table changes size.
 */
typedef struct {
    Column columns[2];
    double distance;
    TimestampTz sampled_at;
    Meetings meetings;
} Remembered;

static Remembered remembered[REMEMBERED_JOINS];

static RelOptInfo *largest_member(PlannerInfo *root, Index parent, Var **column) {
    RelOptInfo *largest = NULL;
    AttrNumber number = (*column)->varattno;
    ListCell *cell;
    foreach (cell, root->append_rel_list) {
        AppendRelInfo *member = lfirst(cell);
        RelOptInfo *relation = root->simple_rel_array[member->child_relid];
        if (member->parent_relid == parent && relation && (!largest || relation->rows > largest->rows)) {
            largest = relation;
            *column = list_nth(member->translated_vars, number - 1);
        }
    }
    return largest;
}

/* EXPLAIN shows what the sample found, so it must hold no row that is hidden from the user. */
static bool may_read_all(const RangeTblEntry *entry) {
    return !entry->securityQuals && !entry->security_barrier &&
           (entry->rtekind != RTE_RELATION ||
            pg_class_aclcheck(entry->relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the subqueries
static bool find_column(PlannerInfo *root, Node *expression, Column *found) {
    Var *column = (Var *)expression;
    if (!column || !IsA(column, Var) || column->varlevelsup > 0 || column->varattno <= 0 ||
        column->varno >= root->simple_rel_array_size || !root->simple_rel_array[column->varno])
        return false;
    RelOptInfo *relation = root->simple_rel_array[column->varno];
    RangeTblEntry *entry = planner_rt_fetch(column->varno, root);
    if (!may_read_all(entry))
        return false;
    if (entry->inh)
        return largest_member(root, column->varno, &column) && find_column(root, (Node *)column, found);
    if (entry->rtekind == RTE_SUBQUERY && relation->subroot) {
        TargetEntry *output = get_tle_by_resno(relation->subroot->parse->targetList, column->varattno);
        return output && find_column(relation->subroot, (Node *)output->expr, found);
    }
    *found = (Column){entry->relid, column->varattno, relation->pages};
    return entry->rtekind == RTE_RELATION && (relation->amflags & AMFLAG_HAS_TID_RANGE) &&
           relation->pages > 0;
}

static void add_row(Sample *sample, TupleTableSlot *row, int column) {
    bool is_null;
    Datum value = slot_getattr(row, column, &is_null);
    Operand operand = {0};
    if (!is_null)
        operand_open_box(&operand, value);
    if (is_null || operand_box(&operand, &sample->boxes[sample->count]) == BOX_NONE)
        sample->boxes[sample->count] = NO_BOX;
    sample->count++;
}

/* The seed keeps the two sides of a join from taking the same pages of tables that are in the same order. */
static void take_sample(const Column *column, uint32 seed, Sample *sample) {
    Relation table = relation_open(column->table, NoLock);
    TupleTableSlot *row = table_slot_create(table, NULL);
    uint32 pages = Min(column->pages, SAMPLE_PAGES), stride = column->pages / pages;
    sample->count = 0;
    for (uint32 i = 0; i < pages; i++) {
        BlockNumber page = (uint64)i * column->pages / pages + murmurhash32(2 * i + seed + 1) % stride;
        ItemPointerData first, last;
        ItemPointerSet(&first, page, FirstOffsetNumber);
        ItemPointerSet(&last, page, MaxOffsetNumber);
        TableScanDesc scan = table_beginscan_tidrange(table, GetActiveSnapshot(), &first, &last);
        int wanted = (int)((i + 1) * SAMPLE_ROWS / pages);
        while (sample->count < wanted && table_scan_getnextslot_tidrange(scan, ForwardScanDirection, row))
            add_row(sample, row, column->column);
        ExecClearTuple(row);
        table_endscan(scan);
    }
    ExecDropSingleTupleTableSlot(row);
    relation_close(table, NoLock);
}

static Meetings measure(const Remembered *join) {
    Sample samples[2];
    take_sample(&join->columns[0], 0, &samples[0]);
    take_sample(&join->columns[1], 1, &samples[1]);
    int meetings = 0;
    for (int i = 0; i < samples[0].count; i++) {
        FloatBox box = samples[0].boxes[i];
        Box grown = box_grow((Box){box.min_x, box.min_y, box.max_x, box.max_y}, join->distance);
        for (int j = 0; j < samples[1].count; j++)
            meetings += BOXES_INTERSECT(grown, samples[1].boxes[j]);
    }
    return (Meetings){meetings, samples[0].count * samples[1].count};
}

static bool constant_distance(const Request *request, double *distance) {
    if (!predicate_has_distance(request->predicate))
        return true;
    Const *argument = lthird(call_arguments((Node *)request->condition->clause));
    if (!IsA(argument, Const) || argument->constisnull)
        return false;
    *distance = DatumGetFloat8(argument->constvalue);
    return true;
}

bool sample_meetings(const Request *request, Meetings *meetings) {
    Remembered join = {0};
    /* A serializable transaction would take a lock on all that the sample reads. */
    if (request->predicate->kind == PREDICATE_SPHERE || !ActiveSnapshotSet() || IsolationIsSerializable() ||
        !constant_distance(request, &join.distance) ||
        !find_column(request->root, request->keys[request->first_input], &join.columns[0]) ||
        !find_column(request->root, request->keys[!request->first_input], &join.columns[1]))
        return false;
    size_t key_size = offsetof(Remembered, sampled_at);
    Remembered *known =
        &remembered[hash_bytes((const unsigned char *)&join, (int)key_size) % REMEMBERED_JOINS];
    join.sampled_at = GetCurrentStatementStartTimestamp();
    if (memcmp(known, &join, key_size) != 0 ||
        TimestampDifferenceExceeds(known->sampled_at, join.sampled_at, REMEMBERED_MILLISECONDS)) {
        join.meetings = measure(&join);
        *known = join;
    }
    *meetings = known->meetings;
    return true;
}
