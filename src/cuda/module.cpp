/* The module's entry points, which turn exceptions into errors. */
#include <algorithm>
#include <utility>

#include "cuda/passes.h"

using namespace gpu;

struct GpuReader {
    GpuReader(const GpuJob &given)
        : job(given), card(card_open(), card_close), pool(card->number, job.options->device_memory),
          profile_memory(pool, false), work{*card, pool, {pool, true}, job.options->threads, nullptr, {}} {
        *card->alarm.flag = NO_TROUBLE;
    }

    const GpuJob job;
    const std::unique_ptr<Card, void (*)(Card *)> card;
    Pool pool;
    Arena profile_memory;
    Work work;
    std::unique_ptr<Passes> passes;

    Table table = {};
    bool has_started = false;
    double seconds = 0; /* spent on the layer */
};

namespace {

enum { HOST_BATCHES_IN_MEMORY = 16 };

void note(const GpuReader &reader, const std::string &text) {
    const selion_callbacks &callbacks = reader.job.options->callbacks;
    if (callbacks.note)
        callbacks.note(callbacks.context, text.c_str());
}

void require_device_options(const GpuJob &job, selion_layer layer) {
    const ReadOptions &options = *job.options;
    const LayerProfile &own = job.profile->layers[layer];
    const auto is_converted = [](const Column &column) {
        return column.type != (column.source <= COLUMN_WAY_ID    ? VALUE_INT64
                               : column.source == COLUMN_Z_ORDER ? VALUE_INT32
                                                                 : VALUE_TEXT);
    };
    const std::pair<bool, const char *> features[] = {
        {options.has_bbox, "--bbox"},
        {options.filter_count, "--filter"},
        {options.partition_count, "partitions"},
        {job.profile->tags_format == TAGS_MAP, "tags as a map"},
        {own.has_metadata, "metadata columns"},
        {std::any_of(own.columns, own.columns + own.column_count, is_converted), "typed tag columns"}};
    for (const auto &[is_used, name] : features)
        if (is_used)
            throw Declined{std::string("the GPU does not do ") + name};
}

Projection choose_projection(const GpuJob &job) {
    if (!job.options->target_crs)
        return {};
    if (const auto projection = parse_projection(job.projection ? job.projection : ""))
        return *projection;
    throw Declined{"the target CRS needs PROJ"};
}

void begin_layer(GpuReader &reader) {
    reader.pool.measure_budget();
    require_device_options(reader.job, reader.table.layer);
    reader.table.projection = choose_projection(reader.job);
    if (!reader.passes) {
        Profile *profile = reader.profile_memory.take<Profile>(1);
        device_copy(reader.card->stream, profile, reader.job.profile, sizeof *profile);
        reader.work.profile = profile;
        reader.passes = std::make_unique<Passes>(reader.work, reader.job);
        for (const std::string &text : reader.passes->chunks.loader.notes())
            note(reader, text);
    }
    reader.passes->start(reader.table);
    reader.has_started = true;
}

size_t mebibytes(size_t bytes) {
    return round_up(bytes, 1 << 20) >> 20;
}

void note_layer(GpuReader &reader) {
    Chunks &chunks = reader.passes->chunks;
    const double reading = std::exchange(chunks.reading_seconds, 0),
                 waiting = std::exchange(chunks.waiting_seconds, 0);
    if (const size_t spilled = std::exchange(chunks.spilled_bytes, 0))
        note(reader, std::to_string(mebibytes(spilled)) +
                         " MiB of inflated blocks wait in the CPU's memory: the GPU's budget is short");
    char text[512];
    snprintf(text, sizeof text,
             "%s: built on %s in %.1f ms (waiting for blocks %.1f, decoding %.1f; reading %.1f meanwhile); "
             "peak device "
             "memory %zu MiB",
             selion_layer_name(reader.table.layer), reader.card->name.c_str(), 1e3 * reader.seconds,
             1e3 * waiting, 1e3 * (reader.seconds - waiting), 1e3 * reading, mebibytes(reader.pool.peak()));
    note(reader, text);
}

void read_batch(GpuReader &reader, ArrowDeviceArray *out, selion_summary *summary) {
    const selion_callbacks &callbacks = reader.job.options->callbacks;
    reader.seconds -= seconds_now();
    if (!reader.has_started)
        begin_layer(reader);
    while (!out->array.release && !reader.passes->is_finished()) {
        if (callbacks.progress && !callbacks.progress(callbacks.context, reader.passes->progress()))
            throw Failed{ECANCELED, "cancelled"};
        const Batch batch = reader.passes->advance();
        summary->rows[reader.table.layer] += batch.array.length;
        summary->vertices[reader.table.layer] += batch.vertices;
        for (const Problem &problem : batch.problems)
            report_problem(&callbacks, summary, &problem);
        if (batch.array.length)
            export_array(reader.work, batch.array, reader.table.on_host, out);
    }
    reader.seconds += seconds_now();
    if (!out->array.release)
        note_layer(reader);
}

/* Kernels may still be running, and may raise the alarm, until the device has been waited for. */
void free_working_memory(GpuReader &reader) {
    reader.passes.reset();
    device_wait_for_all();
    reader.profile_memory.clear();
    reader.work.scratch.clear();
    reader.pool.free_spares();
    *reader.card->alarm.flag = NO_TROUBLE;
}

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
    const UsingCard using_card(reader->card->number);
    free_working_memory(*reader);
    delete reader;
}

void start_layer(GpuReader *reader, const Layout *layout, selion_layer layer, bool to_host) {
    reader->table = {layout,  reader->job.profile,
                     layer,   {},
                     to_host, reader->job.options->memory / HOST_BATCHES_IN_MEMORY};
    reader->has_started = false;
    reader->seconds = 0;
}

GpuOutcome next_batch(GpuReader *reader, ArrowDeviceArray *batch, selion_summary *summary, Error *error) {
    const UsingCard using_card(reader->card->number);
    *batch = {};
    const GpuOutcome outcome = attempt(error, [&] { read_batch(*reader, batch, summary); });
    if (outcome != GPU_DONE)
        free_working_memory(*reader);
    return outcome;
}

void upload(GpuReader &reader, Storage &storage) {
    try {
        reader.pool.measure_budget();
        reader.pool.reclaim();
        storage.copy_to_device(reader.work);
        storage.leave_host();
    } catch (const OutOfRoom &) {
        throw Failed{ENOMEM,
                     "the batches do not fit in the GPU's free memory or --device-memory; release each "
                     "before taking the next, or raise the limit"};
    }
}

bool adopt_batch(GpuReader *reader, const ArrowSchema *schema, const ArrowArray *source, int64_t skip,
                 ArrowDeviceArray *batch, Error *error) {
    const UsingCard using_card(reader->card->number);
    return GPU_DONE == attempt(error, [&] {
               const auto storage = std::make_shared<Storage>();
               const Array copy = copy_array(storage, *schema, *source, skip, source->length - skip);
               if (!reader->table.on_host)
                   upload(*reader, *storage);
               export_array(reader->work, copy, reader->table.on_host, batch);
           });
}

} // namespace

extern "C" {
SELION_API extern const GpuModule selion_gpu_module;
const GpuModule selion_gpu_module = {SELION_VERSION, open_reader, close_reader,
                                     start_layer,    next_batch,  adopt_batch};
}
