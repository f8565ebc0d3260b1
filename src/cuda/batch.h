/* Writes features as an Arrow batch, with the schema and the bytes of the CPU's. */
#ifndef SELION_CUDA_BATCH_H
#define SELION_CUDA_BATCH_H

#include "cuda/arrays.h"
#include "cuda/projection.h"
#include "cuda/stages.h"

namespace gpu {

struct Table {
    const Layout *layout;
    const Profile *profile; /* on the host */
    selion_layer layer;
    Projection projection;
    bool on_host;
    size_t largest_on_host;
};

struct Batch {
    Array array; /* its length is 0 if there are only problems */
    uint64_t vertices;
    std::vector<Problem> problems;
};

Batch write_batch(Work &work, const Table &table, const Features &features);

/* Leaves written buffers where the table wants them. */
void deliver(Work &work, const Table &table, Storage &storage);

/* Its two halves. The first adds SELION_INVALID_TEXT to the problems. */
std::vector<Array> write_columns(Work &work, const Table &table, const Features &features,
                                 const Selection &rows);
Array write_geometry(Work &work, const Table &table, const Features &features, const Selection &rows,
                     uint64_t &vertex_count);

} // namespace gpu

#endif
