#include "postgres.h"

#include "utils/memutils.h"

#include "postgres/join/feed.h"
#include "postgres/join/join.h"

enum {
    CACHED_INDEX_SIZE = 4 << 20, /* a smaller index is fast in any order */
    WATCHED_ROWS = 1024,
    MAX_BATCHED_ROW_SIZE = 512, /* copying a larger row costs more than the cache misses */
    FIRST_BATCH_SIZE = 64 << 10,
    MAX_BATCH_SIZE = 8 << 20,
    MIN_SPOOL_BLOCK = 1024,
    MAX_SPOOL_BLOCK = 256 << 10,
};

void feed_start(Feed *feed, Input *input, JoinIndex *index, MemoryContext context) {
    SharedIndex *shared = index->shared;
    uint64 share = join_memory * 1024ULL / shared->participants;
    *feed = (Feed){.input = input, .index = index, .context = context, .bucket = -1};
    feed->batch_limit = Min(share / 8, MAX_BATCH_SIZE);
    if (!shared->is_in_file) {
        feed->watched_rows = shared->size < CACHED_INDEX_SIZE ? WATCHED_ROWS : 0;
        return;
    }
    size_t block_size = Max(MIN_SPOOL_BLOCK, Min(share / 4 / shared->bucket_count, MAX_SPOOL_BLOCK));
    feed->space = (SpoolSpace){.context = context, .max_block_size = block_size};
    feed->spools = MemoryContextAllocZero(context, shared->bucket_count * sizeof(Spool));
    for (uint32 i = 0; i < shared->bucket_count; i++)
        feed->spools[i].space = &feed->space;
}

void feed_stop(Feed *feed) {
    spool_space_close(&feed->space);
    if (feed->context)
        MemoryContextReset(feed->context);
    *feed = (Feed){0};
}

/* The first bucket after this one that the present row's box meets, or -1. */
static int bucket_after(const Feed *feed, int bucket) {
    RtreeSearch search;
    rtree_search(&search, feed->index->bucket_tree, feed->index->shared->bucket_count, feed->input->box);
    for (uint32 found; rtree_next(&search, &found);)
        if ((int)found > bucket)
            return (int)found;
    return -1;
}

bool feed_pass_on(Feed *feed) {
    int bucket = feed->spools ? bucket_after(feed, feed->bucket) : -1;
    if (bucket < 0)
        return false;
    size_t size = feed->stored ? feed->stored->size : input_measure(feed->input);
    Row *row = spool_extend(&feed->spools[bucket], size);
    if (feed->stored)
        memcpy(row, feed->stored, size);
    else
        input_store(feed->input, row, size);
    row->is_matched = feed->is_matched;
    return true;
}

static void watch_order(Feed *feed) {
    int bucket = bucket_after(feed, -1);
    if (bucket < 0)
        return;
    /* A bucket can also be one huge geometry, in which a step across a quarter of its box is a jump. */
    FloatBox box = feed->index->buckets[bucket].box;
    FloatXy at = box_centre(feed->input->box), last = feed->last_centre;
    float step = fabsf(at.x - last.x) + fabsf(at.y - last.y);
    bool is_huge = pg_atomic_read_u64(&feed->index->buckets[bucket].row_bytes) > CACHED_INDEX_SIZE / 2;
    feed->jumps += (uint32)bucket != feed->last_bucket || (is_huge && 4 * step > box.max_x - box.min_x);
    feed->last_centre = at;
    feed->last_bucket = bucket;
    feed->watched_bytes += input_measure(feed->input);
    if (++feed->watched_rows == WATCHED_ROWS)
        feed->is_batching = feed->jumps > WATCHED_ROWS / 2 &&
                            feed->watched_bytes < (uint64)WATCHED_ROWS * MAX_BATCHED_ROW_SIZE;
}

static void *grow(const Feed *feed, void *array, size_t size) {
    return array ? repalloc_huge(array, size) : MemoryContextAllocHuge(feed->context, size);
}

