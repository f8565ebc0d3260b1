/* The threads of one union, each with its own working memory. */
#ifndef SELION_GEOM_UNION_HANDS_H
#define SELION_GEOM_UNION_HANDS_H

#include "geom/union/polygons.h"

typedef struct {
    Overlay overlay;
    Buffer chains;
    Polygons polygons;
    char apart[64]; /* so that two threads write to no common cache line */
} Hand;

typedef struct {
    Hand *each;
    int size;
} Hands;

/* Starting a thread takes about as long as overlaying a thousand points. */
static inline int hands_for(const Hands *hands, size_t points) {
    return (int)MIN((size_t)hands->size, 1 + points / 8192);
}

#endif
