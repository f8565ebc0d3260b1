/* A hash of a table's values that does not depend on how its rows are cut into batches. */
#ifndef SELION_CLI_CHECKSUM_H
#define SELION_CLI_CHECKSUM_H

#include "base/error.h"

typedef struct Checksum Checksum;

/* Takes the types that the OSM reader yields. Returns NULL when out of memory. */
Checksum *checksum_new(const struct ArrowSchema *schema);
void checksum_free(Checksum *checksum);
/* The arrays have no offset, and null values no bytes. */
void checksum_add(Checksum *checksum, const struct ArrowArray *array);
uint64_t checksum_value(const Checksum *checksum);

#endif
