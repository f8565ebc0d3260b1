#include "cuda/runtime.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

namespace gpu {
namespace {

Stream new_stream() {
    cudaStream_t stream;
    require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return reinterpret_cast<Stream>(stream);
}

int current_card() {
    int number = 0, driver = 0;
    const cudaError_t code = cudaGetDevice(&number);
    if (code == cudaSuccess)
        return number;
    cudaDriverGetVersion(&driver);
    if (!driver)
        throw Failed{ENOTSUP, "no NVIDIA driver is installed (libcuda.so.1 is missing)"};
    if (code == cudaErrorInsufficientDriver)
        throw Failed{ENOTSUP, "the NVIDIA driver supports CUDA " + std::to_string(driver / 1000) +
                                  ", and this build needs " + std::to_string(CUDART_VERSION / 1000)};
    throw Failed{ENOTSUP, std::string("no usable NVIDIA GPU: ") + cudaGetErrorString(code)};
}

Card *new_card(int number) {
    auto card = std::make_unique<Card>();
    cudaDeviceProp properties;
    require(cudaGetDeviceProperties(&properties, number));
    card->number = number;
    card->name = properties.name;
    card->stream = new_stream();
    std::generate_n(card->side_streams, SIDE_STREAMS, new_stream);
    uint8_t *pinned;
    require(cudaHostAlloc(&pinned, FERRIES * FERRY_SIZE + sizeof(uint32_t), cudaHostAllocMapped));
    for (size_t i = 0; i < FERRIES; i++)
        card->ferries[i] = {pinned + i * FERRY_SIZE, new_stream()};
    card->alarm.flag = reinterpret_cast<uint32_t *>(pinned + FERRIES * FERRY_SIZE);
    return card.release();
}

std::mutex idle_lock;
std::vector<Card *> idle_cards; /* with room for every card, so that closing one cannot fail */

} // namespace

Card *card_open() {
    const int number = current_card();
    const std::lock_guard<std::mutex> lock(idle_lock);
    const auto idle = std::find_if(idle_cards.begin(), idle_cards.end(),
                                   [&](const Card *card) { return card->number == number; });
    if (idle == idle_cards.end()) {
        idle_cards.reserve(idle_cards.capacity() + 1);
        return new_card(number);
    }
    Card *card = *idle;
    idle_cards.erase(idle);
    return card;
}

void card_close(Card *card) noexcept {
    const std::lock_guard<std::mutex> lock(idle_lock);
    idle_cards.push_back(card);
}

void use_card(int number) noexcept {
    cudaSetDevice(number);
}

UsingCard::UsingCard(int number) noexcept : number_(number), previous_(number) {
    cudaGetDevice(&previous_);
    cudaSetDevice(number);
}

UsingCard::~UsingCard() {
    if (previous_ != number_)
        cudaSetDevice(previous_);
}

size_t device_free_memory() {
    size_t free, total;
    require(cudaMemGetInfo(&free, &total));
    return free;
}

void *device_allocate(size_t size) {
    void *memory = nullptr;
    try {
        require(cudaMalloc(&memory, size));
    } catch (const OutOfRoom &) {
        return nullptr;
    }
    return memory;
}

void device_free(void *memory) noexcept {
    cudaFree(memory);
}

void device_copy(Stream stream, void *to, const void *from, size_t size) {
    if (size)
        require(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, native(stream)));
}

void device_fill(Stream stream, void *to, uint8_t byte, size_t size) {
    if (size)
        require(cudaMemsetAsync(to, byte, size, native(stream)));
}

void device_wait(Stream stream) {
    require(cudaStreamSynchronize(native(stream)));
}

void device_wait_for_all() noexcept {
    cudaDeviceSynchronize();
}

void device_check_launch() {
    require(cudaGetLastError());
}

void *event_record(Stream stream) {
    cudaEvent_t event;
    require(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    require(cudaEventRecord(event, native(stream)));
    return event;
}

void event_free(void *event) noexcept {
    cudaEventDestroy(static_cast<cudaEvent_t>(event));
}

} // namespace gpu
