/* CUB is slow to compile, so it is used in this file alone. */
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "cuda/runtime.h"

namespace gpu {

struct SaturatingSum {
    __host__ __device__ uint32_t operator()(uint32_t a, uint32_t b) const {
        return a + b < a ? UINT32_MAX : a + b;
    }
};

void device_sum(Stream stream, void *room, size_t &room_size, uint32_t *numbers, uint32_t count) {
    require(cub::DeviceScan::ExclusiveScan(room, room_size, numbers, numbers, SaturatingSum{}, 0U, count,
                                           native(stream)));
}

void device_sum(Stream stream, void *room, size_t &room_size, uint64_t *numbers, uint32_t count) {
    require(cub::DeviceScan::ExclusiveSum(room, room_size, numbers, numbers, count, native(stream)));
}

void device_sort(Stream stream, void *room, size_t &room_size, uint64_t *keys[2], uint32_t *values[2],
                 uint32_t count, int bits) {
    cub::DoubleBuffer<uint64_t> key_pair(keys[0], keys[1]);
    cub::DoubleBuffer<uint32_t> value_pair(values[0], values[1]);
    require(cub::DeviceRadixSort::SortPairs(room, room_size, key_pair, value_pair, count, 0, bits,
                                            native(stream)));
    if (key_pair.selector)
        std::swap(keys[0], keys[1]);
    if (value_pair.selector)
        std::swap(values[0], values[1]);
}

} // namespace gpu
