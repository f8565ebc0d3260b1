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

enum { REMEMBERED_JOINS = 16, METRES_PER_DEGREE = 111000 };

/* Planning a lookup must stay cheap, so a join's result is reused for a while, unless a table changes size.
 */
typedef struct {
    Column columns[2];
    double distance;
    int64 is_sphere; /* the distance is in degrees of latitude */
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

/* A cast to geography keeps the coordinates. */
static Node *without_cast(Node *key) {
    static CatalogFunction cast = {EXTENSION_POSTGIS, "geography", {TYPE_GEOMETRY}};
    bool is_cast = key && IsA(key, FuncExpr) && call_function(key) == catalog_function(&cast);
    return is_cast ? linitial(call_arguments(key)) : key;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the subqueries
bool find_column(PlannerInfo *root, Node *expression, Column *found) {
    Var *column = (Var *)without_cast(expression);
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
    *found = (Column){entry->relid, column->varattno, relation->pages, is_guess(relation)};
    return entry->rtekind == RTE_RELATION && (relation->amflags & AMFLAG_HAS_TID_RANGE) &&
           relation->pages > 0;
}

static Meetings measure(const Remembered *join) {
    Sample samples[2];
    /* Tables that are in the same order must not give the same pages. */
    take_sample(&join->columns[0], 0, &samples[0]);
    take_sample(&join->columns[1], 1, &samples[1]);
    int meetings = 0;
    for (uint32 i = 0; i < samples[0].count; i++) {
        FloatBox box = rtree_get(samples[0].boxes, i);
        Box grown = box_grow((Box){box.min_x, box.min_y, box.max_x, box.max_y}, join->distance);
        if (join->is_sphere) {
            double further = join->distance / Max(cos(box.min_y * (M_PI / 180)), 0.01) - join->distance;
            grown.min_x -= further;
            grown.max_x += further;
        }
        for (int j = 0; j < SAMPLE_NODES; j++)
            meetings += __builtin_popcount(rtree_lanes(&samples[1].boxes[j], box_round(grown)));
    }
    /* The rows that the planner expects but a table lacks meet nothing. */
    int all = 1;
    for (int i = 0; i < 2; i++)
        all *= join->columns[i].is_guess ? SAMPLE_ROWS : (int)samples[i].count;
    return (Meetings){meetings, all};
}

static bool constant_distance(const Request *request, double *distance) {
    if (!predicate_has_distance(request->predicate))
        return true;
    Const *argument = lthird(call_arguments(request->call));
    if (!IsA(argument, Const) || argument->constisnull)
        return false;
    *distance = DatumGetFloat8(argument->constvalue) /
                (request->predicate->kind == PREDICATE_SPHERE ? METRES_PER_DEGREE : 1);
    return true;
}

bool sample_meetings(const Request *request, Meetings *meetings) {
    Remembered join = {.is_sphere = request->predicate->kind == PREDICATE_SPHERE};
    if (!may_sample() || !constant_distance(request, &join.distance))
        return false;
    for (int i = 0; i < 2; i++)
        if (!find_column(request->root, request->keys[request->first_input ^ i], &join.columns[i]))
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
