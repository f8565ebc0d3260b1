#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "postgres/catalog.h"
#include "postgres/union/swap.h"
#include "postgres/union/transfer.h"

/* Both are indexed by is_pairwise. */
static CatalogFunction stock_aggregates[] = {{EXTENSION_POSTGIS, "st_union", {TYPE_GEOMETRY}},
                                             {EXTENSION_POSTGIS, "st_memunion", {TYPE_GEOMETRY}}};
static CatalogFunction own_aggregates[] = {{EXTENSION_SELION, "selion_union", {TYPE_GEOMETRY}},
                                           {EXTENSION_SELION, "selion_memunion", {TYPE_GEOMETRY}}};

Oid union_stock_aggregate(bool is_pairwise) {
    return catalog_function(stock_aggregates + is_pairwise);
}

bool union_is_selion_aggregate(Oid function) {
    return function == catalog_function(own_aggregates) || function == catalog_function(own_aggregates + 1);
}

static bool has_foreign_member(Oid table) {
    ListCell *cell;
    foreach (cell, find_all_inheritors(table, AccessShareLock, NULL))
        if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_FOREIGN_TABLE)
            return true;
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool reads_foreign_table(Node *node, void *context) {
    if (!node)
        return false;
    if (IsA(node, Query))
        return query_tree_walker((Query *)node, reads_foreign_table, context, QTW_EXAMINE_RTES_BEFORE);
    if (!IsA(node, RangeTblEntry))
        return expression_tree_walker(node, reads_foreign_table, context);
    const RangeTblEntry *table = (RangeTblEntry *)node;
    if (table->rtekind == RTE_CTE) /* it may belong to an outer query, and be inlined here */
        return context && reads_foreign_table((Node *)context, NULL);
    return table->rtekind == RTE_RELATION &&
           (table->relkind == RELKIND_FOREIGN_TABLE ||
            (table->inh && has_subclass(table->relid) && has_foreign_member(table->relid)));
}

/* Whether a column's declared type leaves nothing for Selion to do. */
static bool is_for_postgis(Node *argument, bool is_pairwise) {
    uint32 types = LINE_TYPES | (is_pairwise ? POINT_TYPES : TYPE_BIT(GEOMETRY_MULTIPOINT));
    int32 typmod = exprTypmod(argument);
    return typmod >= 0 && ((typmod & 3) != 0 || (TYPE_BIT(typmod >> 2 & 0x1f) & types));
}

typedef struct {
    Query *top, *level;
} Scope;

static void swap(Oid *function, Node *argument, const Scope *scope) {
    for (int is_pairwise = 0; is_pairwise < 2; is_pairwise++) {
        if (*function != union_stock_aggregate(is_pairwise))
            continue;
        Oid own = catalog_function(own_aggregates + is_pairwise);
        /* A foreign server can be sent PostGIS's aggregate, and swap it there. */
        if (OidIsValid(own) && !is_for_postgis(argument, is_pairwise) && catalog_may_execute(*function) &&
            catalog_may_execute(own) && !reads_foreign_table((Node *)scope->level, scope->top)) {
            *function = own;
            transfer_expect();
        }
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool visit(Node *node, void *context) {
    const Scope *scope = context;
    if (!node)
        return false;
    if (IsA(node, Query))
        return query_tree_walker((Query *)node, visit, (&(Scope){scope->top, (Query *)node}), 0);
    if (IsA(node, Aggref) && ((Aggref *)node)->agglevelsup == 0 &&
        list_length(((Aggref *)node)->aggargtypes) == 1)
        swap(&((Aggref *)node)->aggfnoid, (Node *)linitial_node(TargetEntry, ((Aggref *)node)->args)->expr,
             scope);
    if (IsA(node, WindowFunc) && list_length(((WindowFunc *)node)->args) == 1)
        swap(&((WindowFunc *)node)->winfnoid, linitial(((WindowFunc *)node)->args), scope);
    return expression_tree_walker(node, visit, context);
}

void union_swap_aggregates(Query *query) {
    visit((Node *)query, &(Scope){query, query});
}
