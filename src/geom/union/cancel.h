/* The union's running state: the edges of all polygons so far, less those that met their reverse.
 *
 * Cancelling changes no winding number, so it may happen in any order and in any process, and missing
 * a pair only leaves more for the overlay. Polygons that cancelled edges against each other form a
 * patch. The edges of one patch are closed and wind nowhere negatively, so patches can be overlaid
 * separately. */
#ifndef SELION_GEOM_UNION_CANCEL_H
#define SELION_GEOM_UNION_CANCEL_H

#include "geom/union/edges.h"
#include "geom/union/union.h"

typedef struct {
    Box box;
    double area;              /* the sum over its polygons */
    uint32_t parent;          /* the patch that it joined, or itself */
    uint32_t label : 30;      /* scratch */
    uint32_t is_one_ring : 1; /* it began as one simple ring */
    uint32_t is_joined : 1;   /* others have joined it */
} Patch;

struct Canceller {
    Edges edges;    /* in place of its weight, which is 1, an edge has its patch's number plus one */
    Buffer patches; /* of Patch */
    Buffer slots;   /* of uint32_t: recent edges by the hash of their ends */
    uint32_t limit; /* the count of points at which the cancelled ones are squeezed out */
    uint32_t number_mask;
    int slot_shift;
    uint64_t seed;
    uint64_t added, cancelled; /* edges */
    uint64_t settled;          /* the edges added when it last settled */
    uint64_t stored, selected; /* points, each time they were stored, and edges that met the table */
};

enum {
    LONGEST_CHAIN = 1024,
    LEAST_LIMIT = 4096,
    IDLE_EDGES = 1 << 16,
    LARGE_LIMIT = 1 << 20, /* from here on, memory matters more than the last few percent of hits */
};

static inline bool is_same_point(const Xy *a, const Xy *b) {
    return memcmp(a, b, sizeof(Xy)) == 0; // NOLINT(bugprone-suspicious-memory-comparison): there is no -0
}

static inline uint32_t patch_count(const Canceller *canceller) {
    return (uint32_t)BUFFER_COUNT(&canceller->patches, Patch);
}

/* Whether so many edges have cancelled nothing, as those of buffers do, that they get no second chance. */
static inline bool canceller_is_idle(const Canceller *canceller) {
    return canceller->cancelled == 0 && canceller->added >= IDLE_EDGES;
}

/* Empties it, and prepares for this many points. */
bool canceller_reset(Canceller *canceller, size_t points);

/* Adds closed edges of weight 1 that wind nowhere negatively, as a patch. */
bool canceller_add(Canceller *canceller, const Edges *edges, Patch patch);

/* The two steps of adding. Making room may renumber the patches. */
bool canceller_make_room(Canceller *canceller, size_t extra);
void canceller_add_chain(Canceller *canceller, Chain chain, uint32_t patch);

/* The patch that a chain of the canceller's edges belongs to by now. */
uint32_t canceller_patch_of(Canceller *canceller, Chain chain);

#endif
