#include "geom/union/union.h"

#include <stdlib.h>

#include "geom/union/dissolve.h"
#include "geom/union/intake.h"
#include "geom/union/merge.h"

struct UnionTools {
    Intake intake;
    Canceller *canceller;
    Dissolver *dissolver;
    int threads;
};

UnionTools *union_tools_create(int threads, bool (*interrupted)(void)) {
    UnionTools *tools = calloc(1, sizeof *tools);
    if (!tools)
        return NULL;
    tools->threads = threads;
    tools->intake.overlay.interrupted = interrupted;
    if ((tools->canceller = canceller_create()) &&
        (tools->dissolver = dissolver_create(threads, interrupted)))
        return tools;
    union_tools_free(tools);
    return NULL;
}

void union_tools_free(UnionTools *tools) {
    if (!tools)
        return;
    intake_free(&tools->intake);
    canceller_free(tools->canceller);
    dissolver_free(tools->dissolver);
    free(tools);
}

Canceller *union_borrow_canceller(UnionTools *tools, size_t points) {
    return canceller_reset(tools->canceller, points) ? tools->canceller : NULL;
}

bool union_add(UnionTools *tools, Canceller *canceller, const Geometry *geometry, Flaw *flaw, Error *error) {
    *flaw = FLAW_NONE;
    Part polygon;
    for (Parts parts = geometry_parts(geometry); parts_next(&parts, &polygon);)
        if (tools->intake.overlay.interrupted() || !intake_add(&tools->intake, polygon, canceller, flaw))
            return overlay_fail(&tools->intake.overlay, error);
    return true;
}

bool union_finish(UnionTools *tools, Canceller *canceller, size_t *size, Error *error) {
    if (!merge_cancel(canceller, tools->threads, tools->intake.overlay.interrupted, error))
        return false;
    if (!canceller_settle(canceller))
        return fail_memory(error);
    if (!dissolver_run(tools->dissolver, canceller, error))
        return false;
    *size = dissolver_result_size(tools->dissolver);
    return true;
}

void union_write(const UnionTools *tools, int32_t srid, uint8_t *bytes) {
    dissolver_write_result(tools->dissolver, srid, bytes);
}
