#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"

#include "postgres/scan/costs.h"
#include "postgres/scan/shared_scan.h"
#include "postgres/scan/work.h"
#include "postgres/union/workspace.h"
#include "postgres/workload.h"

enum {
    PAGE_TIME = 900, /* nanoseconds, in the cache */
    ROW_TIME = 40,
    HEAVY_ROW_TIME = 20000,
    UNCACHED_PAGES = 1024,  /* more than the processor's caches hold */
    FEW_ROWS = 16,          /* in a page */
    PAGES_TO_BALANCE = 256, /* for each process */
};

static void add_work(Work *total, Work each, double rows) {
    total->geometric += each.geometric * rows;
    total->planned += each.planned * rows;
    total->replaced += each.replaced * rows;
    total->has_own |= each.has_own;
}

typedef struct {
    Work sequential; /* of a scan that tests every row */
    Work indexed;    /* of one that fetches little more than it returns */
} ScanWork;

/* The executor tests cheap conditions first, so the dear ones see only what those let through. */
static ScanWork work_of_scan(PlannerInfo *root, RelOptInfo *relation) {
    ScanWork scan = {0};
    Work geometric_conditions = {0};
    List *plain_conditions = NIL;
    ListCell *cell;
    foreach (cell, relation->baserestrictinfo) {
        RestrictInfo *condition = lfirst(cell);
        Work work = work_of_expression(root, (Node *)condition->clause);
        if (work.planned > 2 * cpu_operator_cost && work.geometric > 0) {
            add_work(&geometric_conditions, work, 1);
            continue;
        }
        add_work(&scan.sequential, work, relation->tuples);
        plain_conditions = lappend(plain_conditions, condition);
    }
    if (geometric_conditions.geometric > 0) {
        Selectivity passing = clauselist_selectivity(root, plain_conditions, 0, JOIN_INNER, NULL);
        add_work(&scan.sequential, geometric_conditions, relation->tuples * passing);
        add_work(&scan.indexed, geometric_conditions, relation->rows);
    }
    Work outputs = work_of_outputs(root);
    double rows = root->limit_tuples > 0 ? Min(root->limit_tuples, relation->rows) : relation->rows;
    add_work(&scan.sequential, outputs, rows);
    add_work(&scan.indexed, outputs, rows);
    return scan;
}

static const Work *work_of_path(const ScanWork *work, const Path *path) {
    return path->pathtype == T_SeqScan ? &work->sequential : &work->indexed;
}

static int compare_total_costs(const ListCell *left, const ListCell *right) {
    return compare_path_costs(lfirst(left), lfirst(right), TOTAL_COST);
}

static void charge(List *paths, const ScanWork *work) {
    ListCell *cell;
    foreach (cell, paths) {
        Path *path = lfirst(cell);
        path->total_cost += work_of_path(work, path)->geometric / workload_divisor(path->parallel_workers);
    }
    list_sort(paths, compare_total_costs);
}

static int choose_workers(const RelOptInfo *relation, const Work *work) {
    if (relation->rel_parallel_workers >= 0)
        return Min(relation->rel_parallel_workers, max_parallel_workers_per_gather);
    int workers = workload_workers(work->geometric);
    ListCell *cell;
    foreach (cell, relation->partial_pathlist)
        if (((Path *)lfirst(cell))->pathtype == T_SeqScan)
            workers = Max(workers, ((Path *)lfirst(cell))->parallel_workers);
    /* A process without a core slows the one with the largest row, and leaves more edges to cancel. */
    if (parallel_setup_cost > 0)
        workers = Min(workers, Max(1, union_cores() - parallel_leader_participation));
    return workers;
}

static void offer_parallel_scan(PlannerInfo *root, RelOptInfo *relation, const Work *sequential) {
    Cost work = sequential->geometric;
    int workers = choose_workers(relation, sequential);
    ListCell *cell;
    Path *scan = workload_parallel_scan(root, relation, workers);
    if (!scan)
        return;
    scan->total_cost += work / workload_divisor(workers);
    if (relation->pages < (BlockNumber)PAGES_TO_BALANCE * (workers + 1) &&
        work > relation->tuples * workload_cost(HEAVY_ROW_TIME))
        scan = shared_scan_path(root, scan, SHARE_ROWS);
    else if (sequential->has_own)
        scan = shared_scan_path(root, scan, SHARE_RANGES);
    foreach (cell, relation->partial_pathlist)
        if (((Path *)lfirst(cell))->pathtype == T_SeqScan)
            relation->partial_pathlist = foreach_delete_current(relation->partial_pathlist, cell);
    add_partial_path(relation, scan);
}

/* Whether workers could do nothing for the query but its scan and its expressions. */
static bool is_only_a_scan(const PlannerInfo *root) {
    const Query *query = root->parse;
    return root->query_level == 1 && !query->groupClause && !query->groupingSets && !query->sortClause &&
           !query->distinctClause && !query->hasWindowFuncs && !query->hasTargetSRFs;
}

static bool is_light(const RelOptInfo *relation, const Work *work) {
    Cost scan = workload_cost((double)relation->pages * PAGE_TIME + relation->tuples * ROW_TIME);
    return workload_workers((scan + work->geometric + work->planned - work->replaced) / 1.5) == 0;
}

static void use_range_scan(PlannerInfo *root, List *paths) {
    ListCell *cell;
    foreach (cell, paths)
        if (((Path *)lfirst(cell))->pathtype == T_SeqScan && !((Path *)lfirst(cell))->param_info)
            lfirst(cell) = shared_scan_path(root, lfirst(cell), SHARE_RANGES);
}

Cost scan_adjust_paths(PlannerInfo *root, RelOptInfo *relation) {
    ScanWork work = work_of_scan(root, relation);
    const Work *cheapest = work_of_path(&work, linitial(relation->pathlist));
    /* Workers have to save about as much again as they take to start. */
    if (cheapest->geometric > 0 && workload_workers(cheapest->geometric / 2) > 0) {
        charge(relation->pathlist, &work);
        charge(relation->partial_pathlist, &work);
        offer_parallel_scan(root, relation, &work.sequential);
        return cheapest->geometric + cheapest->replaced;
    }
    if (!work.sequential.has_own)
        return 0;
    if (parallel_setup_cost > 0 && relation->rel_parallel_workers < 0 && is_only_a_scan(root) &&
        is_light(relation, &work.sequential))
        relation->partial_pathlist = NIL;
    use_range_scan(root, relation->partial_pathlist);
    /* Its fetching ahead pays in one process too. Under an aggregate, nothing asks for the current row. */
    if (root->parse->hasAggs && relation->pages >= UNCACHED_PAGES &&
        relation->tuples < (double)relation->pages * FEW_ROWS)
        use_range_scan(root, relation->pathlist);
    return cheapest->replaced;
}
