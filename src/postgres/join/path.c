/* Offers the planner the spatial join, serial and parallel, with either input as the build side. */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "utils/guc.h"

#include "postgres/join/cost.h"
#include "postgres/join/lookup.h"
#include "postgres/module.h"

int join_memory = 256 * 1024;

static set_join_pathlist_hook_type next_hook;
static set_rel_pathlist_hook_type next_table_hook;

static void scale_rows(List *paths, double factor) {
    ListCell *cell;
    foreach (cell, paths) {
        Path *path = lfirst(cell);
        path->rows = clamp_row_est(path->rows * factor);
    }
}

/* Replaces PostGIS's estimate by the sampled one, which the rest of the plan then builds on. */
static void correct_rows(const Request *request) {
    RestrictInfo *condition = request->condition;
    Selectivity *estimate = request->type == JOIN_INNER ? &condition->norm_selec : &condition->outer_selec;
    if (!request->is_sampled || (request->type != JOIN_INNER && request->type != JOIN_LEFT))
        return;
    /* The sample misses the few large rows that a filter picks. For few rows the planner would sort before it
     * aggregates, and so hand the dear part of the query to whichever workers happened to find them. */
    if (*estimate > request->selectivity && request->root->parse->groupClause && output_work(request) > 0)
        return;
    *estimate = request->selectivity;
    RelOptInfo *relation = request->relation;
    double old_rows = relation->rows;
    set_joinrel_size_estimates(request->root, relation, request->inputs[LEFT], request->inputs[RIGHT],
                               request->extra->sjinfo, request->extra->restrictlist);
    scale_rows(relation->pathlist, relation->rows / old_rows);
    scale_rows(relation->partial_pathlist, relation->rows / old_rows);
}

static void offer(const Request *request, const Strategy *strategy) {
    Path *path = &create_join_path(request, strategy)->path;
    QualCost other = other_costs(request);
    double divisor = workload_divisor(strategy->workers);
    path->rows = clamp_row_est(request->relation->rows / divisor);
    path->startup_cost = strategy->startup_cost + other.startup;
    path->total_cost = strategy->total_cost + other.startup + other.per_tuple / divisor;
    /* The planner assumes that the matches are spread over all participants. */
    double spread = sharing(request, strategy->probe_input, strategy->workers);
    if (spread < divisor)
        path->total_cost += result_work(request) * (1 / spread - 1 / divisor);
#if PG_VERSION_NUM >= 180000
    path->disabled_nodes = strategy->paths[PROBE]->disabled_nodes + strategy->paths[BUILD]->disabled_nodes;
#endif
    if (strategy->workers > 0)
        add_partial_path(request->relation, path);
    else
        add_path(request->relation, path);
}

static int planned_workers(const RelOptInfo *input) {
    return input->partial_pathlist ? ((Path *)linitial(input->partial_pathlist))->parallel_workers : 0;
}

static Path *partial_path(const Request *request, int input, int workers) {
    RelOptInfo *relation = request->inputs[input];
    Path *planned = relation->partial_pathlist ? linitial(relation->partial_pathlist) : NULL;
    Path *scan =
        planned_workers(relation) < workers ? workload_parallel_scan(request->root, relation, workers) : NULL;
    bool is_scan_better = scan && (!planned || compare_path_costs(scan, planned, TOTAL_COST) < 0);
    return is_scan_better ? scan : planned;
}

static void offer_parallel(const Request *request, const Strategy *serial) {
    int probe = serial->probe_input;
    RelOptInfo *probed = request->inputs[probe];
    /* The planner takes any workers that are offered if some function is declared dear. */
    int workers =
        Max(workload_workers(shareable_work(request, serial)), planned_workers(request->inputs[!probe]));
    if (workers > 0 || !serial->narrows_probe || serial->expects_whole_probe)
        workers = Max(workers, planned_workers(probed));
    if (IS_SIMPLE_REL(probed) && probed->rel_parallel_workers >= 0)
        workers = Min(probed->rel_parallel_workers, max_parallel_workers_per_gather);
    if (workers == 0)
        return;
    Strategy strategy = *serial;
    strategy.workers = workers;
    strategy.paths[PROBE] = serial->narrows_probe ? narrow_scan(request, probe, serial->indexes, workers)
                                                  : partial_path(request, probe, workers);
    if (serial->paths[WHOLE_PROBE])
        strategy.paths[WHOLE_PROBE] = partial_path(request, probe, workers);
    if (!strategy.paths[PROBE])
        return;
    /* An input that cannot be shared out is read by whichever participant comes first. */
    Path *whole = get_cheapest_parallel_safe_total_inner(request->inputs[!probe]->pathlist);
    Path *partial = partial_path(request, !probe, workers);
    strategy.is_partial_build = partial && (!whole || partial->total_cost < 1.1 * whole->total_cost);
    strategy.paths[BUILD] = strategy.is_partial_build ? partial : whole;
    if (!strategy.paths[BUILD])
        return;
    cost_strategy(request, &strategy);
    offer(request, &strategy);
}

