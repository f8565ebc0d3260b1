/* One file on one card: it gives a layer's batches, and tells the caller of problems, progress and times.
 *
 * For a stream in host memory the next batch is made in the background while the caller works on the last.
 * Callbacks still run on the caller's thread. */
#ifndef SELION_CUDA_READER_H
#define SELION_CUDA_READER_H

#include "cuda/passes.h"

namespace gpu {

class Reader {
  public:
    explicit Reader(const GpuJob &job);
    ~Reader();

    int card_number() const {
        return card_->number;
    }
    /* These are the entries of GpuModule. */
    void start(const Layout *layout, selion_layer layer, bool to_host);
    void stop() noexcept;
    void next(ArrowDeviceArray *out, selion_summary *summary);
    void adopt(const ArrowSchema &schema, const ArrowArray &source, int64_t skip, ArrowDeviceArray *out);

  private:
    void begin_layer();
    Batch advance();
    void work_ahead();
    void read(ArrowDeviceArray *out, selion_summary *summary);
    void free_working_memory() noexcept;
    void note(const std::string &text) const;
    void note_layer();

    const GpuJob job_;
    const std::unique_ptr<Card, void (*)(Card *)> card_;
    Pool pool_;
    Arena rule_memory_;
    Work work_;
    std::unique_ptr<Passes> passes_;

    Table table_ = {};
    bool has_begun_ = false;
    double progress_ = 0;
    std::optional<Errand> ahead_; /* while there is one, the passes and the work are its own */
    Batch made_ahead_ = {};
};

} // namespace gpu

#endif
