/* The boxes of a geometry column, on a few pages of its table. */
#ifndef SELION_POSTGRES_JOIN_SAMPLE_H
#define SELION_POSTGRES_JOIN_SAMPLE_H

#include "storage/block.h"

#include "geom/box.h"

enum { SAMPLE_ROWS = 256 };

typedef struct {
    Oid table;
    int32 column;
    BlockNumber pages;
} Column;

typedef struct {
    int count;
    FloatBox boxes[SAMPLE_ROWS];
} Sample;

/* False where reading would have a side effect, or is impossible. */
bool may_sample(void);

/* The table is locked. Different seeds take different pages. */
void take_sample(const Column *column, uint32 seed, Sample *sample);

#endif
