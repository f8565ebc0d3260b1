/* Packs each bucket's R-tree. */
#include "postgres.h"

#include "utils/memutils.h"

#include "postgres/join/builder.h"

/* What packing needs for each row. */
typedef struct {
    FloatBox *boxes;
    FloatXy *centres;
    uint32 *offsets;
    HilbertEntry *order;
} PackRoom;

static void pack_bucket(Builder *builder, Bucket *bucket, BucketView view, const PackRoom *room) {
    size_t at = 0;
    for (uint32 i = 0; i < view.row_count; i++) {
        CHECK_FOR_INTERRUPTS();
        const Row *row = (const Row *)(view.rows + at);
        __builtin_prefetch(view.rows + at + LOOK_AHEAD);
        room->boxes[i] = input_load_box(builder->input, row);
        room->centres[i] = box_centre(room->boxes[i]);
        room->offsets[i] = (uint32)(at / 8);
        at += row->size;
    }
    hilbert_sort(room->centres, view.row_count, room->order);
    uint32 *offsets = (uint32 *)view.offsets;
    offsets[(view.row_count - 1) | 1] = 0; /* the padding, if there is any */
    for (uint32 i = 0; i < view.row_count; i++) {
        offsets[i] = room->offsets[room->order[i].item];
        rtree_set((RtreeNode *)view.tree, i, room->boxes[room->order[i].item]);
    }
    bucket->box = rtree_finish((RtreeNode *)view.tree, view.row_count);
}

void pack_buckets(Builder *builder) {
    JoinIndex *index = builder->index;
    SharedIndex *shared = builder->shared;
    MemoryContextReset(builder->context);
    Bucket *buckets = index_address(index, shared->buckets);
    size_t most_rows = 0;
    for (uint32 i = 0; i < shared->bucket_count; i++)
        most_rows = Max(most_rows, pg_atomic_read_u32(&buckets[i].row_count));
    PackRoom room = {MemoryContextAllocHuge(builder->context, most_rows * sizeof(FloatBox)),
                     MemoryContextAllocHuge(builder->context, most_rows * sizeof(FloatXy)),
                     MemoryContextAllocHuge(builder->context, most_rows * sizeof(uint32)),
                     MemoryContextAllocHuge(builder->context, 2 * most_rows * sizeof(HilbertEntry))};
    char *memory = index_memory(index);
    char *loaded = memory ? NULL : allocate_in_huge_pages(builder->context, shared->largest_bucket);
    for (uint32 i; (i = pg_atomic_fetch_add_u32(&shared->next_bucket, 1)) < shared->bucket_count;) {
        Bucket *bucket = &buckets[i];
        BucketView view = bucket_view(bucket, memory ? memory + bucket->offset : loaded);
        size_t row_bytes = pg_atomic_read_u64(&bucket->row_bytes),
               tree_bytes = bucket_size(bucket) - row_bytes;
        if (view.row_count == 0)
            continue;
        if (!memory)
            file_read(index_file(index), bucket->offset, loaded, row_bytes);
        pack_bucket(builder, bucket, view, &room);
        if (!memory)
            file_write(index_file(index), bucket->offset + row_bytes, loaded + row_bytes, tree_bytes);
    }
}
