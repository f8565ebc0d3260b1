/* The numbers of seven bits a byte that Protobuf, Thrift and Parquet share. */
#ifndef SELION_BASE_VARINT_H
#define SELION_BASE_VARINT_H

#include <stdint.h>

/* Writes at most ten bytes, and returns their end. */
static inline uint8_t *put_varint(uint8_t *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *out++ = value | 0x80;
    *out++ = value;
    return out;
}

#endif
