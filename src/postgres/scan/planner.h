/* The planner's hook, which swaps aggregates before planning and functions after it, and the costs of scans.
 */
#ifndef SELION_POSTGRES_SCAN_PLANNER_H
#define SELION_POSTGRES_SCAN_PLANNER_H

void planner_install(void);

#endif
