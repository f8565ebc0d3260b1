/* Tests the entries of a GiST index against the join's index. */
#ifndef SELION_POSTGRES_JOIN_SIFTER_H
#define SELION_POSTGRES_JOIN_SIFTER_H

#include "access/genam.h"

#include "postgres/join/index.h"

enum { MAX_NEAR_ROWS = 8 * RTREE_FANOUT };

/* The key of a geometry or, with z, of a geography. */
typedef struct {
    struct {
        float min, max;
    } axes[3];
} Ranges;

typedef struct {
    const Row *row;
    FloatBox box;
} NearRow;

typedef struct {
    const JoinIndex *index;
    Input *build;  /* set if the rows' shapes count, and not only their boxes */
    int container; /* the side whose box must cover the other's, or -1 */

    /* The build rows that meet a window around the entries of the present GiST page. */
    const void *page;
    Ranges window;
    uint32 near_count;                                  /* beyond MAX_NEAR_ROWS, they are not listed */
    RtreeNode near_boxes[MAX_NEAR_ROWS / RTREE_FANOUT]; /* in the keys' x and y */
    NearRow near_rows[MAX_NEAR_ROWS];
} Sifter;

static inline void sifter_init(Sifter *sifter, const JoinIndex *index, Input *build, int container) {
    sifter->index = index;
    sifter->build = build;
    sifter->container = container;
    sifter->page = NULL;
}

/* Whether a row with this box, or unless it is a leaf within it, may match a build row. */
bool sifter_keeps(const Sifter *sifter, FloatBox box, bool is_leaf);

/* Makes a scan with one && on PostGIS's keys find what the sifter keeps, until its next rescan. */
void sifter_take_over(Sifter *sifter, IndexScanDesc scan);

#endif