static void *extend_batch(Feed *feed, size_t size) {
    Batch *batch = &feed->batch;
    if (UNLIKELY(batch->size + size > batch->room)) {
        batch->room = Max(Min(2 * batch->room, feed->batch_limit), batch->size + size);
        /* Rows without a key are smaller, but never get here. */
        size_t most_rows = batch->room / (feed->input->key_at + 2 * sizeof(Row)) + 1;
        batch->rows = grow(feed, batch->rows, batch->room);
        batch->offsets = grow(feed, batch->offsets, most_rows * sizeof(uint32));
        batch->centres = grow(feed, batch->centres, most_rows * sizeof(FloatXy));
        batch->order = grow(feed, batch->order, 2 * most_rows * sizeof(HilbertEntry));
    }
    batch->size += size;
    return batch->rows + batch->size - size;
}

static void list_row(Batch *batch, const Row *row, FloatBox box) {
    batch->offsets[batch->count] = (uint32)((const char *)row - batch->rows);
    batch->centres[batch->count++] = box_centre(box);
}

static void sort_batch(Batch *batch) {
    hilbert_sort(batch->centres, batch->count, batch->order);
    batch->size = 0;
}

static bool next_in_batch(Feed *feed) {
    enum { LOOK_AHEAD = 8 };
    Batch *batch = &feed->batch;
    if (batch->next + LOOK_AHEAD < batch->count)
        __builtin_prefetch(batch->rows + batch->offsets[batch->order[batch->next + LOOK_AHEAD].item]);
    feed->stored = (const Row *)(batch->rows + batch->offsets[batch->order[batch->next++].item]);
    feed->is_matched = feed->stored->is_matched;
    input_load_box(feed->input, feed->stored);
    input_load_columns(feed->input, feed->stored);
    if (batch->next == batch->count)
        batch->next = batch->count = 0;
    return true;
}

static bool next_in_input(Feed *feed) {
    Batch *batch = &feed->batch;
    feed->stored = NULL;
    feed->is_matched = false;
    /* Batches start small and double, so that a LIMIT wastes little. */
    size_t wanted = Min(Max(2 * batch->room, FIRST_BATCH_SIZE), feed->batch_limit);
    while (input_next(feed->input)) {
        if (feed->watched_rows < WATCHED_ROWS && !feed->spools)
            watch_order(feed);
        if (!feed->is_batching || !feed->input->has_key)
            return true;
        size_t size = input_measure(feed->input);
        Row *row = extend_batch(feed, size);
        input_store(feed->input, row, size);
        list_row(batch, row, feed->input->box);
        if (batch->size + size >= wanted)
            return false;
    }
    feed->is_input_done = true;
    return false;
}

/* Fills the batch from the present bucket's spool, or else from that of the next bucket with rows. */
static bool read_spooled_rows(Feed *feed) {
    while (feed->bucket < 0 || feed->next_block == list_length(feed->spools[feed->bucket].blocks)) {
        if (feed->bucket + 1 == (int)feed->index->shared->bucket_count)
            return false;
        Spool *spool = &feed->spools[++feed->bucket];
        feed->next_block = 0;
        spool_close(spool);
        if (spool->blocks)
            feed->view = index_load_bucket(feed->index, feed->bucket);
    }
    Spool *spool = &feed->spools[feed->bucket];
    Batch *batch = &feed->batch;
    do {
        SpoolBlock *block = list_nth(spool->blocks, feed->next_block++);
        spool_read(spool, block, extend_batch(feed, block->size));
        spool_free_block(block);
    } while (feed->next_block < list_length(spool->blocks) &&
             batch->size + feed->space.max_block_size <= feed->batch_limit);
    for (size_t at = 0; at < batch->size;) {
        const Row *row = (const Row *)(batch->rows + at);
        list_row(batch, row, input_load_box(feed->input, row));
        at += row->size;
    }
    return true;
}

bool feed_next(Feed *feed) {
    Batch *batch = &feed->batch;
    bool is_gathering = batch->size > 0;
    if (batch->count > 0 && !is_gathering)
        return next_in_batch(feed);
    if (!feed->is_input_done && next_in_input(feed))
        return true;
    if (batch->count == 0 && !(feed->spools && read_spooled_rows(feed)))
        return false;
    sort_batch(batch);
    return next_in_batch(feed);
}
