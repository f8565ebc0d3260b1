/* What Selion calls of CUB's header of this name, for clang-tidy. */
#include <cuda_runtime.h>

namespace cub {

template <class T> struct DoubleBuffer {
    DoubleBuffer(T *current, T *alternate);
    int selector;
};

struct DeviceRadixSort {
    template <class Key, class Value>
    static cudaError_t SortPairs(void *room, size_t &room_size, DoubleBuffer<Key> &keys,
                                 DoubleBuffer<Value> &values, unsigned count, int first_bit, int end_bit,
                                 cudaStream_t stream);
};

} // namespace cub
