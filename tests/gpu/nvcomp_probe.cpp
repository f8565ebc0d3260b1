/* Shows whether nvCOMP stays inside its buffers on corrupt Deflate data. It is not part of the build:
 *
 *   nvcc -I NVCOMP/include nvcomp_probe.cpp -L NVCOMP/lib64 -l:libnvcomp.so.6 -lz -o nvcomp_probe
 *   timeout 60 compute-sanitizer ./nvcomp_probe flip|cut|noise
 *
 * Each chunk has allocations of its own, of its exact sizes, and the first is left whole. */
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include <cuda_runtime.h>
#include <nvcomp/deflate.h>
#include <zlib.h>

template <class T> static T *on_device(const std::vector<T> &items) {
    T *copy = nullptr;
    cudaMalloc(&copy, items.size() * sizeof(T));
    cudaMemcpy(copy, items.data(), items.size() * sizeof(T), cudaMemcpyHostToDevice);
    return copy;
}

static std::vector<uint8_t> deflated(const std::string &text) {
    enum { ZLIB_HEADER = 2, ZLIB_TRAILER = 4 };
    uLongf size = compressBound(text.size());
    std::vector<uint8_t> bytes(size);
    compress(bytes.data(), &size, reinterpret_cast<const Bytef *>(text.data()), text.size());
    return {bytes.begin() + ZLIB_HEADER, bytes.begin() + size - ZLIB_TRAILER};
}

int main(int count, char **arguments) {
    const std::string damage = count > 1 ? arguments[1] : "flip";
    std::mt19937 random(1);
    std::string text;
    while (text.size() < 60000)
        text += "highway=" + std::to_string(random() % 5000);
    const auto options = nvcompBatchedDeflateDecompressDefaultOpts;
    size_t room = 0;
    nvcompBatchedDeflateDecompressGetTempSize(1, text.size(), options, &room, text.size(), nullptr);
    for (int chunk = 0; chunk < 200; chunk++) {
        std::vector<uint8_t> bytes = deflated(text);
        const size_t at = random() % bytes.size() >> random() % 10;
        if (chunk && damage == "flip")
            bytes[at] ^= 1 << random() % 8;
        if (chunk && damage == "cut")
            bytes.resize(at + 1);
        for (size_t i = at; chunk && damage == "noise" && i < bytes.size(); i++)
            bytes[i] = random();
        nvcompStatus_t *statuses = on_device(std::vector<nvcompStatus_t>(1)), status = nvcompSuccess;
        const nvcompStatus_t launch = nvcompBatchedDeflateDecompressAsync(
            on_device<const void *>({on_device(bytes)}), on_device<size_t>({bytes.size()}),
            on_device<size_t>({text.size()}), on_device(std::vector<size_t>(1)), 1,
            on_device(std::vector<char>(room + 1)), room,
            on_device<void *>({on_device(std::vector<char>(text.size()))}), options, statuses, nullptr);
        const cudaError_t error = cudaMemcpy(&status, statuses, sizeof status, cudaMemcpyDeviceToHost);
        printf("%s %d: launch %d, status %d, %s\n", damage.c_str(), chunk, launch, status,
               cudaGetErrorString(error));
        fflush(stdout);
        if (error)
            return 1;
    }
}
