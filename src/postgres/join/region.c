#include "postgres.h"

#include <sys/mman.h>
#include <sys/shm.h>

#include "miscadmin.h"

#include "postgres/join/region.h"
#include "postgres/join/spool.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* Linux 6.1 */
#endif

enum { POPULATE_STEP = 4 * HUGE_PAGE_SIZE };

static void detach(dsm_segment *segment, Datum address) {
    (void)segment;
    (void)shmdt(DatumGetPointer(address));
}

/* Huge pages need an aligned address, which is cut out of a larger reservation. NULL on failure. */
static char *attach_aligned(const Region *region) {
    size_t room = region->size + HUGE_PAGE_SIZE;
    char *start = mmap(NULL, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    (void)munmap(start, room);
    char *address = shmat(region->id, (void *)TYPEALIGN(HUGE_PAGE_SIZE, start), 0);
    if (address == (void *)-1)
        address = shmat(region->id, NULL, 0);
    return address == (void *)-1 ? NULL : address;
}

char *region_create(Region *region, size_t size, dsm_segment *segment) {
    pg_atomic_init_u64(&region->populated, 0);
    region->size = TYPEALIGN(HUGE_PAGE_SIZE, size);
    region->id = shmget(IPC_PRIVATE, region->size, IPC_CREAT | SHM_NORESERVE | 0600);
    char *address = region->id >= 0 ? attach_aligned(region) : NULL;
    /* Linux lets others attach until the last has detached. */
    if (region->id >= 0)
        (void)shmctl(region->id, IPC_RMID, NULL);
    if (address)
        on_dsm_detach(segment, detach, PointerGetDatum(address));
    else
        region->size = 0;
    return address;
}

char *region_attach(const Region *region, dsm_segment *segment) {
    char *address = region->size ? attach_aligned(region) : NULL;
    if (region->size && !address)
        ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY),
                errmsg("could not attach to the spatial join's shared memory: %m"));
    if (address)
        on_dsm_detach(segment, detach, PointerGetDatum(address));
    return address;
}

void region_populate(Region *region, char *address, size_t size) {
    size = TYPEALIGN_DOWN(HUGE_PAGE_SIZE, size);
    for (uint64 at; (at = pg_atomic_fetch_add_u64(&region->populated, POPULATE_STEP)) < size;) {
        CHECK_FOR_INTERRUPTS();
        size_t step = Min(POPULATE_STEP, size - at);
        /* A huge page can be made only where a small one is. Both calls are hints that may be refused. */
        for (size_t page = at; page < at + step; page += HUGE_PAGE_SIZE)
            address[page] = 0;
        if (madvise(address + at, step, MADV_COLLAPSE) != 0)
            (void)madvise(address + at, step, MADV_POPULATE_WRITE);
    }
}
