/* The module's entry points, which choose the card and turn exceptions into errors. */
#include "cuda/reader.h"

using namespace gpu;

struct GpuReader : Reader {
    using Reader::Reader;
};

namespace {

template <class Action> GpuOutcome attempt(Error *error, Action action) noexcept {
    try {
        action();
        return GPU_DONE;
    } catch (const Declined &declined) {
        error_set(error, ENOTSUP, "%s", declined.reason.c_str());
        return GPU_DECLINED;
    } catch (const OutOfRoom &) {
        error_set(error, ENOMEM, "it does not fit in the GPU's free memory, --device-memory or --memory");
        return GPU_DECLINED;
    } catch (const Failed &failed) {
        error_set(error, failed.code, "%s", failed.message.c_str());
    } catch (const std::bad_alloc &) {
        error_set(error, ENOMEM, "out of memory");
    }
    return GPU_FAILED;
}

GpuReader *open_reader(const GpuJob *job, Error *error) {
    GpuReader *reader = nullptr;
    attempt(error, [&] { reader = new GpuReader(*job); });
    return reader;
}

void close_reader(GpuReader *reader) {
    const UsingCard using_card(reader->card_number());
    delete reader;
}

void start_layer(GpuReader *reader, const Layout *layout, selion_layer layer, bool to_host) {
    reader->start(layout, layer, to_host);
}

void stop_layer(GpuReader *reader) {
    const UsingCard using_card(reader->card_number());
    reader->stop();
}

GpuOutcome next_batch(GpuReader *reader, ArrowDeviceArray *batch, selion_summary *summary, Error *error) {
    const UsingCard using_card(reader->card_number());
    return attempt(error, [&] { reader->next(batch, summary); });
}

bool adopt_batch(GpuReader *reader, const ArrowSchema *schema, const ArrowArray *source, int64_t skip,
                 ArrowDeviceArray *batch, Error *error) {
    const UsingCard using_card(reader->card_number());
    return attempt(error, [&] { reader->adopt(*schema, *source, skip, batch); }) == GPU_DONE;
}

} // namespace

extern "C" {
SELION_API extern const GpuModule selion_gpu_module;
const GpuModule selion_gpu_module = {SELION_VERSION, open_reader, close_reader, start_layer,
                                     stop_layer,     next_batch,  adopt_batch};
}
