#include "base/buffer.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE = 4 << 10, LARGE_BUFFER = 8 << 20 };

bool buffer_grow(Buffer *buffer, size_t extra) {
    if (extra > SIZE_MAX / 4 - buffer->size)
        return false;
    const size_t capacity = MAX(buffer->size + extra + 64, buffer->capacity + buffer->capacity / 2);
    uint8_t *data = realloc(buffer->data, capacity);
    if (!data)
        return false;
    /* A page fault for every 4 KiB costs more than filling it. */
    if (capacity >= LARGE_BUFFER)
        madvise(data - (uintptr_t)data % PAGE, capacity + (uintptr_t)data % PAGE, MADV_HUGEPAGE);
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_free(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){0};
}
