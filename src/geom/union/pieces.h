/* The canceller's patches as a list that can be sorted, and overlaid a stretch at a time. */
#ifndef SELION_GEOM_UNION_PIECES_H
#define SELION_GEOM_UNION_PIECES_H

#include "geom/union/cancel.h"
#include "geom/union/hands.h"

/* Closed chains of weight 1 that wind nowhere negatively. */
typedef struct {
    Box box;
    Chain *chains;
    uint32_t chain_count, point_count;
    uint32_t key; /* what the list was last sorted by */
    bool is_one_ring;
    bool is_owner; /* of one allocation for the chains and their points */
} Piece;

/* A zeroed Pieces is empty. */
typedef struct {
    Buffer list; /* of Piece */
    Buffer chains;
    bool has_joined; /* some are of several polygons, and which those are can depend on the order of rows */
    Buffer stretches;
    Buffer scratch[3];
} Pieces;

/* Consecutive pieces. */
typedef struct {
    uint32_t first, end;
    size_t points;
} Stretch;

static inline Piece *pieces_list(const Pieces *pieces) {
    return BUFFER_ITEMS(&pieces->list, Piece);
}

static inline uint32_t pieces_count(const Pieces *pieces) {
    return (uint32_t)BUFFER_COUNT(&pieces->list, Piece);
}

/* The pieces point into the canceller. */
bool pieces_collect(Pieces *pieces, Canceller *canceller, Error *error);

/* Pieces with equal keys keep their order. */
bool pieces_sort_by_key(Pieces *pieces, uint32_t key_count);
Stretch pieces_with_key(const Pieces *pieces, uint32_t first);

/* Sorts by a key that pieces share if their boxes meet, directly or through others. Such groups have nothing
 * to do with each other. */
bool pieces_group(Pieces *pieces, Hand *hand);

/* Visits the pairs of pieces whose boxes may meet. *is_done becomes false if the visitor stopped. */
bool pieces_pairs(Pieces *pieces, Hand *hand, bool (*visit)(void *context, uint32_t i, uint32_t j),
                  void *context, bool *is_done);

/* Leaves their union as the outline of the hand's overlay. */
bool pieces_overlay(const Pieces *pieces, Stretch stretch, Hand *hand);

void piece_release(Piece *piece);
void pieces_clear(Pieces *pieces);
void pieces_free(Pieces *pieces);

#endif
