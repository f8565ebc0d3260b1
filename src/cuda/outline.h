/* Where the strings and the elements of inflated blocks are. */
#ifndef SELION_CUDA_OUTLINE_H
#define SELION_CUDA_OUTLINE_H

#include "cuda/ranges.h"

namespace gpu {

enum { ELEMENT_KINDS = 3 };

struct Tally {
    uint32_t strings, elements[ELEMENT_KINDS], bytes[ELEMENT_KINDS];
};

struct BlockOutline {
    uint32_t raw_start, raw_size;
    Tally count, first;
    Grid grid;
};

/* A way, a relation, a node, or a group of dense nodes. */
struct Entry {
    uint32_t start, size;
    uint32_t block : 31, is_dense : 1;
};

/* A run of the entries of one kind. */
struct Slice {
    const uint8_t *raw;
    const BlockOutline *blocks;
    String *strings;
    const Entry *entries;
    uint32_t count;

    DEVICE ByteRange bytes(uint32_t i) const {
        return {raw + entries[i].start, raw + entries[i].start + entries[i].size};
    }
    DEVICE const BlockOutline &block(uint32_t i) const {
        return blocks[entries[i].block];
    }
    DEVICE String *strings_of(uint32_t i) const {
        return strings + block(i).first.strings;
    }
};

struct Outline {
    uint8_t *raw;
    BlockOutline *blocks;
    uint32_t block_count;
    String *strings;
    Entry *entries[ELEMENT_KINDS];
};

/* Checks each block's structure, and sets its count and its grid. */
void count_blocks(Stream stream, Outline outline, Alarm alarm);
/* Lists what was counted, from each block's `first` on, and judges the strings. */
void list_blocks(Stream stream, Outline outline, uint32_t string_count, const Profile *profile);
/* Makes the strings point into the outline's bytes, which were at another address when they were listed. */
void move_strings(Stream stream, Outline outline, uint32_t string_count, uintptr_t old_raw);

} // namespace gpu

#endif
