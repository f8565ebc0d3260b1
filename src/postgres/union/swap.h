/* Puts Selion's unions in place of PostGIS's, in the planner's copy of a query. */
#ifndef SELION_POSTGRES_UNION_SWAP_H
#define SELION_POSTGRES_UNION_SWAP_H

#include "nodes/pathnodes.h"

/* This comes before planning, since a plan fixes an aggregate's state type. */
void union_swap(Query *query);

/* Has the planner expect as small a state of selion_memunion as of ST_MemUnion, whose plans it then gets. */
void union_adjust_state_sizes(PlannerInfo *root);

bool union_is_selion_aggregate(Oid function);

#endif
