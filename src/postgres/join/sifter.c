#include "postgres.h"

#include "access/gist_private.h"
#include "access/relscan.h"

#include "postgres/join/sifter.h"

/* PostGIS's box2df has x first, then y. */
static inline FloatBox key_box(const void *key) {
    const float *ranges = key;
    return (FloatBox){ranges[0], ranges[2], ranges[1], ranges[3]};
}

/* A river's box holds much that the river never comes near. */
static inline bool may_reach(const Sifter *sifter, const Row *row, FloatBox box) {
    Input *build = sifter->build;
    if (!build || !row->outline)
        return true;
    input_load_key(build, row);
    Box exact = {box.min_x, box.min_y, box.max_x, box.max_y};
    return shape_may_meet_box(&build->key.shape, box_within(exact, Max(build->distance, 0)));
}

bool sifter_keeps(const Sifter *sifter, FloatBox box) {
    const JoinIndex *index = sifter->index;
    RtreeSearch buckets, rows;
    rtree_search(&buckets, index->bucket_tree, index->shared->bucket_count, box);
    for (uint32 number, item; rtree_next(&buckets, &number);) {
        if (index->shared->is_in_file)
            return true;
        BucketView bucket = index_view(index, number);
        rtree_search(&rows, bucket.tree, bucket.row_count, box);
        while (rtree_next(&rows, &item))
            if (may_reach(sifter, bucket_row(&bucket, item), box))
                return true;
    }
    return false;
}

static FloatBox widen_to_page(FloatBox box, Page page) {
    for (OffsetNumber i = FirstOffsetNumber, last = PageGetMaxOffsetNumber(page); i <= last; i++) {
        IndexTuple tuple = (IndexTuple)PageGetItem(page, PageGetItemId(page, i));
        if (IndexTupleHasNulls(tuple))
            continue;
        FloatBox key = key_box((const char *)tuple + IndexInfoFindDataOffset(0));
        /* A NaN on the left loses. */
        box = (FloatBox){MIN(key.min_x, box.min_x), MIN(key.min_y, box.min_y), MAX(key.max_x, box.max_x),
                         MAX(key.max_y, box.max_y)};
    }
    return box;
}

static void list_near_rows(Sifter *sifter) {
    const JoinIndex *index = sifter->index;
    RtreeSearch buckets, rows;
    rtree_search(&buckets, index->bucket_tree, index->shared->bucket_count, sifter->window);
    sifter->near_count = 0;
    for (uint32 number, item; rtree_next(&buckets, &number);) {
        BucketView bucket = index_view(index, number);
        rtree_search(&rows, bucket.tree, bucket.row_count, sifter->window);
        while (rtree_next(&rows, &item)) {
            uint32 place = sifter->near_count++;
            if (place == MAX_NEAR_ROWS)
                return;
            rtree_set(sifter->near_boxes, place, rtree_get(bucket.tree, item));
            sifter->near_rows[place] = bucket_row(&bucket, item);
        }
    }
    for (uint32 unused = sifter->near_count; unused % RTREE_FANOUT; unused++)
        rtree_set(sifter->near_boxes, unused, NO_BOX);
}

/* A page's entries are neighbours, so one search of the tree serves them all. */
static bool keeps_entry(Sifter *sifter, Page page, FloatBox box) {
    const SharedIndex *shared = sifter->index->shared;
    if (shared->is_in_file || shared->total.rows <= RTREE_FANOUT)
        return sifter_keeps(sifter, box);
    if (page != sifter->page || !BOX_COVERS(sifter->window, box)) {
        sifter->page = page;
        sifter->window = widen_to_page(box, page);
        list_near_rows(sifter);
    }
    if (sifter->near_count > MAX_NEAR_ROWS)
        return sifter_keeps(sifter, box);
    for (uint32 first = 0; first < sifter->near_count; first += RTREE_FANOUT)
        for (uint32 lanes = rtree_lanes(&sifter->near_boxes[first / RTREE_FANOUT], box); lanes;)
            if (may_reach(sifter, sifter->near_rows[first + take_lowest_bit(&lanes)], box))
                return true;
    return false;
}

/* Has the arguments of GiST's "consistent" function, with the sifter for a query. */
static Datum is_consistent(PG_FUNCTION_ARGS) {
    const GISTENTRY *entry = (const GISTENTRY *)PG_GETARG_POINTER(0);
    Sifter *sifter = (Sifter *)PG_GETARG_POINTER(1);
    *(bool *)PG_GETARG_POINTER(4) = false;
    FloatBox box = key_box(DatumGetPointer(entry->key));
    PG_RETURN_BOOL(rtree_lanes(sifter->index->top, box) && keeps_entry(sifter, entry->page, box));
}

void sifter_take_over(Sifter *sifter, IndexScanDesc scan) {
    scan->keyData->sk_func.fn_addr = is_consistent;
    scan->keyData->sk_argument = PointerGetDatum(sifter);
    /* This would be called for every entry, to return it as it is. */
    ((GISTScanOpaque)scan->opaque)->giststate->decompressFn[0].fn_oid = InvalidOid;
}
