/* A scan of long rows spends most of its time waiting for memory, since the processor cannot guess the next
 * page. But a table that was read in order mostly lies in consecutive buffers. A wrong guess costs little,
 * and cannot fault. The loops over vertices fetch ahead in the same way; this covers what lies between. */
#ifndef SELION_POSTGRES_SCAN_PREFETCH_H
#define SELION_POSTGRES_SCAN_PREFETCH_H

#include "storage/bufmgr.h"
#include "storage/bufpage.h"

#include "geom/geometry.h"

/* Fetches the next page's header, and its bytes around the place where this value starts. */
static inline void prefetch_next_page(const void *value) {
    uintptr_t start = (uintptr_t)value;
    prefetch_page_ahead((const void *)(start - (start - (uintptr_t)BufferBlocks) % BLCKSZ));
    for (uintptr_t line = start - 128; line <= start + 64; line += 64)
        prefetch_page_ahead((const void *)line);
}

/* Fetches the start of each row in the buffer after this one, and the header of the buffer after that. That
 * buffer is not pinned and may hold anything, so what is read there serves only as a hint. */
static inline void prefetch_next_rows(Buffer buffer) {
    if (buffer <= 0 || buffer >= NBuffers)
        return;
    const char *page = BufferGetBlock(buffer + 1);
    const volatile PageHeaderData *header = (const PageHeaderData *)page;
    size_t end = header->pd_lower;
    prefetch_page_ahead(page);
    for (size_t i = 0; i < 16 && SizeOfPageHeaderData + i * sizeof(ItemIdData) < end; i++) {
        uintptr_t row = (uintptr_t)page + header->pd_linp[i].lp_off;
        __builtin_prefetch((const void *)row);
        __builtin_prefetch((const void *)(row + 64));
    }
}

#endif
