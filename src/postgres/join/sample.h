/* The boxes of a geometry or geography column, on a few pages of its table. */
#ifndef SELION_POSTGRES_JOIN_SAMPLE_H
#define SELION_POSTGRES_JOIN_SAMPLE_H

#include "datatype/timestamp.h"
#include "storage/block.h"

#include "geom/box.h"

enum { SAMPLE_ROWS = 256 };

typedef struct {
    Oid table;
    int32 column;
    BlockNumber pages;
    int32 is_guess; /* the planner takes the table for larger than it may be */
} Column;

typedef struct {
    int count;
    FloatBox boxes[SAMPLE_ROWS];
} Sample;

/* False where reading would have a side effect, or is impossible. */
bool may_sample(void);

/* Whether what a sample showed at that time still counts. */
bool is_recent(TimestampTz sampled_at);

/* The table is locked. Different seeds take different pages. */
void take_sample(const Column *column, uint32 seed, Sample *sample);

#endif
