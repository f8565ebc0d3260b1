/* What Selion calls of CUB's header of this name, for clang-tidy. */
#include <cuda_runtime.h>

namespace cub {

struct DeviceScan {
    template <class T, class Operation>
    static cudaError_t ExclusiveScan(void *room, size_t &room_size, const T *in, T *out, Operation operation,
                                     T first, unsigned count, cudaStream_t stream);
    template <class T>
    static cudaError_t ExclusiveSum(void *room, size_t &room_size, const T *in, T *out, unsigned count,
                                    cudaStream_t stream);
};

} // namespace cub
