/* Sorts the spooled rows into buckets of neighbours. */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "postgres/join/builder.h"

enum { CACHED_BUCKET_SIZE = 512 << 10 }; /* sorts within a core's cache */

static void choose_buckets(Builder *builder) {
    SharedIndex *shared = builder->shared;
    Share *total = &shared->total;
    *total = (Share){.min_srid = PG_INT32_MAX, .max_srid = PG_INT32_MIN};
    for (const Share *share = shared->shares; share < shared->shares + shared->participants; share++)
        if (share->rows) {
            total->rows += share->rows;
            total->bytes += share->bytes;
            total->min_srid = Min(total->min_srid, share->min_srid);
            total->max_srid = Max(total->max_srid, share->max_srid);
            total->sample_step = Max(total->sample_step, share->sample_step);
        }
    uint64 spooled = pg_atomic_read_u64(&shared->spool_memory);
    shared->is_in_file = total->bytes + spooled > builder->memory_limit ||
                         (builder->index->area && total->bytes + MAX_TREE_ROUNDING > shared->region.size);
    /* Sampling leaves some buckets twice as large as the mean, and the probe rows need room too. */
    uint64 allowed = builder->memory_limit / shared->participants / 4;
    uint64 wanted = Min(allowed, shared->is_in_file ? 16 * CACHED_BUCKET_SIZE : CACHED_BUCKET_SIZE);
    shared->bucket_count = pg_nextpower2_32((uint32)Min(total->bytes / wanted + 1, MAX_BUCKETS));
}

void split_plane(Builder *builder) {
    JoinIndex *index = builder->index;
    SharedIndex *shared = builder->shared;
    choose_buckets(builder);
    uint64 step =
        Max(shared->total.sample_step, shared->total.bytes / shared->bucket_count / SAMPLES_PER_BUCKET);
    size_t count = 0, room = 0;
    for (int i = 0; i < shared->participants; i++)
        room += shared->shares[i].sample_count;
    SplitPoint *sample = MemoryContextAlloc(builder->context, room * sizeof(SplitPoint));
    for (Share *share = shared->shares; share < shared->shares + shared->participants; share++) {
        const SplitPoint *points = index_address(index, share->sample);
        for (uint64 at = 0; at < share->sample_count * share->sample_step; at += step)
            sample[count++] = points[at / share->sample_step];
        index_free(index, &share->sample);
    }
    shared->cuts = index_allocate(index, shared->bucket_count * sizeof(Cut));
    split_sample(sample, count, index_address(index, shared->cuts), shared->bucket_count);

    shared->buckets = index_allocate(index, shared->bucket_count * sizeof(Bucket));
    Bucket *buckets = index_address(index, shared->buckets);
    for (uint32 i = 0; i < shared->bucket_count; i++) {
        pg_atomic_init_u64(&buckets[i].row_bytes, 0);
        pg_atomic_init_u32(&buckets[i].row_count, 0);
        buckets[i].box = NO_BOX;
    }
}

typedef void RowVisitor(Builder *builder, Stretch *stretch, const Row *row);

/* Gives each spooled row, with its stretch, to the visitor. */
ALWAYS_INLINE void route_rows(Builder *builder, RowVisitor *visit, bool is_last_use) {
    const Cut *cuts = index_address(builder->index, builder->shared->cuts);
    uint32 bucket_count = builder->shared->bucket_count, ordinal = (uint32)builder->index->participant << 24;
    ListCell *cell;
    foreach (cell, builder->spool.blocks) {
        CHECK_FOR_INTERRUPTS();
        SpoolBlock *block = lfirst(cell);
        char *records = block->bytes ? block->bytes : MemoryContextAllocHuge(builder->context, block->size);
        if (!block->bytes)
            spool_read(&builder->spool, block, records);
        for (size_t at = 0; at < block->size;) {
            Record *record = (Record *)(records + at);
            __builtin_prefetch(records + at + LOOK_AHEAD);
            if (!is_last_use || !block->bytes)
                record->bucket = split_part(cuts, bucket_count, split_point(record->centre, ordinal));
            ordinal++;
            visit(builder, &builder->stretches[record->bucket], &record->row);
            at += offsetof(Record, row) + record->row.size;
        }
        if (!block->bytes)
            pfree(records);
        else if (is_last_use)
            spool_free_block(block);
    }
}

