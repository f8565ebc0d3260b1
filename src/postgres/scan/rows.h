/* A parallel scan that shares a table out by rows, where PostgreSQL's shares it by pages. */
#ifndef SELION_POSTGRES_SCAN_ROWS_H
#define SELION_POSTGRES_SCAN_ROWS_H

#include "nodes/pathnodes.h"

void row_scan_install(void);

/* Makes one of a parallel sequential scan, or returns that scan if it cannot. */
Path *row_scan_path(PlannerInfo *root, Path *scan);

#endif
