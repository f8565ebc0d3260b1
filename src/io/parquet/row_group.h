/* A row group, from the batches that it gathers to its encoded bytes. */
#ifndef SELION_IO_PARQUET_ROW_GROUP_H
#define SELION_IO_PARQUET_ROW_GROUP_H

#include "io/parquet/layout.h"

/* A zeroed RowGroup is empty. */
typedef struct {
    Buffer batches; /* struct ArrowArray */
    int64_t rows;
    size_t size; /* of the batches */

    Buffer bytes, chunks;
    Survey survey;
} RowGroup;

/* Takes over the batch. */
bool row_group_add(RowGroup *group, const Table *table, struct ArrowArray *batch, Error *error);
/* Encodes the batches and releases them. Reads only the layout's columns, so any thread may do it. */
bool row_group_encode(RowGroup *group, const FileLayout *layout, ChunkEncoder *encoder, Error *error);
void row_group_free(RowGroup *group);

#endif
