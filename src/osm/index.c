/* Makes and frees the state of the passes, and divides the memory limit among its parts. */
#include <stdlib.h>

#include "osm/pass.h"

/* What is set aside from the memory limit before the Store gets the rest. A thread needs its buffers and the
 * batches that wait for the consumer. The maps' directories are about a hundredth of the file, and grow by
 * copying. */
enum { PROGRAM_MEMORY = 24 << 20, THREAD_MEMORY = 40 << 20, DIRECTORY_RATIO = 32 };
/* What is noted of each blob outweighs that only in a file of very many tiny ones. */
enum { BLOB_MEMORY = 320, FEW_BLOBS = 50000 };

/* Divides the memory. Threads get at most half of it, so a low limit also means fewer of them. */
static bool plan_memory(const PbfFile *file, const ReadOptions *options, int *threads, uint64_t *for_data,
                        Error *error) {
    const uint64_t for_blobs =
        file->blob_count > FEW_BLOBS ? (file->blob_count - FEW_BLOBS) * BLOB_MEMORY : 0;
    const uint64_t fixed = PROGRAM_MEMORY + MAX((uint64_t)file->opened.st_size / DIRECTORY_RATIO, for_blobs);
    if (options->memory < fixed + THREAD_MEMORY)
        return fail(error, EINVAL, "%s needs --memory of at least %juM", file->path,
                    (uintmax_t)((fixed + THREAD_MEMORY) >> 20) + 1);
    const uint64_t left = options->memory - fixed;
    *threads = (int)MIN((uint64_t)options->threads, MAX(1, left / 2 / THREAD_MEMORY));
    *for_data = left - (uint64_t)*threads * THREAD_MEMORY;
    const char *for_tests = getenv("SELION_STORE_BYTES");
    if (for_tests)
        *for_data = MIN(*for_data, strtoull(for_tests, NULL, 10));
    return true;
}

static void worker_init(Worker *worker, Index *index, size_t cache_size) {
    worker->index = index;
    worker->simd = machine_simd();
    worker->access = (IdAccess){.store = &index->store, .simd = worker->simd, .cache_size = cache_size};
    worker->node_access = worker->access;
    worker->node_access.store = &index->node_store;
    worker->features.profile = index->profile;
    worker->features.bbox = index->options->has_bbox ? index->options->bbox : NULL;
}

bool index_init(Index *index, const PbfFile *file, const Profile *profile, const ReadOptions *options,
                Error *error) {
    *index = (Index){.file = file, .profile = profile, .options = options};
    store_init(&index->store, &index->budget);
    store_init(&index->node_store, &index->budget);
    int threads;
    uint64_t for_data;
    if (!plan_memory(file, options, &threads, &for_data, error))
        return false;
    const uint64_t for_caches = for_data / 8;
    index->budget.limit = for_data - for_caches;
    index->full_batch_size = MIN(MAX(options->memory / 256, THREAD_MEMORY / 4), MAX_BATCH_TEXT / 2);
    index->blobs = calloc(file->blob_count + 1, sizeof(BlobFacts));
    index->workers = calloc((size_t)threads, sizeof(Worker));
    if (!index->blobs || !index->workers)
        return fail_memory(error);
    for (; index->threads < threads; index->threads++)
        worker_init(&index->workers[index->threads], index, MIN(for_caches / threads, 64 << 20));
    for (size_t i = 0; i < options->filter_count; i++)
        if (!filter_add(&index->filter, options->filters[i], error))
            return false;
    return true;
}

static void worker_free(Worker *worker) {
    inflater_free(&worker->inflater);
    block_free(&worker->block);
    id_access_free(&worker->access);
    id_access_free(&worker->node_access);
    excerpt_cache_free(&worker->excerpt);
    id_search_free(&worker->search);
    features_free(&worker->features);
    Buffer *scratch[] = {&worker->ids,         &worker->values,         &worker->latitudes,
                         &worker->longitudes,  &worker->pairs,          &worker->pending,
                         &worker->records,     &worker->record_ids,     &worker->record_offsets,
                         &worker->record_copy, &worker->record_strings, &worker->record_pairs,
                         &worker->node_ids,    &worker->node_values,    &worker->vertices,
                         &worker->rings,       &worker->assembly};
    for (size_t i = 0; i < COUNT_OF(scratch); i++)
        buffer_free(scratch[i]);
    for (size_t i = 0; i < COUNT_OF(worker->info); i++)
        buffer_free(&worker->info[i]);
}

void index_free(Index *index) {
    for (int i = 0; i < index->threads; i++)
        worker_free(&index->workers[i]);
    free(index->workers);
    filter_free(&index->filter);
    store_clear(&index->store);
    store_clear(&index->node_store);
    excerpts_free(index);
    buffer_free(&index->blob_runs);
    buffer_free(&index->way_blobs);
    buffer_free(&index->relation_blobs);
    buffer_free(&index->relation_slices);
    id_map_free(&index->nodes);
    id_map_free(&index->members);
    id_map_free(&index->suppressed);
    id_map_free(&index->sorted_areas);
    free(index->blobs);
    id_bits_free(&index->wanted_ways);
}
