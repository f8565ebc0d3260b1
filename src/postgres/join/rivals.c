/* Prices stock's plans for the same join.
 *
 * PostGIS declares its predicates ten to fifty times dearer than they are, so the planner's costs of stock's
 * paths cannot be compared with honest ones: ten index lookups look worse than reading a million rows.
 * And it expects few rows of any lookup, so that ten lookups of a continent look better than they are. Selion
 * therefore prices stock's plans as well, and offers a path only where that is ahead. */
#include "postgres.h"

#include "catalog/pg_am.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"

#include "postgres/join/cost.h"

/* Nanoseconds. */
#define INDEX_LOOKUP 9000.0
#define HASHED_ROW 60.0
#define HASHED_PAIR 200.0
#define STOCK_PAIR 1500.0
#define STOCK_PAIR_VERTEX 30.0
#define STOCK_SPHERE_EDGE_PAIR 200.0
#define STOCK_REJECTED_PAIR 80.0
#define STOCK_BOX_PAIR 200.0
#define STOCK_TRACED_VERTEX 120.0

#define CLEARLY 0.8

/* Lookups take as long as the outer rows are large, which no estimate knows. A tie should go against them. */
#define LOOKUP_RISK 1.05

static double stock_pair(const Request *request) {
    if (request->predicate->kind == PREDICATE_BOXES)
        return STOCK_BOX_PAIR;
    if (request->predicate->kind == PREDICATE_SPHERE)
        return STOCK_PAIR + request->vertices[LEFT] * request->vertices[RIGHT] * STOCK_SPHERE_EDGE_PAIR;
    double vertices = request->vertices[LEFT] + request->vertices[RIGHT];
    return STOCK_PAIR + vertices * (traces_edges(request) ? STOCK_TRACED_VERTEX : STOCK_PAIR_VERTEX);
}

static bool is_disabled(const Path *path) {
#if PG_VERSION_NUM >= 180000
    return path->disabled_nodes > 0;
#else
    return path->total_cost >= disable_cost;
#endif
}

bool has_spatial_index(PlannerInfo *root, const RelOptInfo *input) {
    for (int member = -1; (member = bms_next_member(input->relids, member)) >= 0;) {
        RelOptInfo *table = root->simple_rel_array[member];
        if (table && root->simple_rte_array[member]->inh)
            return true; /* its partitions may have one */
        ListCell *cell;
        foreach (cell, table ? table->indexlist : NIL)
            if (lfirst_node(IndexOptInfo, cell)->relam != BTREE_AM_OID)
                return true;
    }
    return false;
}

static bool can_look_up(const Request *request, int inner) {
    if (!enable_nestloop || (inner == LEFT && request->type != JOIN_INNER))
        return false;
    ListCell *cell;
    foreach (cell, request->inputs[inner]->pathlist) {
        Path *path = lfirst(cell);
        if (bms_overlap(PATH_REQ_OUTER(path), request->inputs[!inner]->relids) && !is_disabled(path))
            return true;
    }
    return false;
}

/* The share of the result that a LIMIT or an EXISTS will read. */
static double wanted_share(const Request *request) {
    const PlannerInfo *root = request->root;
    const Query *query = root->parse;
    if (root->tuple_fraction < 1 || query->hasAggs || query->hasWindowFuncs || query->groupClause ||
        query->groupingSets || query->distinctClause || query->sortClause)
        return 1;
    double rows = request->type == JOIN_INNER ? request->candidates : request->inputs[LEFT]->rows;
    return Min(1, root->tuple_fraction / Max(1, rows));
}

/* The cost of stock's nested loop with this inner input, beyond reading the outer one. */
static Cost loop_cost(const Request *request, int inner) {
    const RelOptInfo *table = request->inputs[inner];
    double outer_rows = request->inputs[!inner]->rows, pairs = tested_pairs(request);
    /* It computes both arguments again for each pair that it tests. */
    Cost keys = request->key_costs[LEFT] + request->key_costs[RIGHT];
    Cost testing = pairs * (workload_cost(stock_pair(request)) + keys);
    if (!can_look_up(request, inner))
        return testing + outer_rows * table->rows / (stops_at_first_match(request) ? 2 : 1) *
                             (workload_cost(STOCK_REJECTED_PAIR) + keys);
    /* Each lookup searches every partition, unless another clause picks one. */
    int searches = request->before ? 1 : Max(1, bms_num_members(table->live_parts));
    return testing + outer_rows * (searches * workload_cost(INDEX_LOOKUP) + request->key_costs[!inner]) +
           pairs * table_rows(table) / Max(1, table->rows) * fetch_cost(table);
}

