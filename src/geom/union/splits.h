/* Puts into an overlay's edges the points that a round of noding has found. */
#ifndef SELION_GEOM_UNION_SPLITS_H
#define SELION_GEOM_UNION_SPLITS_H

#include "geom/union/overlay.h"

/* The point is neither end of the edge. */
typedef struct {
    Xy point;
    uint32_t edge;
} Split;

/* is_node moves with the points. If `parts` is not NULL, the numbers of the new edges are listed there. */
bool overlay_apply_splits(Overlay *overlay, Buffer *parts);

/* Moves the points at which edges were last split, wherever they occur, to a grid. */
void overlay_snap_splits(Overlay *overlay, double tolerance);

#endif
