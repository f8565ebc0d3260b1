/* Admits input polygons to the union. Cancelling cannot be undone, and a bow tie or a stray hole winds
 * negatively and would take area from its neighbours. So each polygon is first shown to be plain: its
 * rings are simple and apart, and its holes lie in its area. Any other is rebuilt by the overlay as what
 * its shell encloses, less what its holes enclose. For a valid polygon, that is the polygon. */
#ifndef SELION_GEOM_UNION_INTAKE_H
#define SELION_GEOM_UNION_INTAKE_H

#include "geom/union/cancel.h"
#include "geom/union/overlay.h"

/* Working memory. Zero it and set overlay.interrupted. */
typedef struct {
    Overlay overlay;
    Edges rings, rebuilt;
    Buffer chains;
} Intake;

void intake_free(Intake *intake);

/* Adds a polygon in x and y, or raises *flaw as union_add does. overlay_fail explains a failure. */
bool intake_add(Intake *intake, Part polygon, Canceller *canceller, Flaw *flaw);

#endif
