#include "postgres.h"

#include "access/transam.h"
#include "nodes/nodeFuncs.h"
#include "utils/syscache.h"

#include "postgres/catalog.h"
#include "postgres/scan/filter.h"
#include "postgres/scan/measures.h"
#include "postgres/scan/swap.h"

static void depend_on(PlannedStmt *statement, Oid function) {
    PlanInvalItem *item = makeNode(PlanInvalItem);
    item->cacheId = PROCOID;
    item->hashValue = GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(function));
    statement->invalItems = lappend(statement->invalItems, item);
}

static void swap_call(PlannedStmt *statement, FuncExpr *call) {
    bool is_measure = list_length(call->args) == 1;
    Oid own = is_measure ? measure_replacement(call->funcid) : filter_replacement(call);
    if (!OidIsValid(own) || !catalog_may_execute(call->funcid) || !catalog_may_execute(own))
        return;
    if (!is_measure)
        call->args = filter_arguments(call);
    call->funcid = own;
    depend_on(statement, own);
}

// NOLINTBEGIN(misc-no-recursion)

static bool visit_expression(Node *node, void *statement) {
    if (!node)
        return false;
    if (IsA(node, FuncExpr) && ((FuncExpr *)node)->funcid >= FirstNormalObjectId)
        swap_call(statement, (FuncExpr *)node);
    return expression_tree_walker(node, visit_expression, statement);
}

static List *further_children(Plan *plan) {
    switch (nodeTag(plan)) {
    case T_Append:
        return ((Append *)plan)->appendplans;
    case T_MergeAppend:
        return ((MergeAppend *)plan)->mergeplans;
    case T_SubqueryScan:
        return list_make1(((SubqueryScan *)plan)->subplan);
    case T_CustomScan:
        return ((CustomScan *)plan)->custom_plans;
    default:
        return NIL;
    }
}

/* Index conditions, sort keys and hash keys have fields of their own, which stay as they are. */
static void visit_plan(PlannedStmt *statement, Plan *plan) {
    if (!plan || IsA(plan, ForeignScan))
        return;
    visit_expression((Node *)plan->targetlist, statement);
    visit_expression((Node *)plan->qual, statement);
    if (IsA(plan, NestLoop) || IsA(plan, MergeJoin) || IsA(plan, HashJoin))
        visit_expression((Node *)((Join *)plan)->joinqual, statement);
    visit_plan(statement, plan->lefttree);
    visit_plan(statement, plan->righttree);
    List *children = further_children(plan);
    ListCell *cell;
    foreach (cell, children)
        visit_plan(statement, lfirst(cell));
}

// NOLINTEND(misc-no-recursion)

void scan_swap_functions(PlannedStmt *statement) {
    visit_plan(statement, statement->planTree);
    ListCell *cell;
    foreach (cell, statement->subplans)
        visit_plan(statement, lfirst(cell));
}
