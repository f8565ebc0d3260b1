#include "cuda/work.h"

#include <exception>

namespace gpu {

void Work::check() {
    device_wait(card.stream);
    switch (*card.alarm.flag) {
    case NO_TROUBLE:
        return;
    case DAMAGED:
        throw Declined{"a block looks damaged"};
    case UNUSUAL:
        throw Declined{"a block has an unusual encoding"};
    default:
        throw Declined{"a position is at the edge of what the target CRS can show"};
    }
}

void Work::sort(uint64_t *keys, uint32_t *values, uint32_t count, int bits) {
    if (count < 2)
        return;
    const Scope scope(scratch);
    uint64_t *key_pair[] = {keys, take<uint64_t>(count)};
    uint32_t *value_pair[] = {values, take<uint32_t>(count)};
    size_t size = 0;
    device_sort(card.stream, nullptr, size, key_pair, value_pair, count, bits);
    device_sort(card.stream, take<uint8_t>(size), size, key_pair, value_pair, count, bits);
    if (value_pair[0] != values)
        device_copy(card.stream, values, value_pair[0], count * sizeof *values);
}

void Work::with_ferries(size_t count, const std::function<void(size_t task, int ferry)> &run) {
    struct Shared {
        const std::function<void(size_t, int)> &run;
        int card;
        std::exception_ptr thrown[FERRIES];
    } shared = {run, card.number, {}};
    const auto run_task = [](void *context, int worker, size_t task, Error *error) {
        Shared &shared = *static_cast<Shared *>(context);
        try {
            const UsingCard using_card(shared.card);
            shared.run(task, worker);
            return true;
        } catch (...) {
            shared.thrown[worker] = std::current_exception();
            error_set(error, ECANCELED, "a task failed");
            return false;
        }
    };
    const std::lock_guard<std::mutex> lock(ferry_lock);
    Error error;
    if (parallel_for(count, ferry_count(), run_task, &shared, &error))
        return;
    for (const std::exception_ptr &thrown : shared.thrown)
        if (thrown)
            std::rethrow_exception(thrown);
    throw Failed{error.code, error.message};
}

Ranges sum_sizes(Work &work, uint32_t *sizes, uint32_t count) {
    work.sum(sizes, count + 1);
    const uint32_t total = work.fetch(sizes + count);
    if (total >= INT32_MAX)
        throw OutOfRoom{};
    return {sizes, count, total};
}

Ranges regroup(Work &work, const Ranges &items, const uint32_t *before, uint32_t total) {
    const uint32_t *first_items = items.starts;
    uint32_t *starts = work.take<uint32_t>(items.count + 1);
    for_each(work, items.count + 1, [=] DEVICE(uint32_t i) { starts[i] = before[first_items[i]]; });
    return {starts, items.count, total};
}

uint32_t *counting(Work &work, uint32_t count) {
    uint32_t *numbers = work.take<uint32_t>(count);
    for_each(work, count, [=] DEVICE(uint32_t i) { numbers[i] = i; });
    return numbers;
}

bool ids_ascend(Work &work, const int64_t *ids, uint32_t count) {
    const Scope scope(work.scratch);
    uint32_t *descends = work.take_filled<uint32_t>(1, 0);
    for_each(work, count, [=] DEVICE(uint32_t i) {
        if (i && ids[i - 1] >= ids[i])
            *descends = true;
    });
    return !work.fetch(descends);
}

uint32_t *order_of_ids(Work &work, const int64_t *ids, uint32_t count) {
    uint32_t *order = counting(work, count);
    sort_by(work, order, count, 64, [=] DEVICE(uint32_t i) { return id_key(ids[i]); });
    return order;
}

} // namespace gpu
