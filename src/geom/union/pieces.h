/* The canceller's patches, prepared for overlay: thinned where they pile up, and sorted into groups that
 * have nothing to do with each other. */
#ifndef SELION_GEOM_UNION_PIECES_H
#define SELION_GEOM_UNION_PIECES_H

#include "geom/union/cancel.h"
#include "geom/union/hands.h"

/* Closed chains of weight 1 that wind nowhere negatively. */
typedef struct {
    Box box;
    Chain *chains;
    uint32_t chain_count, point_count;
    bool is_one_ring;
    bool is_owner; /* of one allocation for the chains and their points */
} Piece;

/* A zeroed Pieces is empty. */
typedef struct {
    Buffer list; /* of Piece */
    Buffer chains;
    bool has_joined; /* some are of several polygons, and which those are can depend on the order of rows */
    Buffer scratch[4];
} Pieces;

/* The pieces point into the canceller. */
bool pieces_collect(Pieces *pieces, Canceller *canceller, Error *error);

/* Replaces each few pieces that all overlap by their union, until there are no such. Otherwise the overlay
 * would compute every crossing in a pile, of which nearly none shows. Leaves near pieces together. */
bool pieces_thin(Pieces *pieces, Hands *hands, Error *error);

/* Visits the pairs of pieces whose boxes may meet. *is_done becomes false if the visitor stopped. */
bool pieces_pairs(Pieces *pieces, Hand *hand, bool (*visit)(void *context, uint32_t i, uint32_t j),
                  void *context, bool *is_done);

/* Overlays some pieces in one of the hands. `which` lists their numbers. */
bool pieces_overlay(const Pieces *pieces, const uint32_t *which, size_t count, Hand *hand);

void pieces_clear(Pieces *pieces);
void pieces_free(Pieces *pieces);

#endif
