/* What it takes to read a table through its GiST index, which the planner and the running join both weigh. */
#ifndef SELION_POSTGRES_JOIN_NARROW_H
#define SELION_POSTGRES_JOIN_NARROW_H

#include <math.h>

/* Nanoseconds. */
#define INDEX_ENTRY 30.0
#define BITMAP_MARK 50.0
#define BITMAP_FETCH 150.0

#define ENTRIES_IN_A_PAGE 200.0

/* The share of an index's pages that so many scattered boxes meet. */
static inline double visited_share(double boxes, double table_rows) {
    return -expm1(-boxes * ENTRIES_IN_A_PAGE / Max(table_rows, 1));
}

/* The time of the one process that makes the bitmap, for each row of the table. */
static inline double bitmap_time(double visited, double found_share) {
    return Max(visited, found_share) * INDEX_ENTRY + found_share * BITMAP_MARK;
}

#endif
