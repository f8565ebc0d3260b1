/* The join's other conditions can tell from a row alone that it matches nothing. */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "postgres/join/state.h"

/* The column's number within the input, or -1. */
static int column_of(const Var *column, const Input *input, int first_column) {
    int number = column->varattno - 1 - first_column;
    return number >= 0 && number < input->column_count ? number : -1;
}

static bool uses_only(Node *clause, const Input *input, int first_column) {
    ListCell *cell;
    foreach (cell, pull_var_clause(clause, 0))
        if (column_of(lfirst(cell), input, first_column) < 0)
            return false;
    return true;
}

/* "a.name = b.name" holds for no row without a name, and most rows of a map have none. */
static void require_operands(Node *clause, Input *input, int first_column) {
    if (!IsA(clause, OpExpr) || !func_strict(call_function(clause)))
        return;
    ListCell *cell;
    foreach (cell, call_arguments(clause)) {
        Node *operand =
            IsA(lfirst(cell), RelabelType) ? (Node *)((RelabelType *)lfirst(cell))->arg : lfirst(cell);
        int column = IsA(operand, Var) ? column_of((Var *)operand, input, first_column) : -1;
        if (column >= 0)
            input->required[input->required_count++] = column;
    }
}

List *guard_input(Input *input, CustomScanState *node, int first_column) {
    List *clauses = list_nth(((CustomScan *)node->ss.ps.plan)->custom_exprs, EXPRESSION_BEFORE);
    List *guards = NIL;
    input->required = palloc(2 * sizeof(int) * list_length(clauses));
    ListCell *cell;
    foreach (cell, clauses) {
        Node *clause = lfirst(cell);
        require_operands(clause, input, first_column);
        /* An outer or anti join keeps conditions on its left input alone, as in "a.is_wkt AND ST_Intersects(
         * ST_GeomFromText(a.text), b.geom)". Stock computes the argument only for rows that pass them. */
        if (input_computes_arguments(input) && uses_only(clause, input, first_column) &&
            !contain_volatile_functions(clause) && !contain_subplans(clause))
            guards = lappend(guards, clause);
    }
    input->guard = ExecInitQual(guards, &node->ss.ps);
    return guards;
}