/* Adds the serial strategies with this probe input that beat stock. Returns the new count. */
static int list_strategies(const Request *request, int probe, Strategy *strategies, int count) {
    Path *build = request->inputs[!probe]->cheapest_total_path;
    Strategy whole = {{request->inputs[probe]->cheapest_total_path, build}, probe};
    cost_strategy(request, &whole);
    bool wants_whole = beats_stock(request, &whole);

    /* Making the scan's path takes long enough to show in a small query, so its cost comes first. */
    Path estimate = {0};
    cost_narrow_scan(request, probe, &estimate);
    Strategy narrow = {{&estimate, build}, probe, .narrows_probe = true};
    cost_strategy(request, &narrow);
    if (wants_whole || beats_stock(request, &narrow))
        narrow.indexes = narrowing_indexes(request, probe);
    if (narrow.indexes) {
        narrow.paths[PROBE] = narrow_scan(request, probe, narrow.indexes, 0);
        if (find_column(request->root, request->keys[probe], &narrow.probe_key)) {
            narrow.paths[WHOLE_PROBE] = whole.paths[PROBE];
            cost_strategy(request, &narrow);
            wants_whole = false;
        }
        strategies[count++] = narrow;
    }
    if (wants_whole)
        strategies[count++] = whole;
    return count;
}

/* Returns false if it leaves all paths as they are. */
static bool consider(const Request *request) {
    Strategy strategies[4];
    int count = list_strategies(request, RIGHT, strategies, list_strategies(request, LEFT, strategies, 0));
    /* A lone join that stays stock keeps stock's plan. Others compete with Selion's joins, so need its
     * figures. */
    if (count > 0 && !has_columns(request))
        count = 0;
    if (count == 0 && bms_num_members(request->root->all_baserels) == 2)
        return false;
    correct_rows(request);
    reprice_loops(request, count > 0);
    for (const Strategy *strategy = strategies; strategy < strategies + count; strategy++) {
        offer(request, strategy);
        if (request->relation->consider_parallel &&
            !(strategy->narrows_probe && may_be_few_lookups(request, strategy->probe_input)))
            offer_parallel(request, strategy);
    }
    return true;
}

static bool stands_alone(const RelOptInfo *input) {
    return input->cheapest_total_path && !input->cheapest_total_path->param_info;
}

static bool has_loop_over(List *paths, const RelOptInfo *inner) {
    ListCell *cell;
    foreach (cell, paths)
        if (IsA(lfirst(cell), NestPath) && ((JoinPath *)lfirst(cell))->innerjoinpath->parent == inner)
            return true;
    return false;
}

/* The planner asks about an inner join twice in a row. Only its new nested loops can matter the second time.
 * These are compared and never followed, so an error in between does no harm. */
static struct {
    const RelOptInfo *relation, *outer, *inner;
    bool was_considered;
} last_call;

static bool is_repeat(const RelOptInfo *relation, const RelOptInfo *outer, const RelOptInfo *inner) {
    bool is_swapped = last_call.relation == relation && last_call.outer == inner && last_call.inner == outer;
    last_call.relation = is_swapped ? NULL : relation;
    last_call.outer = outer;
    last_call.inner = inner;
    return is_swapped && !(last_call.was_considered && (has_loop_over(relation->pathlist, inner) ||
                                                        has_loop_over(relation->partial_pathlist, inner)));
}

static void add_join_paths(PlannerInfo *root, RelOptInfo *relation, RelOptInfo *outer, RelOptInfo *inner,
                           JoinType type, JoinPathExtraData *extra) {
    if (next_hook)
        next_hook(root, relation, outer, inner, type, extra);
    /* The planner also asks for each of these with its inputs swapped, under other names but for JOIN_INNER.
     */
    if ((type != JOIN_INNER && type != JOIN_LEFT && type != JOIN_SEMI && type != JOIN_ANTI) ||
        !module_active())
        return;
    note_estimates(root, extra->restrictlist);
    if (type == JOIN_INNER && is_repeat(relation, outer, inner))
        return;
    last_call.was_considered = false;
    Request request = {root, relation, {outer, inner}, type, extra};
    if (relation->lateral_relids || !stands_alone(outer) || !stands_alone(inner) || !find_condition(&request))
        return;
    estimate_join(&request);
    last_call.was_considered = consider(&request);
}

static void add_table_paths(PlannerInfo *root, RelOptInfo *table, Index number, RangeTblEntry *entry) {
    if (next_table_hook)
        next_table_hook(root, table, number, entry);
    if (table->reloptkind != RELOPT_BASEREL || !module_active())
        return;
    recall_estimates(root, table);
    expect_lookups(root, table);
    if (root->parent_root)
        offer_lookups(root, table);
}

void join_install(void) {
    DefineCustomIntVariable("selion.join_memory", "Memory for one spatial join, all its workers together.",
                            "A larger join goes through temporary files.", &join_memory, join_memory, 64,
                            MAX_KILOBYTES, PGC_USERSET, GUC_UNIT_KB | GUC_EXPLAIN, NULL, NULL, NULL);
    RegisterCustomScanMethods(&join_scan_methods);
    RegisterCustomScanMethods(&lookup_scan_methods);
    next_hook = set_join_pathlist_hook;
    set_join_pathlist_hook = add_join_paths;
    next_table_hook = set_rel_pathlist_hook;
    set_rel_pathlist_hook = add_table_paths;
    recall_install();
}