bool may_be_few_lookups(const Request *request, int inner) {
    enum { GUESSED_ROWS = 3000, DEAR_LOOKUP_ROWS = 10000 };
    const RelOptInfo *outer = request->inputs[!inner];
    if (outer->rows > GUESSED_ROWS ||
        request->selectivity * table_rows(request->inputs[inner]) > DEAR_LOOKUP_ROWS)
        return false;
    for (int member = -1; (member = bms_next_member(outer->relids, member)) >= 0;)
        if (request->root->simple_rel_array[member] && is_guess(request->root->simple_rel_array[member]))
            return true;
    return false;
}

/* A bitmap takes no longer than the lookups that it replaces, unless these stop at their first match. */
static bool is_bitmap_safe(const Request *request, int inner, Cost loop) {
    const RelOptInfo *table = request->inputs[inner];
    return !stops_at_first_match(request) ||
           2 * loop > workload_cost(whole_scan_time(request, inner) * table_rows(table));
}

static bool beats_lookups(const Request *request, const Strategy *strategy, int inner) {
    const Path *outer = request->inputs[!inner]->cheapest_total_path;
    double share = wanted_share(request);
    Cost loop = share * loop_cost(request, inner);
    Cost reading = outer->startup_cost + share * (outer->total_cost - outer->startup_cost);
    Cost own = strategy->startup_cost + share * (strategy->total_cost - strategy->startup_cost);
    if (!strategy->narrows_probe || strategy->probe_input != inner)
        return own - reading < CLEARLY * loop && !may_be_few_lookups(request, inner);
    return own < LOOKUP_RISK * (reading + loop) && is_bitmap_safe(request, inner, loop);
}

static int compare_costs(const ListCell *first, const ListCell *second) {
    return compare_path_costs(lfirst(first), lfirst(second), TOTAL_COST);
}

static void reprice_loop(const Request *request, JoinPath *loop, int inner, double risk) {
    Cost own_work = loop_cost(request, inner) + other_costs(request).per_tuple;
    Cost cost =
        loop->outerjoinpath->total_cost + own_work / sharing(request, !inner, loop->path.parallel_workers);
    bool is_lookup =
        loop->innerjoinpath->param_info && has_spatial_index(request->root, request->inputs[inner]);
    loop->path.total_cost = Max(is_lookup ? loop->path.startup_cost : loop->path.total_cost, risk * cost);
}

static void reprice_paths(const Request *request, List *paths, double risk) {
    ListCell *cell;
    foreach (cell, paths) {
        JoinPath *loop = lfirst(cell);
        if (!IsA(loop, NestPath) || loop->path.param_info || is_disabled(&loop->path))
            continue;
        for (int inner = LEFT; inner <= RIGHT; inner++)
            if (loop->innerjoinpath->parent == request->inputs[inner])
                reprice_loop(request, loop, inner, risk);
    }
    list_sort(paths, compare_costs);
}

void reprice_loops(const Request *request, bool has_rival) {
    reprice_paths(request, request->relation->pathlist, has_rival ? LOOKUP_RISK : 1);
    reprice_paths(request, request->relation->partial_pathlist, has_rival ? LOOKUP_RISK : 1);
}

/* An equality that leaves few pairs makes a hash join safe, whereas the boxes might leave any number. */
static bool has_selective_equality(const Request *request, const Strategy *strategy) {
    List *equalities = NIL;
    ListCell *cell;
    foreach (cell, request->before) {
        RestrictInfo *clause = lfirst(cell);
        if (clause->can_join && (OidIsValid(clause->hashjoinoperator) || clause->mergeopfamilies))
            equalities = lappend(equalities, clause);
    }
    if (!equalities || !(enable_hashjoin || enable_mergejoin))
        return false;
    double left = request->inputs[LEFT]->rows, right = request->inputs[RIGHT]->rows;
    SpecialJoinInfo inner_join = *request->extra->sjinfo;
    inner_join.jointype = JOIN_INNER;
    double pairs =
        left * right * clauselist_selectivity(request->root, equalities, 0, JOIN_INNER, &inner_join);
    Cost hashing = request->inputs[LEFT]->cheapest_total_path->total_cost +
                   request->inputs[RIGHT]->cheapest_total_path->total_cost +
                   workload_cost((left + right) * HASHED_ROW + pairs * HASHED_PAIR);
    return CLEARLY * hashing < strategy->total_cost + other_costs(request).per_tuple ||
           pairs < (request->is_sampled ? 1 : 8) * (left + right);
}

bool beats_stock(const Request *request, const Strategy *strategy) {
    for (int inner = LEFT; inner <= RIGHT; inner++)
        if (can_look_up(request, inner) && !beats_lookups(request, strategy, inner))
            return false;
    return !has_selective_equality(request, strategy);
}
