/* Gives scans the workers that their geometries are worth. */
#ifndef SELION_POSTGRES_SCAN_COSTS_H
#define SELION_POSTGRES_SCAN_COSTS_H

#include "nodes/pathnodes.h"

/* For a query's only table, or a partition of it. Returns by how much the plan's cost will overstate what
 * compiling its expressions could speed up. */
Cost scan_adjust_paths(PlannerInfo *root, RelOptInfo *relation);

/* In a join, the rows that reach the outputs are known only at the end. So each table is offered a parallel
 * scan in case, and the last join is charged for the outputs. That returns the same as above. */
void scan_offer_to_join(PlannerInfo *root, RelOptInfo *relation);
Cost scan_adjust_join(PlannerInfo *root, RelOptInfo *join);

#endif
