/* Each array in the tree has two running hashes: of its text, and of the row and the number or size of each
 * valid value. */
#include "cli/checksum.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>
#ifdef __x86_64__
#include <xxh_x86dispatch.h>
#endif

#include "base/common.h"

struct Checksum {
    XXH3_state_t *bytes;
    uint64_t shape, rows;
    size_t width; /* of a fixed-size value */
    bool has_offsets, has_text;
    size_t child_count;
    Checksum *children[];
};

Checksum *checksum_new(const struct ArrowSchema *schema) {
    Checksum *checksum = calloc(1, sizeof *checksum + (size_t)schema->n_children * sizeof(Checksum *));
    if (!checksum)
        return NULL;
    const char *format = schema->format;
    checksum->has_text = *format == 'u' || *format == 'z';
    checksum->has_offsets = checksum->has_text || (*format == '+' && format[1] != 's');
    checksum->width = checksum->has_text || *format == '+' ? 0
                      : *format == 'i'                     ? sizeof(int32_t)
                                                           : sizeof(int64_t);
    bool ok = (checksum->bytes = XXH3_createState()) && XXH3_64bits_reset(checksum->bytes) == XXH_OK;
    for (size_t i = 0; ok && i < (size_t)schema->n_children; i++)
        ok = (checksum->children[checksum->child_count++] = checksum_new(schema->children[i]));
    if (ok)
        return checksum;
    checksum_free(checksum);
    return NULL;
}

void checksum_free(Checksum *checksum) {
    if (!checksum)
        return;
    for (size_t i = 0; i < checksum->child_count; i++)
        checksum_free(checksum->children[i]);
    XXH3_freeState(checksum->bytes);
    free(checksum);
}

static uint64_t mix(uint64_t first, uint64_t second) {
    const __uint128_t product =
        (__uint128_t)(first ^ 0x9e3779b97f4a7c15ULL) * (second ^ 0xc2b2ae3d27d4eb4fULL);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Which of up to 64 rows are valid. */
static uint64_t valid_bits(const struct ArrowArray *array, size_t first) {
    const size_t count = MIN((size_t)array->length - first, 64);
    uint64_t bits = UINT64_MAX;
    if (array->null_count && array->buffers[0])
        memcpy(&bits, (const uint8_t *)array->buffers[0] + first / 8, (count + 7) / 8);
    return bits & UINT64_MAX >> (64 - count);
}

void checksum_add(Checksum *checksum, const struct ArrowArray *array) {
    const size_t rows = (size_t)array->length;
    const int32_t *offsets = checksum->has_offsets ? array->buffers[1] : NULL;
    const uint8_t *values = checksum->width ? array->buffers[1] : NULL;
    uint64_t shape = checksum->shape;
    for (size_t first = 0; (offsets || values) && array->null_count != array->length && first < rows;
         first += 64)
        for (uint64_t bits = valid_bits(array, first); bits; bits &= bits - 1) {
            const size_t row = first + (size_t)__builtin_ctzll(bits);
            shape += mix(checksum->rows + row, offsets ? (uint64_t)(offsets[row + 1] - offsets[row])
                                               : checksum->width == sizeof(int32_t)
                                                   ? ((const uint32_t *)values)[row]
                                                   : ((const uint64_t *)values)[row]);
        }
    checksum->shape = shape;
    checksum->rows += rows;
    if (checksum->has_text && offsets && rows && offsets[rows])
        XXH3_64bits_update(checksum->bytes, (const uint8_t *)array->buffers[2] + offsets[0],
                           (size_t)(offsets[rows] - offsets[0]));
    for (size_t i = 0; i < checksum->child_count; i++)
        checksum_add(checksum->children[i], array->children[i]);
}

uint64_t checksum_value(const Checksum *checksum) {
    uint64_t value = mix(mix(checksum->rows, checksum->shape), XXH3_64bits_digest(checksum->bytes));
    for (size_t i = 0; i < checksum->child_count; i++)
        value = mix(value, checksum_value(checksum->children[i]));
    return value;
}
