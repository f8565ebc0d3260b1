#ifndef SELION_OSM_ID_SORT_H
#define SELION_OSM_ID_SORT_H

#include "base/buffer.h"

/* Sorts a list of int64_t and drops repeats. It may swap the two buffers. Returns false when out of memory.
 */
bool sort_distinct_ids(Buffer *ids, Buffer *spare);

#endif
