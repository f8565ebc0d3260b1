/* Append-only storage that stays in memory up to a limit and continues in a temporary file.
 * Spilled bytes are read with pread, since a mapping would count as resident. Any thread may use it. */
#ifndef SELION_OSM_STORE_H
#define SELION_OSM_STORE_H

#include <pthread.h>

#include "base/buffer.h"
#include "base/error.h"

/* An address, or an offset in the file plus STORE_SPILLED. Either way, adding n moves n bytes on. */
typedef uint64_t StoreRef;

#define STORE_SPILLED ((StoreRef)1 << 62)
enum { STORE_ALIGNMENT = 64 };

/* The percentage of the limit up to which a kind of data stays in memory. What is stored last and read at
 * random gets the rest. */
typedef enum { SHARE_BULK = 75, SHARE_ALL = 100 } StoreShare;

typedef struct {
    pthread_mutex_t lock;
    Buffer slabs;
    uint8_t *free_start, *free_end;
    uint64_t limit, resident, spilled;
    int spill_file;
} Store;

void store_init(Store *store, uint64_t limit);
void store_free(Store *store);

/* Returns uninitialised memory, or NULL if the share is used up. */
void *store_allocate(Store *store, size_t size, StoreShare share);
bool store_put(Store *store, const void *data, size_t size, StoreShare share, StoreRef *ref, Error *error);
bool store_read_spilled(const Store *store, StoreRef ref, size_t size, void *out, Error *error);

/* Returns the bytes themselves, or a copy in `room` if they are spilled, or NULL on failure. */
static inline const void *store_view(const Store *store, StoreRef ref, size_t size, Buffer *room,
                                     Error *error) {
    if (LIKELY(!(ref & STORE_SPILLED)))
        return (const void *)(uintptr_t)ref;
    void *copy = buffer_reset(room, size);
    return (copy ? store_read_spilled(store, ref, size, copy, error) : fail_memory(error)) ? copy : NULL;
}

#endif
