#include "postgres.h"

#include "access/transam.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "utils/lsyscache.h"

#include "postgres/catalog.h"
#include "postgres/scan/filter.h"
#include "postgres/scan/measures.h"
#include "postgres/scan/work.h"
#include "postgres/union/swap.h"
#include "postgres/workload.h"

/* Nanoseconds for each vertex. They err on the low side: missing a worker costs less than a needless one. */
enum { MEASURE_TIME = 1, FILTER_TIME = 2, UNION_TIME = 10, MOST_DECLARED_TIME = 15, FILTER_CALL_TIME = 40 };

/* PostGIS declares one cost for functions that differ a thousandfold. These are the slow ones. */
static const struct {
    const char *name;
    double time;
} slow_functions[] = {
    {"st_buffer", 2000},
    {"st_offsetcurve", 2000},
    {"st_concavehull", 2000},
    {"st_node", 1000},
    {"st_delaunaytriangles", 1000},
    {"st_triangulatepolygon", 1000},
    {"st_reduceprecision", 500},
    {"st_simplifypreservetopology", 300},
    {"st_maximuminscribedcircle", 300},
    {"st_union", 200},
    {"st_symdifference", 200},
    {"st_subdivide", 200},
    {"st_difference", 100},
    {"st_intersection", 100},
    {"st_makevalid", 100},
    {"st_isvalid", 100},
    {"st_isvalidreason", 100},
    {"st_issimple", 100},
    {"st_transform", 100},
    {"st_astext", 100},
    {"st_asewkt", 100},
    {"st_asgeojson", 100},
    {"st_convexhull", 40},
    {"st_pointonsurface", 30},
};

static double time_per_vertex(Oid function, Cost declared) {
    const char *name = get_func_name(function);
    for (size_t i = 0; name && i < lengthof(slow_functions); i++)
        if (strcmp(name, slow_functions[i].name) == 0)
            return slow_functions[i].time;
    return cpu_operator_cost > 0 ? Min(declared / cpu_operator_cost / 25, MOST_DECLARED_TIME) : 0;
}

typedef struct {
    PlannerInfo *root;
    Work work;
} Tally;

/* A constant is prepared once, so only the geometries that change count. */
static double changing_vertices(PlannerInfo *root, List *arguments) {
    Oid geometry = catalog_type(TYPE_GEOMETRY), geography = catalog_type(TYPE_GEOGRAPHY);
    double vertices = 0;
    ListCell *cell;
    foreach (cell, arguments)
        if (!IsA(lfirst(cell), Const) &&
            (exprType(lfirst(cell)) == geometry || exprType(lfirst(cell)) == geography))
            vertices += workload_vertices(root, lfirst(cell));
    return vertices;
}

static void count_call(Tally *tally, FuncExpr *call) {
    double vertices = changing_vertices(tally->root, call->args);
    if (vertices == 0)
        return;
    QualCost declared = {0};
    add_function_cost(tally->root, call->funcid, (Node *)call, &declared);
    bool is_measure = OidIsValid(measure_replacement(call->funcid));
    if (is_measure || OidIsValid(filter_replacement(call))) {
        tally->work.geometric +=
            workload_cost(is_measure ? vertices * MEASURE_TIME : FILTER_CALL_TIME + vertices * FILTER_TIME);
        tally->work.replaced += declared.per_tuple;
        tally->work.has_own = true;
    } else {
        tally->work.geometric += workload_cost(vertices * time_per_vertex(call->funcid, declared.per_tuple));
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool count_calls(Node *node, void *tally) {
    if (!node)
        return false;
    if (IsA(node, FuncExpr) && ((FuncExpr *)node)->funcid >= FirstNormalObjectId)
        count_call(tally, (FuncExpr *)node);
    return expression_tree_walker(node, count_calls, tally);
}

static void count_expression(Tally *tally, Node *expression) {
    QualCost planned;
    cost_qual_eval_node(&planned, expression, tally->root);
    tally->work.planned += planned.per_tuple;
    count_calls(expression, tally);
}

Work work_of_expression(PlannerInfo *root, Node *expression) {
    Tally tally = {root};
    count_expression(&tally, expression);
    return tally.work;
}

static void count_aggregate(Tally *tally, const Aggref *aggregate) {
    count_expression(tally, (Node *)aggregate->args);
    count_expression(tally, (Node *)aggregate->aggfilter);
    QualCost planned = {0};
    add_function_cost(tally->root, aggregate->aggfnoid, NULL, &planned);
    tally->work.planned += planned.per_tuple;
    /* DISTINCT and ORDER BY keep an aggregate in the leader. */
    if (union_is_selion_aggregate(aggregate->aggfnoid) && !aggregate->aggdistinct && !aggregate->aggorder) {
        Node *argument = (Node *)linitial_node(TargetEntry, aggregate->args)->expr;
        tally->work.geometric += workload_cost(workload_vertices(tally->root, argument) * UNION_TIME);
        tally->work.has_own = true;
    }
}

Work work_of_outputs(PlannerInfo *root) {
    const Query *query = root->parse;
    Tally tally = {root};
    if (!query->hasAggs && !query->groupClause) {
        if (!query->hasWindowFuncs)
            count_expression(&tally, (Node *)root->processed_tlist);
        return tally.work;
    }
    count_expression(&tally, (Node *)get_sortgrouplist_exprs(query->groupClause, root->processed_tlist));
    List *leaves =
        pull_var_clause((Node *)list_make2(root->processed_tlist, query->havingQual),
                        PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS | PVC_INCLUDE_PLACEHOLDERS);
    ListCell *cell;
    foreach (cell, leaves)
        if (IsA(lfirst(cell), Aggref))
            count_aggregate(&tally, lfirst(cell));
    return tally.work;
}
