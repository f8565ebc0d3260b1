/* The file as chunks: runs of blobs that are inflated and outlined together.
 *
 * Host threads read a chunk through the ferries, and a side stream inflates it while the main stream decodes
 * an earlier one. A chunk stays on the device for later passes until its room is needed. It then waits in
 * host memory or, past the limit on that, is read again. */
#ifndef SELION_CUDA_CHUNKS_H
#define SELION_CUDA_CHUNKS_H

#include <deque>

#include "cuda/outline.h"
#include "cuda/storage.h"

namespace gpu {

/* A team inflates some tens of megabytes a second, so all would wait for a larger blob. */
enum : uint32_t { LARGEST_DEVICE_BLOB = 1 << 20 };

struct BlobPlan {
    uint32_t raw_size;
    uint32_t zlib_start; /* within the blob; 0 if the host inflates it */
    bool is_plain_zlib, is_compressed;
};

/* Where a chunk's strings and entries are in its listing. */
struct Listing {
    size_t strings, entries[ELEMENT_KINDS];
};

struct Chunk {
    Chunk(Pool &pool, size_t first) : first_blob(first), loading(pool, false) {}

    size_t first_blob, blob_count = 0, raw_size = 0;
    enum { ABSENT, INFLATING, READY } state = ABSENT;
    bool is_counted = false;
    Tally count = {};
    Storage blocks, listing; /* the inflated bytes and their outlines; what was found in them */
    size_t outlines_place = 0;
    Listing places = {};
    uintptr_t spilled_from = 0; /* where the strings on the host think that the bytes are */
    Arena loading;
    Outline outline = {};
    Stream stream = nullptr;
};

class Chunks {
  public:
    Chunks(Work &work, const PbfFile &file, size_t host_memory);
    ~Chunks();

    size_t size() const {
        return chunks_.size();
    }
    const Chunk &operator[](size_t number) const {
        return chunks_[number];
    }
    /* Whether it has such elements, or is yet to be counted. */
    bool may_have(size_t number, Element kind) const;
    /* Makes the chunk ready, and may start on the next ones that have this kind. It lasts until the next
     * call. */
    const Chunk &open(size_t number, Element kind, bool reads_ahead);
    void drop(size_t number);
    /* Sentences on the blobs that the host inflates. */
    std::vector<std::string> notes() const;

    double reading_seconds = 0, waiting_seconds = 0;
    size_t spilled_bytes = 0;

  private:
    void plan_blobs();
    void start(Chunk &chunk);
    void read(Chunk &chunk, const std::vector<BlockOutline> &blocks);
    void finish(Chunk &chunk);
    void restore(Chunk &chunk);
    void spill(Chunk &chunk);
    bool evict();

    Work &work_;
    const PbfFile &file_;
    std::vector<BlobPlan> blobs_;
    std::deque<Chunk> chunks_;
    Inflater inflaters_[FERRIES] = {};
    size_t host_room_, current_ = 0, starts_ = 0;
    bool is_reading_ahead_ = false;
};

double seconds_now();

} // namespace gpu

#endif
