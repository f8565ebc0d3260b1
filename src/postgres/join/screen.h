/* PostGIS finds its query's box anew for each entry of an index. This gives it only the entries near that
 * box. */
#ifndef SELION_POSTGRES_JOIN_SCREEN_H
#define SELION_POSTGRES_JOIN_SCREEN_H

#include "nodes/execnodes.h"

#include "geom/box.h"

typedef struct {
    FloatBox box;
    PGFunction stock_test;
    Datum query;
} Screen;

/* For a scan that is about to start, until its next rescan. Does nothing unless it searches such an index. */
void screen_scan(Screen *screen, PlanState *input, MemoryContext scratch);

#endif
