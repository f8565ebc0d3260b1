/* A map from sparse 64-bit ids to eight bytes each, written once and then searched by many threads.
 *
 * Entries lie in pages of up to 256, as 31-bit offsets from the page's first id: 12 bytes an entry. Pages
 * live in a Store; only a directory of their first ids must be in memory. Entries can be added in any order.
 * Ascending stretches are kept as they come, and merged at the end only if there is more than one. Of equal
 * ids the first stays. A zeroed IdMap is empty. */
#ifndef SELION_OSM_ID_MAP_H
#define SELION_OSM_ID_MAP_H

#include "base/machine.h"
#include "osm/location.h"
#include "osm/store.h"

enum { ID_PAGE_ENTRIES = 256 };

/* An absent id gives a location that is not present. */
typedef union {
    Location location;
    StoreRef record;
} IdValue;

#define ID_ABSENT ((IdValue){.location = {NO_COORDINATE, NO_COORDINATE}})

typedef struct {
    Buffer first_ids, pages; /* an int64_t and a StoreRef for each page */
    Buffer run_starts;       /* pages whose first id is not above the id before */
    int64_t last_id;
    Buffer
        buckets; /* for each range of 2^bucket_shift ids, the last page that starts before or at its start */
    int bucket_shift;
} IdMap;

/* One thread's scratch memory and its cache of spilled pages. */
typedef struct {
    Store *store;
    SimdLevel simd;
    size_t cache_size;
    Buffer cache, cached_refs, pages, sorted;
} IdAccess;

/* Reorders the arrays if they are not ascending. */
bool id_map_add(IdMap *map, IdAccess *access, int64_t *ids, IdValue *values, size_t count, StoreShare share,
                Error *error);
/* Adds the entries of another map that is not finished. */
bool id_map_append(IdMap *map, const IdMap *more, Error *error);
bool id_map_finish(IdMap *map, IdAccess *access, StoreShare share, Error *error);
void id_map_free(IdMap *map);

bool id_map_find(const IdMap *map, IdAccess *access, const int64_t *ids, size_t count, IdValue *values,
                 Error *error);

static inline size_t id_map_page_count(const IdMap *map) {
    return BUFFER_COUNT(&map->pages, StoreRef);
}

/* Writes a page's entries in order; the arrays have room for ID_PAGE_ENTRIES. */
bool id_map_read_page(const IdMap *map, IdAccess *access, size_t page, int64_t *ids, IdValue *values,
                      size_t *count, Error *error);

void id_access_free(IdAccess *access);

#endif
