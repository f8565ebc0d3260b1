/* Replaces stretches of overlapping pieces by their unions, on threads, so that less is left to overlay.
 *
 * That rounds crossings, so stretches that depend on the order of rows would make the last bits of the result
 * depend on it too. They are therefore chosen by the pieces' places and content alone, and joined pieces,
 * which can vary, are flattened only where the overlay could not bear them. */
#ifndef SELION_GEOM_UNION_FLATTEN_H
#define SELION_GEOM_UNION_FLATTEN_H

#include "geom/union/pieces.h"

/* Each few pieces that all overlap, until there are no such. Otherwise the overlay would compute every
 * crossing in a pile, of which nearly none shows. Leaves near pieces together. */
bool flatten_piles(Pieces *pieces, Hands *hands, Error *error);

/* The districts of each large group, which one thread would otherwise overlay. Keeps the groups. */
bool flatten_masses(Pieces *pieces, Hands *hands, Error *error);

#endif
