/* Gives the scan of a query's only table the workers that its geometries are worth. */
#ifndef SELION_POSTGRES_SCAN_COSTS_H
#define SELION_POSTGRES_SCAN_COSTS_H

#include "nodes/pathnodes.h"

/* Returns by how much the plan's cost will overstate what compiling its expressions could speed up. */
Cost scan_adjust_paths(PlannerInfo *root, RelOptInfo *relation);

#endif
