#include "base/buffer.h"

#include <stdlib.h>

#include "base/machine.h"

bool buffer_grow(Buffer *buffer, size_t extra) {
    if (extra > SIZE_MAX / 4 - buffer->size)
        return false;
    const size_t capacity = MAX(buffer->size + extra + 64, buffer->capacity + buffer->capacity / 2);
    uint8_t *data = realloc(buffer->data, capacity);
    if (!data)
        return false;
    prefer_huge_pages(data, capacity);
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_free(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){0};
}
