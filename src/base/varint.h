/* The numbers of seven bits a byte that Protobuf, Thrift and Parquet share. */
#ifndef SELION_BASE_VARINT_H
#define SELION_BASE_VARINT_H

#include <stdint.h>

enum { LONGEST_VARINT = 10 };

/* Makes a signed number of small magnitude a small unsigned one. */
static inline uint64_t zigzag(uint64_t value) {
    return value << 1 ^ (0 - (value >> 63));
}

/* Returns the end of the bytes. */
static inline uint8_t *put_varint(uint8_t *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *out++ = value | 0x80;
    *out++ = value;
    return out;
}

#endif
