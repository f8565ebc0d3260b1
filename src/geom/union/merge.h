/* Brings the cancellers of several processes together. Their chains are only appended, and cancel in one pass
 * at the end: of a shuffled coverage, most edges are still there. */
#ifndef SELION_GEOM_UNION_MERGE_H
#define SELION_GEOM_UNION_MERGE_H

#include "geom/union/cancel.h"

/* Another canceller's patches come before its chains, and are renumbered to follow this one's. */
static inline bool merge_append_patch(Canceller *canceller, Patch patch) {
    return buffer_append(&canceller->patches, &patch, sizeof patch);
}

/* Needs room for the chain, which may lie in that room. Its weight is its patch's new number plus one. */
void merge_append_chain(Canceller *canceller, Chain chain);

/* Cancels what has been appended. A failure keeps the canceller's meaning. */
bool merge_cancel(Canceller *canceller, int threads, bool (*interrupted)(void), Error *error);

#endif
