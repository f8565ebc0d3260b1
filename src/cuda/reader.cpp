#include "cuda/reader.h"

#include "cuda/options.h"

namespace gpu {
namespace {

enum : size_t {
    HOST_BATCHES_IN_MEMORY = 16,
    USUAL_GROWTH = 4, /* from a slice to its batch */
    /* Each slice costs dozens of waits for the device, so larger ones are faster. */
    SMALL_SLICE = 8 << 20,
    HOST_SLICE = 64 << 20,
    MOST_SLICES_AHEAD = 4
};

size_t mebibytes(size_t bytes) {
    return round_up(bytes, 1 << 20) >> 20;
}

} // namespace

Reader::Reader(const GpuJob &job)
    : job_(job), card_(card_open(), card_close), pool_(card_->number, job.options->device_memory),
      rule_memory_(pool_, false), work_{*card_, pool_, {pool_, true}, job.options->threads, nullptr, {},
                                        {},     {}} {
    *card_->alarm.flag = NO_TROUBLE;
}

Reader::~Reader() {
    free_working_memory();
}

/* Kernels may still be running, and may raise the alarm, until the device has been waited for. */
void Reader::free_working_memory() noexcept {
    ahead_.reset();
    made_ahead_ = {};
    passes_.reset();
    device_wait_for_all();
    rule_memory_.clear();
    work_.scratch.clear();
    pool_.free_spares();
    *card_->alarm.flag = NO_TROUBLE;
}

void Reader::start(const Layout *layout, selion_layer layer, bool to_host) {
    const ReadOptions &options = *job_.options;
    const double *bbox = options.has_bbox ? options.bbox : nullptr;
    const size_t batch = options.memory / HOST_BATCHES_IN_MEMORY;
    const size_t slice =
        std::min<size_t>(batch / USUAL_GROWTH, options.small_batches ? SMALL_SLICE : HOST_SLICE);
    table_ = {layout, job_.profile, layer, bbox, {}, to_host, batch, to_host ? slice : SIZE_MAX};
    has_begun_ = false;
}

void Reader::stop() noexcept {
    try {
        if (ahead_)
            advance();
    } catch (...) { /* A later layer meets the same trouble, if it concerns that one. */
        free_working_memory();
    }
}

void Reader::begin_layer() {
    work_.account = {};
    const double began = seconds_now();
    pool_.measure_budget();
    require_device_options(job_, table_.layer);
    table_.projection = choose_projection(job_);
    if (!passes_) {
        upload_rules(work_, job_, rule_memory_);
        passes_ = std::make_unique<Passes>(work_, job_);
        for (const std::string &text : passes_->chunks.loader.notes())
            note(text);
    }
    passes_->start(table_);
    progress_ = passes_->progress();
    has_begun_ = true;
    work_.account.seconds = seconds_now() - began;
}

Batch Reader::advance() {
    if (!ahead_)
        return passes_->advance();
    ahead_->finish();
    ahead_.reset();
    return std::exchange(made_ahead_, {});
}

void Reader::work_ahead() {
    ahead_.emplace([this] {
        use_card(card_->number);
        for (int slices = MOST_SLICES_AHEAD; slices-- && !made_ahead_.array.length &&
                                             made_ahead_.problems.empty() && !passes_->is_finished();)
            made_ahead_ = passes_->advance();
    });
}

void Reader::read(ArrowDeviceArray *out, selion_summary *summary) {
    const selion_callbacks &callbacks = job_.options->callbacks;
    if (!has_begun_)
        begin_layer();
    while (!out->array.release && (ahead_ || !passes_->is_finished())) {
        if (callbacks.progress && !callbacks.progress(callbacks.context, progress_))
            throw Failed{ECANCELED, "cancelled"};
        const Batch batch = advance();
        progress_ = passes_->progress();
        if (table_.on_host && job_.options->threads > 1 && batch.array.length && !passes_->is_finished())
            work_ahead();
        /* This can fail too, and the CPU would then leave out whatever has been counted. */
        if (batch.array.length)
            export_array(*card_, batch.array, table_.on_host, out);
        summary->rows[table_.layer] += batch.array.length;
        summary->vertices[table_.layer] += batch.vertices;
        for (const Problem &problem : batch.problems)
            report_problem(&callbacks, summary, &problem);
    }
    if (!out->array.release)
        note_layer();
}

void Reader::next(ArrowDeviceArray *out, selion_summary *summary) {
    *out = {};
    try {
        read(out, summary);
    } catch (...) {
        free_working_memory();
        throw;
    }
}

void Reader::adopt(const ArrowSchema &schema, const ArrowArray &source, int64_t skip, ArrowDeviceArray *out) {
    const auto storage = std::make_shared<Storage>();
    const Array copy = copy_array(storage, schema, source, skip, source.length - skip);
    try {
        if (!table_.on_host) {
            pool_.measure_budget();
            pool_.reclaim();
            storage->copy_to_device(work_);
            storage->leave_host();
        }
    } catch (const OutOfRoom &) {
        throw Failed{ENOMEM,
                     "the batches do not fit in the GPU's free memory or --device-memory; release each "
                     "before taking the next, or raise the limit"};
    }
    export_array(*card_, copy, table_.on_host, out);
}

void Reader::note(const std::string &text) const {
    const selion_callbacks &callbacks = job_.options->callbacks;
    if (callbacks.note)
        callbacks.note(callbacks.context, text.c_str());
}

void Reader::note_layer() {
    const Account &account = work_.account;
    if (account.spilled_bytes)
        note(std::to_string(mebibytes(account.spilled_bytes)) +
             " MiB of inflated blocks wait in the CPU's memory: the GPU's budget is short");
    if (account.ways_chained_on_host)
        note(std::to_string(account.ways_chained_on_host) +
             " ways are put in order on the CPU: their relation's rings can only be chained one way at a "
             "time");
    char text[512];
    snprintf(text, sizeof text,
             "%s: built on %s in %.1f ms (waiting for blocks %.1f, copying %.1f); peak device memory %zu MiB",
             selion_layer_name(table_.layer), card_->name.c_str(), 1e3 * account.seconds,
             1e3 * account.waiting_seconds, 1e3 * account.copying_seconds, mebibytes(pool_.peak()));
    note(text);
}

} // namespace gpu
