#include "osm/store.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20, LARGEST_SLAB = 64 << 20 };

typedef struct {
    void *start;
    size_t size;
} Slab;

static size_t aligned(size_t size, size_t alignment) {
    return (size + alignment - 1) / alignment * alignment;
}

void store_init(Store *store, uint64_t limit) {
    *store = (Store){.limit = limit, .spill_file = -1};
    pthread_mutex_init(&store->lock, NULL);
}

void store_free(Store *store) {
    for (size_t i = 0; i < BUFFER_COUNT(&store->slabs, Slab); i++)
        munmap(BUFFER_ITEMS(&store->slabs, Slab)[i].start, BUFFER_ITEMS(&store->slabs, Slab)[i].size);
    buffer_free(&store->slabs);
    if (store->spill_file >= 0)
        close(store->spill_file);
    pthread_mutex_destroy(&store->lock);
}

/* Slabs double, so a small file takes little. Huge pages save most of the page faults and TLB misses. */
static bool add_slab(Store *store, size_t needed) {
    const size_t size = aligned(MAX(needed, MIN(2 * store->resident, LARGEST_SLAB)), HUGE_PAGE);
    Slab *slab = buffer_reserve(&store->slabs, sizeof *slab);
    void *start =
        slab ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
    if (start == MAP_FAILED)
        return false;
    if (store->resident)
        madvise(start, size, MADV_HUGEPAGE);
    *slab = (Slab){start, size};
    store->slabs.size += sizeof *slab;
    store->free_start = start;
    store->free_end = store->free_start + size;
    return true;
}

void *store_allocate(Store *store, size_t size, StoreShare share) {
    size = aligned(size + !size, STORE_ALIGNMENT);
    void *start = NULL;
    pthread_mutex_lock(&store->lock);
    if (store->resident + size <= store->limit / 100 * share &&
        (size <= (size_t)(store->free_end - store->free_start) || add_slab(store, size))) {
        start = store->free_start;
        store->free_start += size;
        store->resident += size;
    }
    pthread_mutex_unlock(&store->lock);
    return start;
}

/* Not /tmp, which is often kept in memory. */
static const char *spill_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

static bool fail_spill(Error *error) {
    return fail_errno(
        error, "the file needs more memory than --memory allows, and the rest cannot go to %s (TMPDIR)",
        spill_folder());
}

static bool reserve_in_file(Store *store, size_t size, uint64_t *offset, Error *error) {
    pthread_mutex_lock(&store->lock);
    if (store->spill_file < 0) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/selion-XXXXXX", spill_folder());
        store->spill_file = mkostemp(path, O_CLOEXEC);
        if (store->spill_file >= 0)
            unlink(path);
    }
    const bool ok = store->spill_file >= 0 || fail_spill(error);
    *offset = store->spilled;
    store->spilled += aligned(size, STORE_ALIGNMENT);
    pthread_mutex_unlock(&store->lock);
    return ok;
}

bool store_put(Store *store, const void *data, size_t size, StoreShare share, StoreRef *ref, Error *error) {
    void *start = store_allocate(store, size, share);
    if (start) {
        *ref = (uintptr_t)memcpy(start, data, size);
        return true;
    }
    uint64_t offset;
    if (!reserve_in_file(store, size, &offset, error))
        return false;
    *ref = offset | STORE_SPILLED;
    for (size_t done = 0; done < size;) {
        const ssize_t count =
            pwrite(store->spill_file, (const char *)data + done, size - done, (off_t)(offset + done));
        if (count < 0)
            return fail_spill(error);
        done += (size_t)count;
    }
    return true;
}

bool store_read_spilled(const Store *store, StoreRef ref, size_t size, void *out, Error *error) {
    errno = EIO;
    return pread(store->spill_file, out, size, (off_t)(ref & ~STORE_SPILLED)) == (ssize_t)size ||
           fail_errno(error, "cannot read back a temporary file in %s", spill_folder());
}
