/* Locates many points in one small polygon, eight at a time, leaving the doubtful ones to locate_point. */
#ifndef SELION_GEOM_SIEVE_H
#define SELION_GEOM_SIEVE_H

#include "geom/locate.h"

enum { SIEVE_MAX_RUNS = 64, SIEVE_LANES = 8 };

/* The polygon in single precision, moved and scaled into the unit square. */
typedef struct {
    const Run *runs;
    uint32_t run_count;
    Xy origin;
    double scale;
    float margin;
    RtreeNode boxes[SIEVE_MAX_RUNS / RTREE_FANOUT];
    float x[SIEVE_MAX_RUNS][RUN_EDGES + 1], y[SIEVE_MAX_RUNS][RUN_EDGES + 1];
} Sieve;

/* Returns false if the shape, or this processor, does not suit, or if so few points would not pay. */
bool sieve_prepare(Sieve *sieve, const Shape *shape, uint32_t points);

/* Gives each point LOCATION_INSIDE, LOCATION_OUTSIDE or LOCATION_UNSURE. Neighbours in the list should be
 * neighbours in the plane. */
void sieve_locate(const Sieve *sieve, const Xy *points, uint32_t count, uint8_t *locations);

#endif
