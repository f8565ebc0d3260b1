/* The pass over every blob of the file. */
#include "osm/pass.h"

/* A task takes several blobs, so that batches of points are not tiny, but a small file still has many tasks.
 */
enum { LARGEST_TASK_BYTES = 512 << 10, FEWEST_TASKS = 64 };

static bool open_blob(Worker *worker, size_t blob, Error *error) {
    const PbfFile *file = worker->index->file;
    ByteRange raw;
    worker->place = NULL;
    if (!blob_load(file, &file->blobs[blob], &worker->inflater, &raw, error))
        return false;
    worker->place = &file->blobs[blob];
    return block_open(&worker->block, raw, error);
}

static size_t size_of_places(const Outline *outline) {
    return (outline->ways.count + outline->relations.count) * sizeof(ElementPlace);
}

bool worker_load_blob(Worker *worker, size_t blob, Error *error) {
    const Index *index = worker->index;
    if (worker->place == &index->file->blobs[blob] && worker->block.strings.size)
        return true;
    const BlobFacts *facts = &index->blobs[blob];
    if (!facts->kept)
        return open_blob(worker, blob, error) && block_load_strings(&worker->block, error);
    const size_t places = size_of_places(&facts->outline);
    worker->place = NULL;
    uint8_t *kept = store_view(&index->store, facts->kept, places + facts->raw_size + TEXT_SLACK,
                               &worker->inflater.raw, error);
    if (!kept)
        return false;
    Outline *outline = &worker->block.outline;
    *outline = facts->outline;
    outline->ways.places = (ElementPlace *)kept;
    outline->relations.places = outline->ways.places + outline->ways.count;
    outline->raw = (ByteRange){kept + places, kept + places + facts->raw_size};
    worker->place = &index->file->blobs[blob];
    return block_load_strings(&worker->block, error);
}

bool worker_save_places(Worker *worker, size_t blob, Error *error) {
    const StoreRef kept = worker->index->blobs[blob].kept;
    const Outline *outline = &worker->block.outline;
    return !(kept & STORE_SPILLED) || store_rewrite_spilled(&worker->index->store, kept, outline->ways.places,
                                                            size_of_places(outline), error);
}

static void note_way_order(const Outline *outline, BlobFacts *facts) {
    facts->ways_ascend = true;
    for (size_t i = 0; i < outline->ways.count; i++) {
        const int64_t id = element_id(element_bytes(outline, outline->ways.places[i]));
        facts->ways_ascend &= !i || id > facts->last_way;
        facts->first_way = i ? facts->first_way : id;
        facts->last_way = id;
    }
}

/* A temporary file is used only if the nodes need one anyway. Relations get more of the memory, since every
 * thread would inflate them again in several passes. */
static bool keep_block(Index *index, const Outline *outline, BlobFacts *facts, Error *error) {
    const struct iovec parts[] = {
        {outline->ways.places, outline->ways.count * sizeof(ElementPlace)},
        {outline->relations.places, outline->relations.count * sizeof(ElementPlace)},
        {(void *)outline->raw.at, facts->raw_size + TEXT_SLACK}};
    StoreRef kept;
    if (!store_has_spilled(&index->node_store))
        kept = store_keep(&index->store, parts, COUNT_OF(parts),
                          facts->has_relations ? SHARE_RELATIONS : SHARE_BULK);
    else if (!store_put(&index->store, parts, COUNT_OF(parts), SHARE_BULK, &kept, error))
        return false;
    facts->outline = *outline;
    facts->kept = kept;
    return true;
}

static bool note_facts(Index *index, const Outline *outline, BlobFacts *facts, Error *error) {
    facts->raw_size = (uint32_t)bytes_size(outline->raw);
    facts->has_ways = outline->ways.count;
    facts->has_relations = outline->relations.count && (index->options->layers & RELATION_LAYERS);
    note_way_order(outline, facts);
    return facts->kept || !(facts->has_ways || facts->has_relations) ||
           keep_block(index, outline, facts, error);
}

static bool scan_blobs(Worker *worker, size_t task, bool indexes, bool emits, Error *error) {
    Index *index = worker->index;
    const Slice run = BUFFER_ITEMS(&index->blob_runs, Slice)[task];
    for (size_t blob = run.blob; blob < run.blob + run.count; blob++) {
        if (!open_blob(worker, blob, error))
            return false;
        if (indexes && !note_facts(index, &worker->block.outline, &index->blobs[blob], error))
            return false;
        if (!worker->block.nodes.size)
            continue;
        if ((emits && !block_load_strings(&worker->block, error)) ||
            !worker_decode_nodes(worker, emits, error))
            return false;
        if (indexes &&
            !id_map_add(&worker->entries, &worker->node_access, BUFFER_ITEMS(&worker->ids, int64_t),
                        BUFFER_ITEMS(&worker->values, IdValue), BUFFER_COUNT(&worker->ids, int64_t),
                        SHARE_BULK, error))
            return false;
    }
    worker->place = NULL; /* later passes need the kept copy */
    return true;
}

static size_t scan_task_count(const Index *index) {
    return BUFFER_COUNT(&index->blob_runs, Slice);
}

static bool run_scan(Worker *worker, size_t task, Error *error) {
    return scan_blobs(worker, task, true, false, error);
}

static bool run_points(Worker *worker, size_t task, Error *error) {
    const bool ours = task_is_ours(worker->index, task, scan_task_count(worker->index));
    const bool indexes = worker->index->builds_on_the_way;
    return !(ours || indexes) || scan_blobs(worker, task, indexes, ours, error);
}

static bool begin_scan(Index *index, Error *error) {
    const PbfFile *file = index->file;
    const uint64_t task_bytes = MIN((uint64_t)file->opened.st_size / FEWEST_TASKS, LARGEST_TASK_BYTES);
    if (!id_map_page_count(&index->nodes)) /* an abandoned scan may have left pages */
        store_clear(&index->node_store);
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
        BlobFacts *facts = &index->blobs[blob];
        facts->way_task = BUFFER_COUNT(&index->way_blobs, size_t);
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

const Pass scan_pass = {.begin = begin_scan,
                        .task_count = scan_task_count,
                        .run = run_scan,
                        .end = end_scan,
                        .map = offsetof(Index, nodes)};
const Pass points_pass = {.begin = begin_scan,
                          .task_count = scan_task_count,
                          .run = run_points,
                          .emits = true,
                          .on_the_way = &scan_pass};
