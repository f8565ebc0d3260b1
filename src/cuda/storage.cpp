#include "cuda/storage.h"

namespace gpu {
namespace {

enum : size_t { BUFFER_ALIGNMENT = 64, HUGE_PAGE = 2 << 20 };

/* Faulting in small pages would take longer than the copy. */
uint8_t *allocate_on_host(size_t size) {
    const size_t alignment = size < 2 * HUGE_PAGE ? BUFFER_ALIGNMENT : HUGE_PAGE;
    void *memory = aligned_alloc(alignment, round_up(size, alignment));
    if (!memory)
        throw std::bad_alloc();
    prefer_huge_pages(memory, size);
    return static_cast<uint8_t *>(memory);
}

/* Each task has a huge page to itself, so that no two wait for the same fault. */
void ferry_pieces(Work &work, size_t size, const std::function<void(const Ferry &, size_t, size_t)> &carry) {
    device_wait(work.card.stream);
    const double began = seconds_now();
    work.with_ferries(round_up(size, HUGE_PAGE) / HUGE_PAGE, [&](size_t task, int number) {
        for (size_t at = task * HUGE_PAGE; at < std::min(size, (task + 1) * HUGE_PAGE); at += FERRY_SIZE)
            carry(work.card.ferries[number], at, std::min<size_t>(FERRY_SIZE, size - at));
    });
    work.account.copying_seconds += seconds_now() - began;
}

} // namespace

size_t Storage::plan(size_t size) {
    const size_t place = size_;
    size_ += round_up(size + !size, BUFFER_ALIGNMENT);
    return place;
}

size_t Storage::plan_on_host(size_t size) {
    const size_t place = plan(size);
    void *grown = realloc(host_.get(), size_);
    if (!grown)
        throw std::bad_alloc();
    static_cast<void>(host_.release());
    host_.reset(static_cast<uint8_t *>(grown));
    return place;
}

void Storage::allocate(Pool &pool) {
    device_ = pool.take(size_);
}

void Storage::copy_to_device(Work &work) {
    allocate(work.pool);
    ferry_pieces(work, size_, [&](const Ferry &ferry, size_t at, size_t size) {
        memcpy(ferry.bytes, host_.get() + at, size);
        ferry.send(device_.get() + at, size);
    });
}

void Storage::move_to_host(Work &work) {
    if (!host_) {
        host_.reset(allocate_on_host(size_));
        ferry_pieces(work, size_, [&](const Ferry &ferry, size_t at, size_t size) {
            ferry.fetch(device_.get() + at, size);
            memcpy(host_.get() + at, ferry.bytes, size);
        });
    }
    leave_device(work.pool);
}

void Storage::leave_device(Pool &pool) {
    pool.give_back(std::move(device_));
}

void Storage::leave_host() {
    host_.reset();
}

} // namespace gpu
