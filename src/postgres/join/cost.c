/* What a join takes, in nanoseconds turned into the planner's unit.
 *
 * PostGIS declares its predicates ten to fifty times dearer than they are, so the planner's costs of stock's
 * paths cannot be compared with honest ones: ten index lookups look worse than reading a million rows.
 * And it expects few rows of any lookup, so that ten lookups of a continent look better than they are. Selion
 * therefore prices stock's plans as well, and offers a path only where that is clearly ahead. */
#include "postgres.h"

#include "catalog/pg_am.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"

#include "postgres/join/request.h"
#include "postgres/workload.h"

/* Nanoseconds. */
#define BUILD_ROW 60.0
#define BUILD_BYTE 1.0
#define SPILL_BYTE 1.5
#define PROBE_ROW 30.0
#define PROBE_LEVEL 20.0
#define PROBE_VERTEX 1.5
#define PAIR 40.0
#define SKIPPED_PAIR 4.0
#define TRACED_VERTEX 50.0
#define PAIR_VERTEX 4.0
#define BITMAP_ROW 250.0
#define INDEX_LOOKUP 6000.0
#define STOCK_REJECTED_PAIR 80.0
#define STOCK_PAIR 1500.0
#define STOCK_BOX_PAIR 200.0
#define STOCK_PAIR_VERTEX 30.0
#define STOCK_TRACED_VERTEX 120.0

/* With less than this for stock to do, the lookups' own work decides, and stock has less to set up. */
#define SMALL_JOIN 1.5e6
#define CLEARLY 0.8

static double table_rows(const RelOptInfo *input) {
    return IS_SIMPLE_REL(input) ? Max(input->tuples, input->rows) : input->rows;
}

void estimate_join(Request *request) {
    for (int input = LEFT; input <= RIGHT; input++)
        request->vertices[input] = workload_vertices(request->root, request->keys[input]);
    /* Each row of the smaller table meets a few rows, and more only if the sample shows that. */
    double few = 2 / Max(2, Max(table_rows(request->inputs[LEFT]), table_rows(request->inputs[RIGHT])));
    Meetings pairs;
    request->is_sampled = sample_meetings(request, &pairs);
    request->selectivity = few;
    if (request->is_sampled) {
        /* A sample in which nothing meets gives only a bound. */
        double seen = Max(pairs.meeting, 1) / (double)Max(pairs.all, 1);
        request->selectivity = Max(few, pairs.meeting ? seen : Min(seen, 8 * few));
    }
    request->candidates = request->selectivity * request->inputs[LEFT]->rows * request->inputs[RIGHT]->rows;
}

static double stored_bytes(const Request *request, int input) {
    double vertices = request->predicate->kind == PREDICATE_BOXES ? 1 : request->vertices[input];
    double other_columns =
        Max(0, request->inputs[input]->reltarget->width - 16 * (request->vertices[input] + 2));
    return 62 + (vertices > 1 ? 80 + 18 * vertices : 0) + other_columns;
}

/* Whether a test follows both outlines to their ends, and does not stop at the first contact. */
static bool traces_edges(const Request *request) {
    SpatialRelation relation = request->predicate->relation;
    return Min(request->vertices[LEFT], request->vertices[RIGHT]) > 1 && relation != RELATION_INTERSECTS &&
           relation != RELATION_WITHIN_DISTANCE;
}

static double stock_pair(const Request *request) {
    if (request->predicate->kind == PREDICATE_BOXES)
        return STOCK_BOX_PAIR;
    double vertices = request->vertices[LEFT] + request->vertices[RIGHT];
    return STOCK_PAIR + vertices * (traces_edges(request) ? STOCK_TRACED_VERTEX : STOCK_PAIR_VERTEX);
}

static double own_pair(const Request *request) {
    double vertices = Min(request->vertices[LEFT], request->vertices[RIGHT]);
    if (request->predicate->kind == PREDICATE_SPHERE)
        return STOCK_PAIR + vertices * STOCK_PAIR_VERTEX;
    return PAIR + vertices * (traces_edges(request) ? TRACED_VERTEX : PAIR_VERTEX);
}

static bool stops_at_first_match(const Request *request) {
    return request->type == JOIN_SEMI || request->type == JOIN_ANTI;
}

static double tested_pairs(const Request *request) {
    return stops_at_first_match(request) ? Min(request->candidates, 2 * request->inputs[LEFT]->rows)
                                         : request->candidates;
}

static Cost key_cost(const Request *request, int input) {
    QualCost cost;
    cost_qual_eval_node(&cost, request->keys[input], request->root);
    return cost.per_tuple;
}

/* Participants take whole pages, so a table of a few pages cannot keep them all busy. */
static double sharing(const Request *request, int input, int workers) {
    RelOptInfo *relation = request->inputs[input];
    double shares = IS_SIMPLE_REL(relation) && relation->pages > 0 ? relation->pages : relation->rows;
    return Max(1, Min(workload_divisor(workers), Min(shares, relation->rows) / 2));
}

