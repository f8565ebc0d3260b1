/* Measures how often two geometry columns' boxes meet, on a few pages of each table.
 *
 * PostGIS estimates this from coarse histograms, as if any two rows in one cell met. On maps, whose rows
 * cluster in towns, that is too high by a factor of thousands, and ten small rows look like ten large ones.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "parser/parsetree.h"
#include "utils/acl.h"

#include "postgres/join/request.h"

enum { REMEMBERED_JOINS = 16 };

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
bool find_column(PlannerInfo *root, Node *expression, Column *found) {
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

static Meetings measure(const Remembered *join) {
    Sample samples[2];
    /* Tables that are in the same order must not give the same pages. */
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
    if (request->predicate->kind == PREDICATE_SPHERE || !may_sample() ||
        !constant_distance(request, &join.distance) ||
        !find_column(request->root, request->keys[request->first_input], &join.columns[0]) ||
        !find_column(request->root, request->keys[!request->first_input], &join.columns[1]))
        return false;
    size_t key_size = offsetof(Remembered, sampled_at);
    Remembered *known =
        &remembered[hash_bytes((const unsigned char *)&join, (int)key_size) % REMEMBERED_JOINS];
    join.sampled_at = GetCurrentStatementStartTimestamp();
    if (memcmp(known, &join, key_size) != 0 || !is_recent(known->sampled_at)) {
        join.meetings = measure(&join);
        *known = join;
    }
    *meetings = known->meetings;
    return true;
}
