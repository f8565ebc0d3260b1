/* What a join takes: Selion's in cost.c, and stock's in rivals.c. */
#ifndef SELION_POSTGRES_JOIN_COST_H
#define SELION_POSTGRES_JOIN_COST_H

#include "postgres/join/narrow.h"
#include "postgres/join/request.h"
#include "postgres/workload.h"

void estimate_join(Request *request);

static inline double table_rows(const RelOptInfo *input) {
    return IS_SIMPLE_REL(input) ? Max(input->tuples, input->rows) : input->rows;
}

/* For a row that an index has found. */
static inline Cost fetch_cost(const RelOptInfo *table) {
    return workload_cost(BITMAP_FETCH) + table->cheapest_total_path->total_cost / Max(1, table_rows(table));
}

/* Whether a test follows both outlines to their ends, and does not stop at the first contact. */
static inline bool traces_edges(const Request *request) {
    SpatialRelation relation = request->predicate->relation;
    return Min(request->vertices[LEFT], request->vertices[RIGHT]) > 1 && relation != RELATION_INTERSECTS &&
           relation != RELATION_WITHIN_DISTANCE;
}

static inline bool stops_at_first_match(const Request *request) {
    return request->type == JOIN_SEMI || request->type == JOIN_ANTI;
}

static inline double tested_pairs(const Request *request) {
    return stops_at_first_match(request) ? Min(request->candidates, 2 * request->inputs[LEFT]->rows)
                                         : request->candidates;
}

/* By how much workers divide the work on an input. They take whole pages, so a few cannot keep all busy. */
double sharing(const Request *request, int input, int workers);

bool fits_in_memory(const Request *request, int build_input);

void cost_strategy(const Request *request, Strategy *strategy);
void cost_narrow_scan(const Request *request, int probe_input, Path *scan);

/* The nanoseconds that reading and probing with the whole input takes for each row of its table. */
double whole_scan_time(const Request *request, int probe_input);

/* The declared cost of the other clauses and of the result, for all participants together. */
QualCost other_costs(const Request *request);

/* The real cost of the functions of geometries that the query applies to each row of the join. */
Cost output_work(const Request *request);

/* The real cost of what the query does with the matches, and of all that workers could share. */
Cost result_work(const Request *request);
Cost shareable_work(const Request *request, const Strategy *serial);

bool has_spatial_index(PlannerInfo *root, const RelOptInfo *input);

/* Whether the other input's size is a guess, so that stock might be done after two quick lookups. */
bool may_be_few_lookups(const Request *request, int inner);

/* Whether the serial strategy is faster than PostgreSQL's index lookups or joins on other clauses. */
bool beats_stock(const Request *request, const Strategy *strategy);

/* Gives stock's nested loops for this join costs that can be compared with Selion's. */
void reprice_loops(const Request *request, bool has_rival);

#endif
