/* For the two files that implement device.h with CUDA's runtime. */
#ifndef SELION_CUDA_RUNTIME_H
#define SELION_CUDA_RUNTIME_H

#include <cuda_runtime.h>

#include "cuda/device.h"

namespace gpu {

inline void require(cudaError_t code) {
    if (code == cudaSuccess)
        return;
    cudaGetLastError();
    if (code == cudaErrorMemoryAllocation)
        throw OutOfRoom{};
    throw Failed{EIO, std::string("the GPU failed: ") + cudaGetErrorString(code)};
}

inline cudaStream_t native(Stream stream) {
    return reinterpret_cast<cudaStream_t>(stream);
}

} // namespace gpu

#endif
