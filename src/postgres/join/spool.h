/* Temporary files, and one process's growing list of records, in memory while that is allowed. */
#ifndef SELION_POSTGRES_JOIN_SPOOL_H
#define SELION_POSTGRES_JOIN_SPOOL_H

#include "nodes/pg_list.h"
#include "port/atomics.h"
#include "storage/fd.h"

#include "base/common.h"

enum { HUGE_PAGE_SIZE = 2 << 20 };

/* For large blocks, where faulting in small pages would cost more than filling them. */
void *allocate_in_huge_pages(MemoryContext context, size_t size);

/* These move all the bytes or raise an error. */
void file_write(File file, uint64 offset, const void *bytes, size_t size);
void file_read(File file, uint64 offset, void *bytes, size_t size);

/* What several spools have in common. A zeroed one with a context and a block size sends all to its file. */
typedef struct {
    MemoryContext context;
    size_t max_block_size;
    pg_atomic_uint64 *memory_used; /* by all processes */
    uint64 memory_limit;
    File file; /* opened on demand */
    uint64 file_size;
} SpoolSpace;

void spool_space_close(SpoolSpace *space);

/* Whole records, in memory or in the file. */
typedef struct {
    char *bytes;
    uint64 offset;
    size_t size;
} SpoolBlock;

typedef struct {
    SpoolSpace *space;
    List *blocks;
    char *start, *next, *end; /* of the open block */
} Spool;

void spool_make_room(Spool *spool, size_t size);

/* Room for one record, valid until the next call. */
static inline void *spool_extend(Spool *spool, size_t size) {
    if (UNLIKELY(size > (size_t)(spool->end - spool->next)))
        spool_make_room(spool, size);
    spool->next += size;
    return spool->next - size;
}

/* Ends the writing, after which spool->blocks has all records. */
void spool_close(Spool *spool);

/* Copies a block's records. */
void spool_read(const Spool *spool, const SpoolBlock *block, void *records);

void spool_free_block(SpoolBlock *block);

#endif
