#include "cuda/chunks.h"

#include <algorithm>
#include <chrono>

#include "cuda/inflate.h"

namespace gpu {
namespace {

enum : size_t {
    LARGEST_CHUNK = 256 << 20,
    CHUNKS_IN_BUDGET = 10,
    BLOCK_ALIGNMENT = 16,
    BLOBS_PER_TASK = 64,
    /* The usual blob starts with these two keys, each followed by a size. */
    RAW_SIZE_KEY = 2 << 3 | WIRE_VARINT,
    ZLIB_KEY = CODEC_ZLIB << 3 | WIRE_LENGTH
};

void require_input(bool ok) {
    if (!ok)
        throw Declined{"a blob cannot be read"};
}

BlobPlan plan_blob(const PbfFile &file, const BlobPlace &place) {
    Error error;
    uint8_t head[16];
    ByteRange in = {head, head + std::min<size_t>(sizeof head, place.size)};
    require_input(pbf_read(&file, place.offset, bytes_size(in), head, &error));
    uint64_t key, raw_size, size;
    if (wire_varint(&in, &key) && key == RAW_SIZE_KEY && wire_varint(&in, &raw_size) &&
        raw_size <= MAX_BLOB_SIZE && wire_varint(&in, &key) && key == ZLIB_KEY && wire_varint(&in, &size) &&
        size == place.size - static_cast<size_t>(in.at - head)) {
        const bool is_small = std::max(raw_size, size / 2) <= LARGEST_DEVICE_BLOB;
        return {saturated(raw_size), is_small ? saturated(in.at - head) : 0, true, true};
    }
    std::vector<uint8_t> bytes(place.size);
    Blob blob;
    require_input(pbf_read(&file, place.offset, place.size, bytes.data(), &error) &&
                  blob_parse({bytes.data(), bytes.data() + bytes.size()}, &blob, &error));
    return {blob.raw_size, 0, false, blob.codec != CODEC_RAW};
}

/* A stretch of the file that goes to the device as it is. */
struct Piece {
    uint64_t offset;
    size_t size, stored_start;
};

/* Adds a blob to the pieces, and returns where it will be among the stored bytes. */
size_t add_to_pieces(std::vector<Piece> &pieces, const BlobPlace &place) {
    enum { USUAL_FRAME = 64 };
    if (pieces.empty())
        pieces.push_back({place.offset, 0, 0});
    else if (const Piece last = pieces.back(); place.offset > last.offset + last.size + USUAL_FRAME)
        pieces.push_back({place.offset, 0, last.stored_start + last.size});
    pieces.back().size = place.offset + place.size - pieces.back().offset;
    while (pieces.back().size > FERRY_SIZE) {
        const Piece whole = pieces.back();
        pieces.back().size = FERRY_SIZE;
        pieces.push_back(
            {whole.offset + FERRY_SIZE, whole.size - FERRY_SIZE, whole.stored_start + FERRY_SIZE});
    }
    return pieces.back().stored_start + pieces.back().size - place.size;
}

void point_outline(Chunk &chunk) {
    chunk.outline.raw = chunk.blocks.at<uint8_t>(0);
    chunk.outline.blocks = chunk.blocks.at<BlockOutline>(chunk.outlines_place);
    chunk.outline.block_count = saturated(chunk.blob_count);
}

void point_listing(Chunk &chunk) {
    chunk.outline.strings = chunk.listing.at<String>(chunk.places.strings);
    for (int kind = 0; kind < ELEMENT_KINDS; kind++)
        chunk.outline.entries[kind] = chunk.listing.at<Entry>(chunk.places.entries[kind]);
}

} // namespace

double seconds_now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Chunks::Chunks(Work &work, const PbfFile &file, size_t host_memory)
    : work_(work), file_(file), blobs_(file.blob_count), host_room_(host_memory) {
    plan_blobs();
    size_t total = 0;
    const auto weight = [&](size_t blob) {
        return std::max<size_t>(round_up(blobs_[blob].raw_size + 1, BLOCK_ALIGNMENT), file.blobs[blob].size);
    };
    for (size_t blob = 0; blob < blobs_.size(); blob++)
        total += weight(blob);
    /* Chunks of one size can reuse each other's memory. */
    const size_t largest = std::clamp<size_t>(work.pool.budget() / CHUNKS_IN_BUDGET, 1, LARGEST_CHUNK);
    const size_t share = total / (total / largest + 1) + 1;
    for (size_t blob = 0, taken = 0, end = 0; blob < blobs_.size(); taken += weight(blob++)) {
        if (taken >= end) {
            chunks_.emplace_back(work.pool, blob);
            end = round_up(taken + 1, share);
        }
        chunks_.back().blob_count++;
        chunks_.back().raw_size += round_up(blobs_[blob].raw_size, BLOCK_ALIGNMENT);
    }
    for (Chunk &chunk : chunks_) {
        chunk.blocks.plan(chunk.raw_size);
        chunk.outlines_place = chunk.blocks.plan(chunk.blob_count * sizeof(BlockOutline));
    }
    work.pool.make_room = [this] { return evict(); };
}

Chunks::~Chunks() {
    work_.pool.make_room = nullptr;
    for (Inflater &inflater : inflaters_)
        inflater_free(&inflater);
}

void Chunks::plan_blobs() {
    const double began = seconds_now();
    work_.with_ferries(round_up(blobs_.size(), BLOBS_PER_TASK) / BLOBS_PER_TASK, [&](size_t task, int) {
        for (size_t i = task * BLOBS_PER_TASK; i < std::min(blobs_.size(), (task + 1) * BLOBS_PER_TASK); i++)
            blobs_[i] = plan_blob(file_, file_.blobs[i]);
    });
    reading_seconds += seconds_now() - began;
}

std::vector<std::string> Chunks::notes() const {
    size_t large = 0, other = 0;
    for (const BlobPlan &blob : blobs_) {
        large += blob.is_plain_zlib && !blob.zlib_start;
        other += blob.is_compressed && !blob.is_plain_zlib;
    }
    std::vector<std::string> notes;
    const std::string of_all = " of " + std::to_string(blobs_.size()) + " blobs are inflated on the CPU: ";
    if (large)
        notes.push_back(std::to_string(large) + of_all + "they are over 1 MiB");
    if (other)
        notes.push_back(std::to_string(other) + of_all + "they are not zlib in its usual layout");
    return notes;
}

bool Chunks::may_have(size_t number, Element kind) const {
    return !chunks_[number].is_counted || chunks_[number].count.elements[kind];
}

void Chunks::read(Chunk &chunk, const std::vector<BlockOutline> &blocks) {
    const BlobPlace *places = file_.blobs + chunk.first_blob;
    std::vector<Piece> pieces;
    std::vector<ZlibStream> streams;
    std::vector<size_t> host_blobs;
    for (size_t i = 0; i < chunk.blob_count; i++) {
        if (const uint32_t skip = blobs_[chunk.first_blob + i].zlib_start)
            streams.push_back({saturated(add_to_pieces(pieces, places[i]) + skip), places[i].size - skip,
                               blocks[i].raw_start, blocks[i].raw_size});
        else
            host_blobs.push_back(i);
    }
    uint8_t *stored = chunk.loading.take<uint8_t>(
        pieces.empty() ? 0 : round_up(pieces.back().stored_start + pieces.back().size, 4));
    const ZlibStream *listed = work_.upload(streams, chunk.loading);
    /* The memory may have been the main stream's until now. */
    work_.check();

    work_.with_ferries(pieces.size(), [&](size_t task, int number) {
        const Ferry &ferry = work_.card.ferries[number];
        Error error;
        require_input(pbf_read(&file_, pieces[task].offset, pieces[task].size, ferry.bytes, &error));
        ferry.send(stored + pieces[task].stored_start, pieces[task].size);
    });
    inflate_streams(chunk.stream, listed, saturated(streams.size()), stored, chunk.outline.raw,
                    work_.card.alarm);
    work_.with_ferries(host_blobs.size(), [&](size_t task, int number) {
        const Ferry &ferry = work_.card.ferries[number];
        const BlockOutline &block = blocks[host_blobs[task]];
        Error error;
        ByteRange raw;
        require_input(blob_load(&file_, &places[host_blobs[task]], &inflaters_[number], &raw, &error) &&
                      bytes_size(raw) == block.raw_size);
        for (size_t at = 0; at < block.raw_size; at += FERRY_SIZE) {
            const size_t size = std::min<size_t>(FERRY_SIZE, block.raw_size - at);
            memcpy(ferry.bytes, raw.at + at, size);
            ferry.send(chunk.outline.raw + block.raw_start + at, size);
        }
    });
}

void Chunks::start(Chunk &chunk) {
    const double began = seconds_now();
    std::vector<BlockOutline> blocks(chunk.blob_count);
    for (size_t i = 0, at = 0; i < blocks.size(); at += round_up(blocks[i++].raw_size, BLOCK_ALIGNMENT)) {
        blocks[i].raw_start = saturated(at);
        blocks[i].raw_size = blobs_[chunk.first_blob + i].raw_size;
    }
    chunk.stream = work_.card.side_streams[starts_++ % SIDE_STREAMS];
    try {
        chunk.blocks.allocate(work_.pool);
        point_outline(chunk);
        device_copy(work_.card.stream, chunk.outline.blocks, blocks.data(), blocks.size() * sizeof blocks[0]);
        read(chunk, blocks);
    } catch (const OutOfRoom &) {
        chunk.blocks.leave_device(work_.pool);
        chunk.loading.clear();
        throw;
    }
    count_blocks(chunk.stream, chunk.outline, work_.card.alarm);
    chunk.state = Chunk::INFLATING;
    reading_seconds += seconds_now() - began;
}

void Chunks::finish(Chunk &chunk) {
    const double began = seconds_now();
    Outline &outline = chunk.outline;
    device_wait(chunk.stream);
    chunk.loading.clear();
    std::vector<BlockOutline> blocks = work_.download(outline.blocks, outline.block_count);
    chunk.count = {};
    for (BlockOutline &block : blocks) {
        block.first = chunk.count;
        chunk.count.strings += block.count.strings;
        for (int kind = 0; kind < ELEMENT_KINDS; kind++) {
            chunk.count.elements[kind] += block.count.elements[kind];
            chunk.count.bytes[kind] += block.count.bytes[kind];
        }
    }
    chunk.is_counted = true;
    device_copy(work_.card.stream, outline.blocks, blocks.data(), blocks.size() * sizeof blocks[0]);
    chunk.listing = {};
    chunk.places.strings = chunk.listing.plan(chunk.count.strings * sizeof(String));
    for (int kind = 0; kind < ELEMENT_KINDS; kind++)
        chunk.places.entries[kind] = chunk.listing.plan(chunk.count.elements[kind] * sizeof(Entry));
    chunk.listing.allocate(work_.pool);
    point_listing(chunk);
    list_blocks(work_.card.stream, outline, chunk.count.strings, work_.profile);
    work_.check();
    chunk.state = Chunk::READY;
    waiting_seconds += seconds_now() - began;
}

void Chunks::restore(Chunk &chunk) {
    const double began = seconds_now();
    chunk.blocks.copy_to_device(work_);
    chunk.listing.copy_to_device(work_);
    point_outline(chunk);
    point_listing(chunk);
    move_strings(work_.card.stream, chunk.outline, chunk.count.strings, chunk.spilled_from);
    chunk.state = Chunk::READY;
    reading_seconds += seconds_now() - began;
}

void Chunks::spill(Chunk &chunk) {
    const size_t size = chunk.blocks.size() + chunk.listing.size();
    if (chunk.state != Chunk::READY || chunk.blocks.is_on_host() || size > host_room_)
        return;
    host_room_ -= size;
    spilled_bytes += size;
    chunk.spilled_from = reinterpret_cast<uintptr_t>(chunk.outline.raw);
    chunk.blocks.move_to_host(work_);
    chunk.listing.move_to_host(work_);
}

const Chunk &Chunks::open(size_t number, Element kind, bool reads_ahead) {
    Chunk &chunk = chunks_[current_ = number];
    if (chunk.state == Chunk::ABSENT)
        chunk.blocks.is_on_host() ? restore(chunk) : start(chunk);
    is_reading_ahead_ = true;
    try {
        const size_t depth = work_.pool.budget() / CHUNKS_IN_BUDGET > LARGEST_CHUNK ? SIDE_STREAMS - 1 : 1;
        for (size_t next = number + 1; reads_ahead && next < std::min(size(), number + 1 + depth); next++)
            if (chunks_[next].state == Chunk::ABSENT && !chunks_[next].blocks.is_on_host() &&
                may_have(next, kind))
                start(chunks_[next]);
    } catch (const OutOfRoom &) { /* That chunk is read when its turn comes. */
    }
    is_reading_ahead_ = false;
    if (chunk.state == Chunk::INFLATING)
        finish(chunk);
    return chunk;
}

void Chunks::drop(size_t number) {
    Chunk &chunk = chunks_[number];
    if (chunk.state == Chunk::INFLATING)
        device_wait(chunk.stream);
    chunk.loading.clear();
    chunk.blocks.leave_device(work_.pool);
    chunk.listing.leave_device(work_.pool);
    chunk.state = Chunk::ABSENT;
}

/* Passes go through the chunks in order, so the one just behind is needed last, and the one just ahead first.
 */
bool Chunks::evict() {
    for (size_t back = 1; back < size(); back++) {
        const size_t number = (current_ + size() - back) % size();
        if (is_reading_ahead_ && size() - back < SIDE_STREAMS && number > current_)
            break;
        if (chunks_[number].state != Chunk::ABSENT) {
            spill(chunks_[number]);
            drop(number);
            return true;
        }
    }
    return false;
}

} // namespace gpu
