/* Arrow arrays whose buffers lie together in a few blocks of memory. */
#ifndef SELION_CUDA_ARRAYS_H
#define SELION_CUDA_ARRAYS_H

#include "cuda/storage.h"

namespace gpu {

constexpr size_t NO_BUFFER = SIZE_MAX;

struct Array {
    std::shared_ptr<Storage> storage;
    int64_t length, null_count;
    std::vector<size_t> buffers;
    std::vector<Array> children;
};

/* Hands a batch over. Each of its arrays keeps its storage alive, so that a consumer may move one out. */
void export_array(Work &work, const Array &batch, bool on_host, ArrowDeviceArray *out);

/* Copies `length` rows, from `first` on, of an array that has no offset into storage on the host. */
Array copy_array(const std::shared_ptr<Storage> &storage, const ArrowSchema &schema, const ArrowArray &source,
                 int64_t first, int64_t length);

} // namespace gpu

#endif
