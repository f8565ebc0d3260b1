/* A value of any Field, and so a whole row, as one run of bytes. Both return false or NULL when out of
 * memory. */
#ifndef SELION_IO_PACKED_ROW_H
#define SELION_IO_PACKED_ROW_H

#include "io/builder.h"

bool pack_value(Buffer *out, const Field *field, const struct ArrowArray *array, int64_t row);
/* Returns the end of the value. */
const uint8_t *unpack_value(const uint8_t *in, Builder *builder);

#endif
