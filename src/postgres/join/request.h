/* A join that the planner is considering, as Selion's planning code sees it. */
#ifndef SELION_POSTGRES_JOIN_REQUEST_H
#define SELION_POSTGRES_JOIN_REQUEST_H

#include "nodes/pathnodes.h"

#include "postgres/join/join.h"
#include "postgres/join/sample.h"
#include "postgres/predicate.h"

/* Indexes the arrays below. An outer, semi or anti join keeps the rows of its left input. */
enum { LEFT, RIGHT, NEITHER };

typedef struct {
    PlannerInfo *root;
    RelOptInfo *relation, *inputs[2];
    JoinType type;
    JoinPathExtraData *extra;

    /* From find_condition. The lists hold RestrictInfos. */
    RestrictInfo *condition;
    Node *call; /* the condition, or a predicate that follows from it */
    const Predicate *predicate;
    Node *keys[2];
    int first_input, distance_input;
    List *boxes, *before, *after; /* as in custom_exprs */
    List *filters;                /* apply to an outer join's result */

    /* From estimate_join. */
    double vertices[2];
    Cost key_costs[2];
    Selectivity selectivity; /* the share of all pairs whose boxes meet */
    bool is_sampled;
    double candidates;
} Request;

static inline bool is_implied(const Request *request) {
    return request->call != (Node *)request->condition->clause;
}

/* Chooses the clause that the index is to answer, and sorts the others. Returns false if there is none. */
bool find_condition(Request *request);

/* Whether the inputs give every column that the join's clauses and result need. */
bool has_columns(const Request *request);

/* Whether the expression is a table's column that may be sampled. */
bool find_column(PlannerInfo *root, Node *expression, Column *found);

/* The planner gives a function 1,000 rows, and a table that was never analyzed at least ten pages of them. */
static inline bool is_guess(const RelOptInfo *table) {
    return table->rtekind == RTE_RELATION ? table->pages == 10 && table->allvisfrac == 0
                                          : table->rtekind != RTE_VALUES && table->tuples == 1000;
}

typedef struct {
    int meeting, all;
} Meetings;

/* Counts the pairs whose boxes meet in samples of both tables. False if a key is not a table's column. */
bool sample_meetings(const Request *request, Meetings *meetings);

void recall_install(void);

/* The first keeps what PostGIS has estimated for clauses. The second gives that to a table's join clauses. */
void note_estimates(PlannerInfo *root, List *clauses);
void recall_estimates(PlannerInfo *root, const RelOptInfo *table);

/* Adds the paths that beat stock's, and prices stock's to match. Returns false if it leaves all as it is. */
bool offer_joins(Request *request);

/* One way to run the join. Its costs leave out the other clauses and the result's expressions. */
typedef struct {
    Path *paths[3]; /* as in custom_plans */
    int probe_input, workers;
    bool is_partial_build, narrows_probe, expects_whole_probe;
    List *indexes;    /* if it narrows the probe input */
    Column probe_key; /* if there is a WHOLE_PROBE */
    Cost startup_cost, total_cost;
    Cost own_cost; /* without the inputs */
} Strategy;

/* The indexes through which the input's rows that meet the other input's can be read, or NIL. */
List *narrowing_indexes(const Request *request, int probe_input);
Path *narrow_scan(const Request *request, int probe_input, List *indexes, int workers);

/* Such a scan cannot test a row against its condition, and need not, since the join compares the boxes. */
void drop_rechecks(Plan *scan);

/* Makes a path whose rows and costs are still to be set. */
CustomPath *create_join_path(const Request *request, const Strategy *strategy);

#endif
