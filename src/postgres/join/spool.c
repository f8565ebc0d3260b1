#include "postgres.h"

#include "commands/tablespace.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "base/machine.h"
#include "postgres/join/spool.h"

enum { FIRST_BLOCK_SIZE = 4096, MAX_TRANSFER = 8 << 20 };

void *allocate_in_huge_pages(MemoryContext context, size_t size) {
    char *start = MemoryContextAllocHuge(context, size);
    prefer_huge_pages(start, size);
    return start;
}

void file_write(File file, uint64 offset, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        CHECK_FOR_INTERRUPTS();
        ssize_t written = FileWrite(file, (char *)bytes + done, Min(size - done, MAX_TRANSFER),
                                    (off_t)(offset + done), WAIT_EVENT_BUFFILE_WRITE);
        if (written <= 0)
            ereport(ERROR, errcode_for_file_access(),
                    errmsg("could not write to file \"%s\": %m", FilePathName(file)));
        done += written;
    }
}

void file_read(File file, uint64 offset, void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        CHECK_FOR_INTERRUPTS();
        ssize_t got = FileRead(file, (char *)bytes + done, Min(size - done, MAX_TRANSFER),
                               (off_t)(offset + done), WAIT_EVENT_BUFFILE_READ);
        if (got == 0)
            errno = ENODATA;
        if (got <= 0)
            ereport(ERROR, errcode_for_file_access(),
                    errmsg("could not read file \"%s\": %m", FilePathName(file)));
        done += got;
    }
}

void spool_space_close(SpoolSpace *space) {
    if (space->file > 0)
        FileClose(space->file);
    space->file = 0;
    space->file_size = 0;
}

static void add_block(Spool *spool, SpoolBlock block) {
    MemoryContext caller = MemoryContextSwitchTo(spool->space->context);
    spool->blocks = lappend(spool->blocks, memcpy(palloc(sizeof block), &block, sizeof block));
    MemoryContextSwitchTo(caller);
}

static void write_open_block(Spool *spool) {
    SpoolSpace *space = spool->space;
    if (space->file <= 0) {
        PrepareTempTablespaces();
        space->file = OpenTemporaryFile(false);
    }
    size_t size = spool->next - spool->start;
    file_write(space->file, space->file_size, spool->start, size);
    add_block(spool, (SpoolBlock){NULL, space->file_size, size});
    space->file_size += size;
    spool->next = spool->start;
}

static bool take_memory(SpoolSpace *space, size_t size) {
    if (!space->memory_used || pg_atomic_read_u64(space->memory_used) + size > space->memory_limit)
        return false;
    pg_atomic_fetch_add_u64(space->memory_used, (int64)size);
    return true;
}

void spool_make_room(Spool *spool, size_t size) {
    size_t old_size = spool->end - spool->start;
    size_t usual_size = Min(Max(FIRST_BLOCK_SIZE, 4 * old_size), spool->space->max_block_size);
    size_t new_size = Max(size, usual_size);
    if (spool->start && take_memory(spool->space, old_size)) {
        spool_close(spool);
    } else if (spool->start) {
        write_open_block(spool);
        if (new_size == old_size)
            return;
        pfree(spool->start);
    }
    spool->start = spool->next = allocate_in_huge_pages(spool->space->context, new_size);
    spool->end = spool->start + new_size;
}

void spool_close(Spool *spool) {
    if (spool->start)
        add_block(spool, (SpoolBlock){spool->start, 0, spool->next - spool->start});
    spool->start = spool->next = spool->end = NULL;
}

void spool_read(const Spool *spool, const SpoolBlock *block, void *records) {
    if (block->bytes)
        memcpy(records, block->bytes, block->size);
    else
        file_read(spool->space->file, block->offset, records, block->size);
}

void spool_free_block(SpoolBlock *block) {
    if (block->bytes)
        pfree(block->bytes);
    block->bytes = NULL;
}
