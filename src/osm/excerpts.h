/* Node locations for a file whose nodes do not fit in memory.
 *
 * A read from a temporary file for each lookup would take longer than all the rest. So the node map is cut
 * into windows that do fit, and each blob gets an excerpt of the map with just the nodes that it needs:
 *
 *   request   each blob writes the ids that it needs, sorted, in a piece for each window
 *   answer    once for each window: it is loaded, and each blob writes the locations of its piece
 *
 * The node map is then freed. Every byte is written once and read in long runs, whatever the order of the
 * ids. */
#ifndef SELION_OSM_EXCERPTS_H
#define SELION_OSM_EXCERPTS_H

#include "osm/id_map.h"

typedef struct {
    Buffer starts; /* size_t: the first page of each window, then the end. Empty if the nodes fit */
    size_t answered;
    bool is_loaded;
    IdMap loaded;
    Buffer room;
} NodeWindows;

/* A worker's scratch memory, and the excerpt that it used last. */
typedef struct {
    const void *excerpt;
    IdMap map;
    Buffer room, ids, values, bytes;
} ExcerptCache;

struct Index;
struct Worker;

/* Asks for nodes on behalf of the blob's elements before `end_element`. Ways are numbered first, then
 * relations. */
bool worker_request(struct Worker *worker, size_t blob, const Buffer *ids, size_t end_element, Error *error);
/* Returns a map in memory that has the nodes of a blob's element, or NULL on failure. It lowers *end_element
 * to where the map stops serving the following ones. */
const IdMap *worker_node_map(struct Worker *worker, size_t blob, size_t element, size_t *end_element,
                             Error *error);

void excerpt_cache_free(ExcerptCache *cache);
void excerpts_free(struct Index *index);

#endif
