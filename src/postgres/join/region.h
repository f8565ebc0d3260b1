/* The memory that holds a parallel join's index.
 *
 * PostgreSQL's dynamic shared memory comes from /dev/shm, which a container keeps small, and one process has
 * to allocate and free it in small pages, which takes as long as building the index. This is a System V
 * segment instead. It is as large as the join may grow but takes only the pages in use, all participants fill
 * it with huge pages together, and the system removes it when the last has gone, however they end. */
#ifndef SELION_POSTGRES_JOIN_REGION_H
#define SELION_POSTGRES_JOIN_REGION_H

#include "port/atomics.h"
#include "storage/dsm.h"

typedef struct {
    int id;
    size_t size; /* 0 if the system gave none */
    pg_atomic_uint64 populated;
} Region;

/* Both return this process's address of it, which is valid as long as the segment is attached. */
char *region_create(Region *region, size_t size, dsm_segment *segment);
char *region_attach(const Region *region, dsm_segment *segment);

/* Takes a share in providing the first bytes, which saves a fault for each page. */
void region_populate(Region *region, char *address, size_t size);

#endif
