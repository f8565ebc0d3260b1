/* Where the planner asks for Selion's joins. */
#include "postgres.h"

#include "optimizer/paths.h"
#include "utils/guc.h"

#include "postgres/join/lookup.h"
#include "postgres/join/request.h"
#include "postgres/module.h"

int join_memory = 256 * 1024;

static set_join_pathlist_hook_type next_hook;
static set_rel_pathlist_hook_type next_table_hook;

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
    if (!module_active())
        return;
    note_estimates(root, extra->restrictlist);
    /* The other types are these with the inputs swapped. */
    if (type != JOIN_INNER && type != JOIN_LEFT && type != JOIN_SEMI && type != JOIN_ANTI)
        return;
    if (type == JOIN_INNER && is_repeat(relation, outer, inner))
        return;
    last_call.was_considered = false;
    Request request = {root, relation, {outer, inner}, type, extra};
    if (relation->lateral_relids || !stands_alone(outer) || !stands_alone(inner) || !find_condition(&request))
        return;
    last_call.was_considered = offer_joins(&request);
}

static void add_table_paths(PlannerInfo *root, RelOptInfo *table, Index number, RangeTblEntry *entry) {
    if (next_table_hook)
        next_table_hook(root, table, number, entry);
    if (table->reloptkind != RELOPT_BASEREL || !module_active())
        return;
    recall_estimates(root, table);
    expect_lookups(root);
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
