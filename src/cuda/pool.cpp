#include "cuda/pool.h"

#include <algorithm>
#include <cstdlib>

namespace gpu {
namespace {

enum : size_t {
    ARRAY_ALIGNMENT = 256,
    DRIVER_PAGE = 2 << 20,
    /* The driver needs some for kernels that it has yet to load. */
    LEFT_FREE = 128 << 20,
    LARGEST_SLAB = 256 << 20,
    SLABS_IN_BUDGET = 32
};

/* What the driver sets aside for a request. */
size_t granted_size(size_t size) {
    return round_up(size, size > DRIVER_PAGE / 2 ? DRIVER_PAGE : 2 * ARRAY_ALIGNMENT);
}

} // namespace

void Release::operator()(uint8_t *memory) const noexcept {
    const UsingCard using_card(card);
    device_free(memory);
    *ledger -= size;
}

Pool::Pool(int card, size_t limit) : card_(card), limit_(limit), separate_(getenv("SELION_CUDA_SEPARATE")) {}

void Pool::measure_budget() {
    const size_t free = device_free_memory();
    budget_ = *ledger_ + free - std::min<size_t>(free / 2, LEFT_FREE);
    if (limit_)
        budget_ = std::min(budget_, limit_);
}

size_t Pool::slab_size() const {
    size_t size = LARGEST_SLAB;
    while (size > budget_ / SLABS_IN_BUDGET)
        size /= 2;
    return separate_ ? 0 : size;
}

Allocation Pool::take_spare(size_t size) {
    const auto excess = [&](const Allocation &spare) { return spare.get_deleter().size - size; };
    /* The excess of a spare that is too small wraps around. */
    const auto best = std::min_element(spares_.begin(), spares_.end(),
                                       [&](const auto &a, const auto &b) { return excess(a) < excess(b); });
    if (best == spares_.end() || excess(*best) > size / 4)
        return {};
    Allocation spare = std::move(*best);
    spares_.erase(best);
    return spare;
}

Allocation Pool::allocate(size_t size) {
    void *memory = *ledger_ + size <= budget_ ? device_allocate(size) : nullptr;
    if (!memory)
        return {};
    peak_ = std::max(peak_, *ledger_ += size);
    return Allocation(static_cast<uint8_t *>(memory), Release{ledger_, size, card_});
}

Allocation Pool::take(size_t size) {
    size = std::max<size_t>(size, 1);
    if (!separate_)
        size = granted_size(size);
    while (true) {
        Allocation allocation = take_spare(size);
        if (allocation || (allocation = allocate(size)))
            return allocation;
        if (!spares_.empty())
            spares_.erase(spares_.begin());
        else if (size > budget_ || !make_room || !make_room())
            throw OutOfRoom{};
    }
}

void Pool::give_back(Allocation allocation) {
    if (allocation && !separate_)
        spares_.push_back(std::move(allocation));
}

void Pool::free_spares() {
    spares_.clear();
}

uint8_t *Arena::take_bytes(size_t size) {
    const size_t slab = has_slabs_ ? pool_.slab_size() : 0, padded = round_up(size + !size, ARRAY_ALIGNMENT);
    if (padded > static_cast<size_t>(end_ - at_)) {
        allocations_.push_back(pool_.take(std::max(size, slab)));
        if (padded > slab)
            return allocations_.back().get();
        at_ = allocations_.back().get();
        end_ = at_ + slab;
    }
    at_ += padded;
    return at_ - padded;
}

void Arena::rewind(const Mark &mark) {
    for (; allocations_.size() > mark.allocations; allocations_.pop_back())
        pool_.give_back(std::move(allocations_.back()));
    at_ = mark.at;
    end_ = mark.end;
}

} // namespace gpu