void cost_strategy(const Request *request, Strategy *strategy) {
    int probe = strategy->probe_input, build = !probe;
    double build_rows = request->inputs[build]->rows;
    double probe_rows = strategy->narrows_probe ? strategy->paths[PROBE]->rows : request->inputs[probe]->rows;
    double bytes = build_rows * stored_bytes(request, build);
    double building = build_rows * BUILD_ROW + bytes * BUILD_BYTE;
    double probing = probe_rows * (PROBE_ROW + PROBE_LEVEL * log2(build_rows + 1) / RTREE_FANOUT_BITS +
                                   PROBE_VERTEX * request->vertices[probe]) +
                     tested_pairs(request) * own_pair(request);
    if (probe != LEFT)
        probing += (request->candidates - tested_pairs(request)) * SKIPPED_PAIR;
    if (2 * bytes > join_memory * 1024.0)
        building += (bytes + probe_rows * stored_bytes(request, probe)) * SPILL_BYTE;

    Cost build_cost = workload_cost(building) + build_rows * key_cost(request, build);
    Cost probe_cost = workload_cost(probing) + probe_rows * key_cost(request, probe);
    if (strategy->is_partial_build)
        build_cost /= sharing(request, build, strategy->workers);
    probe_cost /= sharing(request, probe, strategy->workers);
    build_cost += strategy->paths[BUILD]->total_cost;
    strategy->startup_cost = build_cost + strategy->paths[PROBE]->startup_cost;
    strategy->total_cost = build_cost + strategy->paths[PROBE]->total_cost + probe_cost;
    if (probe != LEFT && request->type == JOIN_ANTI)
        strategy->startup_cost = strategy->total_cost;
}

void cost_narrow_scan(const Request *request, int probe_input, Path *scan) {
    RelOptInfo *table = request->inputs[probe_input];
    double lookups = request->inputs[!probe_input]->rows;
    double found = request->selectivity * lookups * table_rows(table), read = Min(found, table_rows(table));
    scan->rows = clamp_row_est(read * table->rows / table_rows(table));
    scan->startup_cost = workload_cost(lookups * INDEX_LOOKUP / 2 + found * BITMAP_ROW / 2);
    Cost reading = workload_cost(read * BITMAP_ROW / 2) + read * table->baserestrictcost.per_tuple;
    scan->total_cost = scan->startup_cost + reading / workload_divisor(scan->parallel_workers);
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
    double outer_rows = request->inputs[!inner]->rows;
    double lookup = can_look_up(request, inner) ? INDEX_LOOKUP
                                                : STOCK_REJECTED_PAIR * request->inputs[inner]->rows /
                                                      (stops_at_first_match(request) ? 2 : 1);
    return workload_cost(outer_rows * lookup + tested_pairs(request) * stock_pair(request)) +
           outer_rows * key_cost(request, !inner);
}

/* One process makes all of a bitmap's lookups, where stock's workers share theirs. The tests must outweigh
 * that. */
static bool is_worth_a_bitmap(const Request *request, int inner, Cost loop) {
    const RelOptInfo *outer = request->inputs[!inner];
    double least = outer->partial_pathlist ? Max(SMALL_JOIN, 8 * outer->rows * INDEX_LOOKUP) : SMALL_JOIN;
    return loop > workload_cost(least);
}

static bool beats_lookups(const Request *request, const Strategy *strategy, int inner) {
    const Path *outer = request->inputs[!inner]->cheapest_total_path;
    double share = wanted_share(request);
    Cost loop = share * loop_cost(request, inner);
    Cost reading = outer->startup_cost + share * (outer->total_cost - outer->startup_cost);
    Cost own = strategy->startup_cost + share * (strategy->total_cost - strategy->startup_cost);
    return own - reading < CLEARLY * loop &&
           (!strategy->narrows_probe || is_worth_a_bitmap(request, inner, loop));
}

static int compare_costs(const ListCell *first, const ListCell *second) {
    return compare_path_costs(lfirst(first), lfirst(second), TOTAL_COST);
}

QualCost other_costs(const Request *request) {
    QualCost before, after, target = request->relation->reltarget->cost;
    cost_qual_eval(&before, request->before, request->root);
    cost_qual_eval(&after, list_concat_copy(request->after, request->filters), request->root);
    return (QualCost){before.startup + after.startup + target.startup,
                      tested_pairs(request) * (before.per_tuple + after.per_tuple) +
                          request->relation->rows * (cpu_tuple_cost / 2 + target.per_tuple)};
}

static void reprice_loop(const Request *request, JoinPath *loop, int inner) {
    Cost own_work = loop_cost(request, inner) + other_costs(request).per_tuple;
    Cost cost =
        loop->outerjoinpath->total_cost + own_work / sharing(request, !inner, loop->path.parallel_workers);
    bool is_lookup =
        loop->innerjoinpath->param_info && has_spatial_index(request->root, request->inputs[inner]);
    loop->path.total_cost = Max(is_lookup ? loop->path.startup_cost : loop->path.total_cost, cost);
}

static void reprice_paths(const Request *request, List *paths) {
    ListCell *cell;
    foreach (cell, paths) {
        JoinPath *loop = lfirst(cell);
        if (!IsA(loop, NestPath) || loop->path.param_info || is_disabled(&loop->path))
            continue;
        for (int inner = LEFT; inner <= RIGHT; inner++)
            if (loop->innerjoinpath->parent == request->inputs[inner])
                reprice_loop(request, loop, inner);
    }
    list_sort(paths, compare_costs);
}

void reprice_loops(const Request *request) {
    reprice_paths(request, request->relation->pathlist);
    reprice_paths(request, request->relation->partial_pathlist);
}

/* An equality that leaves few pairs makes a hash join safe, whereas the boxes might leave any number. */
static bool has_selective_equality(const Request *request) {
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
    return pairs * stock_pair(request) < request->candidates * PAIR ||
           pairs < (request->is_sampled ? 1 : 8) * (left + right);
}

bool beats_stock(const Request *request, const Strategy *strategy) {
    for (int inner = LEFT; inner <= RIGHT; inner++)
        if (can_look_up(request, inner) && !beats_lookups(request, strategy, inner))
            return false;
    return !has_selective_equality(request);
}
