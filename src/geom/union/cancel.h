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
    bool is_unmerged;          /* appended edges have not met the others */
};

enum {
    LONGEST_CHAIN = 1024,
    LEAST_LIMIT = 4096,
    IDLE_EDGES = 1 << 16,
    IDLE_SHIFT = 3,
    LARGE_LIMIT = 1 << 20, /* from here on, memory matters more than the last few percent of hits */
};

static inline bool is_same_point(const Xy *a, const Xy *b) {
    return memcmp(a, b, sizeof(Xy)) == 0; // NOLINT(bugprone-suspicious-memory-comparison): there is no -0
}

static inline uint32_t patch_count(const Canceller *canceller) {
    return (uint32_t)BUFFER_COUNT(&canceller->patches, Patch);
}

static inline size_t live_edges(const Canceller *canceller) {
    return canceller->added - canceller->cancelled;
}

/* Whether so many edges have cancelled nothing, as those of buffers do, that fewer meet the table, and
 * they get no second chance. The first that cancels ends it. */
static inline bool canceller_is_idle(const Canceller *canceller) {
    return canceller->cancelled == 0 && canceller->added >= IDLE_EDGES;
}

/* Empties it, and prepares for this many points. */
bool canceller_reset(Canceller *canceller, size_t points);

/* Adds closed edges of weight 1 that wind nowhere negatively, as a patch. */
bool canceller_add(Canceller *canceller, const Edges *edges, Patch patch);

/* The patch that a chain of the canceller's edges belongs to by now. */
uint32_t canceller_patch_of(Canceller *canceller, Chain chain);

/* What follows is shared with merge.c. */

/* An edge, its slot in the table, and what the slot holds besides the edge's number. */
typedef struct {
    uint32_t edge, slot, tag;
} Probe;

/* Edges from `edge` on, and their reverses, which end at the point `reverse` + `length`. */
typedef struct {
    uint32_t edge, reverse, length;
} Run;

/* One in 2 to this power of a chain's edges meets the table. */
static inline int selection_shift(uint32_t points) {
    return points < 24 ? 0 : points < 96 ? 2 : 3;
}

/* Lists those edges, and starts to fetch their slots. What a long chain selects, a shorter one does too. */
size_t canceller_select(const Canceller *canceller, uint32_t first, uint32_t length, Probe *probes);

/* Makes room for so many points, and empties the table, which gets at least half a slot for each edge that
 * would be selected from `points`. */
bool canceller_set_limit(Canceller *canceller, size_t limit, size_t points);

/* Refuses if that would pile up area. It takes the weights of two edges. */
bool canceller_join_patches(Canceller *canceller, int32_t weight, int32_t other_weight);

/* For a run of the usual length. */
static inline void fetch_around(const Edges *edges, uint32_t edge) {
    for (intptr_t bytes = -128; bytes <= 128; bytes += 64)
        __builtin_prefetch((const void *)((uintptr_t)(edges->points + edge) + bytes));
    __builtin_prefetch(edges->weights + edge);
}

static inline bool is_reverse(const Edges *edges, size_t edge, size_t other) {
    const Xy *points = edges->points;
    return edges->weights[other] && edges->weights[edge] &&
           is_same_point(points + other, points + edge + 1) &&
           is_same_point(points + other + 1, points + edge);
}

/* The run around an edge and its reverse, which lies before it. */
static inline Run run_around(const Edges *edges, size_t edge, size_t reverse) {
    const Xy *points = edges->points;
    const int32_t *weights = edges->weights;
    const int32_t weight = weights[reverse];
    size_t ahead = 0, behind = 0;
    while (weights[edge + ahead] && ahead <= reverse && weights[reverse - ahead] == weight &&
           is_same_point(points + edge + ahead + 1, points + reverse - ahead))
        ahead++;
    while (behind < edge && weights[edge - behind - 1] && weights[reverse + behind + 1] == weight &&
           is_same_point(points + edge - behind - 1, points + reverse + behind + 2))
        behind++;
    return (Run){(uint32_t)(edge - behind), (uint32_t)(reverse + 1 - ahead), (uint32_t)(ahead + behind)};
}

static inline void cancel_run(Canceller *canceller, Run run) {
    memset(canceller->edges.weights + run.edge, 0, run.length * sizeof(int32_t));
    memset(canceller->edges.weights + run.reverse, 0, run.length * sizeof(int32_t));
    canceller->cancelled += 2 * (uint64_t)run.length;
}

#endif
