/* The pass over every blob of the file. */
#include "osm/pass.h"

/* A task takes several blobs, so that batches of points are not tiny, but a small file still has many tasks.
 */
enum { LARGEST_TASK_BYTES = 512 << 10, FEWEST_TASKS = 64 };

bool worker_open_blob(Worker *worker, size_t blob, Error *error) {
    const Index *index = worker->index;
    ByteRange raw = index->blobs[blob].kept;
    worker->place = NULL;
    if (!raw.at && !blob_load(index->file, &index->file->blobs[blob], &worker->inflater, &raw, error))
        return false;
    worker->place = &index->file->blobs[blob];
    return block_open(&worker->block, raw, error);
}

bool worker_load_blob(Worker *worker, size_t blob, Error *error) {
    if (worker->place == &worker->index->file->blobs[blob] && worker->block.strings.size)
        return true;
    return worker_open_blob(worker, blob, error) && block_load_strings(&worker->block, error);
}

static void note_way_order(const Block *block, BlobFacts *facts) {
    facts->ways_ascend = true;
    for (size_t i = 0; i < BUFFER_COUNT(&block->ways, ByteRange); i++) {
        const int64_t id = element_id(BUFFER_ITEMS(&block->ways, ByteRange)[i]);
        facts->ways_ascend &= !i || id > facts->last_way;
        facts->first_way = i ? facts->first_way : id;
        facts->last_way = id;
    }
}

static void note_facts(Worker *worker, BlobFacts *facts) {
    const Block *block = &worker->block;
    facts->raw_size = (uint32_t)bytes_size(block->raw);
    facts->has_ways = block->ways.size;
    facts->has_relations = block->relations.size && (worker->index->options->layers & RELATION_LAYERS);
    note_way_order(block, facts);
    if (facts->kept.at || !(facts->has_ways || facts->has_relations))
        return;
    uint8_t *kept = store_allocate(&worker->index->store, facts->raw_size, SHARE_BULK);
    if (kept)
        facts->kept = (ByteRange){memcpy(kept, block->raw.at, facts->raw_size), kept + facts->raw_size};
}

static bool scan_blobs(Worker *worker, size_t task, bool emits, Error *error) {
    Index *index = worker->index;
    const Slice run = BUFFER_ITEMS(&index->blob_runs, Slice)[task];
    for (size_t blob = run.blob; blob < run.blob + run.count; blob++) {
        if (!worker_open_blob(worker, blob, error))
            return false;
        if (index->is_scanning)
            note_facts(worker, &index->blobs[blob]);
        if (worker->block.nodes.size && !((!emits || block_load_strings(&worker->block, error)) &&
                                          worker_decode_nodes(worker, emits, error)))
            return false;
    }
    return true;
}

static size_t scan_task_count(const Index *index) {
    return BUFFER_COUNT(&index->blob_runs, Slice);
}

static bool run_scan(Worker *worker, size_t task, Error *error) {
    return scan_blobs(worker, task, false, error);
}

static bool run_points(Worker *worker, size_t task, Error *error) {
    const bool ours = task_is_ours(worker->index, task, scan_task_count(worker->index));
    return !(ours || worker->index->is_scanning) || scan_blobs(worker, task, ours, error);
}

static bool begin_scan(Index *index, Error *error) {
    const PbfFile *file = index->file;
    const uint64_t task_bytes = MIN((uint64_t)file->opened.st_size / FEWEST_TASKS, LARGEST_TASK_BYTES);
    index->blob_runs.size = 0;
    for (size_t blob = 0; blob < file->blob_count;) {
        Slice run = {.blob = blob};
        for (uint64_t bytes = 0; blob < file->blob_count && bytes <= task_bytes; run.count++)
            bytes += file->blobs[blob++].size;
        if (!buffer_append(&index->blob_runs, &run, sizeof run))
            return fail_memory(error);
    }
    return true;
}

static bool end_scan(Index *index, Error *error) {
    const BlobFacts *last_with_ways = NULL;
    index->way_blobs.size = index->relation_blobs.size = 0;
    index->ways_ascend = true;
    for (size_t blob = 0; blob < index->file->blob_count; blob++) {
        const BlobFacts *facts = &index->blobs[blob];
        if ((facts->has_ways && !buffer_append(&index->way_blobs, &blob, sizeof blob)) ||
            (facts->has_relations && !buffer_append(&index->relation_blobs, &blob, sizeof blob)))
            return fail_memory(error);
        if (!facts->has_ways)
            continue;
        index->ways_ascend &=
            facts->ways_ascend && (!last_with_ways || last_with_ways->last_way < facts->first_way);
        last_with_ways = facts;
    }
    return true;
}

const Pass scan_pass = {begin_scan, scan_task_count, run_scan, end_scan, offsetof(Index, nodes), false};
const Pass points_pass = {begin_scan, scan_task_count, run_points, end_scan, offsetof(Index, nodes), true};