static inline void count_row(Builder *builder, Stretch *stretch, const Row *row) {
    (void)builder;
    stretch->bytes += row->size;
    stretch->rows++;
}

static void count_rows(Builder *builder) {
    if (builder->share.rows == 0)
        return;
    uint32 count = builder->shared->bucket_count;
    Bucket *buckets = index_address(builder->index, builder->shared->buckets);
    Stretch *stretches = builder->stretches =
        MemoryContextAllocZero(builder->context, count * sizeof(Stretch));
    route_rows(builder, count_row, false);
    for (uint32 i = 0; i < count; i++) {
        stretches[i].offset = pg_atomic_fetch_add_u64(&buckets[i].row_bytes, (int64)stretches[i].bytes);
        pg_atomic_fetch_add_u32(&buckets[i].row_count, (int32)stretches[i].rows);
    }
}

void count_and_populate(Builder *builder) {
    count_rows(builder);
    if (builder->index->area && !builder->shared->is_in_file)
        region_populate(&builder->shared->region, builder->index->region, builder->shared->total.bytes);
}

void lay_out_buckets(Builder *builder) {
    JoinIndex *index = builder->index;
    SharedIndex *shared = builder->shared;
    Bucket *buckets = index_address(index, shared->buckets);
    uint64 rows = 0;
    for (Bucket *bucket = buckets; bucket < buckets + shared->bucket_count; bucket++) {
        bucket->offset = shared->size;
        bucket->first_row = rows;
        shared->size += bucket_size(bucket);
        shared->largest_bucket = Max(shared->largest_bucket, bucket_size(bucket));
        rows += pg_atomic_read_u32(&bucket->row_count);
    }
    if (shared->is_in_file)
        index_create_file(index);
    else if (!index->area)
        index->memory = allocate_in_huge_pages(index->context, shared->size);
    if (index->marks_matches) {
        shared->matches = index_allocate(index, (rows / 32 + 1) * sizeof(pg_atomic_uint32));
        index->matches = index_address(index, shared->matches);
        index_clear_matches(index);
    }
    index->is_builder = true;
}

static void write_stretch(Builder *builder, Stretch *stretch, const void *bytes, size_t size) {
    file_write(index_file(builder->index), stretch->offset, bytes, size);
    stretch->offset += size;
}

static inline void scatter_row(Builder *builder, Stretch *stretch, const Row *row) {
    if (UNLIKELY(row->size > stretch->end - stretch->next)) {
        write_stretch(builder, stretch, stretch->start, stretch->next - stretch->start);
        stretch->next = stretch->start;
        if (row->size > stretch->end - stretch->start) {
            write_stretch(builder, stretch, row, row->size);
            return;
        }
    }
    memcpy(stretch->next, row, row->size);
    stretch->next += row->size;
}

void scatter_rows(Builder *builder) {
    if (builder->share.rows == 0)
        return;
    SharedIndex *shared = builder->shared;
    Bucket *buckets = index_address(builder->index, shared->buckets);
    char *memory = index_memory(builder->index);
    uint64 buffer_size =
        Min(builder->memory_limit / 4 / shared->participants / shared->bucket_count, 1 << 18);
    for (uint32 i = 0; i < shared->bucket_count; i++) {
        CHECK_FOR_INTERRUPTS();
        Stretch *stretch = &builder->stretches[i];
        stretch->offset += buckets[i].offset;
        size_t size = memory ? stretch->bytes : Min(stretch->bytes, buffer_size);
        stretch->start = stretch->next =
            memory ? memory + stretch->offset : MemoryContextAlloc(builder->context, size);
        stretch->end = stretch->start + size;
    }
    route_rows(builder, scatter_row, true);
    for (Stretch *stretch = builder->stretches;
         !memory && stretch < builder->stretches + shared->bucket_count; stretch++)
        write_stretch(builder, stretch, stretch->start, stretch->next - stretch->start);
}
