/* Builds the index, as a sample sort that all participants share.
 *
 * - PEEK: each looks for a probe row. Without one, stock would compute no argument, and meet no error.
 * - SCAN: each spools its share of the rows privately, and samples their positions by size.
 * - SPLIT: one cuts the plane into buckets of equal size by the samples, and chooses memory or a file.
 * - COUNT: each counts its rows per bucket, reserves a stretch of each for them, and helps to get memory.
 * - LAY_OUT: one lays the buckets out.
 * - SCATTER: each copies its rows there.
 * - PACK: each takes buckets in turn, orders their rows along a Hilbert curve and packs their trees.
 *
 * A barrier ends each phase, and a participant that starts late joins in the present one. Nobody has returned
 * a tuple yet, so nobody can be blocked on a full queue while the others wait. The plan's estimates play no
 * part: every size is measured first. */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "postgres/join/builder.h"
#include "postgres/join/join.h"

enum {
    PHASE_PEEK,
    PHASE_SCAN,
    PHASE_SPLIT,
    PHASE_COUNT,
    PHASE_LAY_OUT,
    PHASE_SCATTER,
    PHASE_PACK,
    PHASE_DONE
};

enum { MAX_SAMPLES = SAMPLES_PER_BUCKET * MAX_BUCKETS, FIRST_SAMPLE_STEP = 1024, MAX_SPOOL_BLOCK = 16 << 20 };

static inline uint64 weight_of(const Row *row) {
    return row->size + TREE_BYTES_PER_ROW;
}

static void add_sample(Builder *builder, SplitPoint point) {
    Share *share = &builder->share;
    if (share->sample_count == MAX_SAMPLES) {
        for (uint32 i = 0; i < MAX_SAMPLES / 2; i++)
            builder->sample[i] = builder->sample[2 * i];
        share->sample_count /= 2;
        share->sample_step *= 2;
    } else if (share->sample_count == builder->sample_room) {
        builder->sample_room *= 2;
        builder->sample = repalloc(builder->sample, builder->sample_room * sizeof(SplitPoint));
    }
    builder->sample[share->sample_count++] = point;
    builder->next_sample_at += share->sample_step;
}

static inline void spool_row(Builder *builder) {
    Input *input = builder->input;
    Share *share = &builder->share;
    if (input->has_key) {
        share->min_srid = Min(share->min_srid, operand_srid(&input->key));
        share->max_srid = Max(share->max_srid, operand_srid(&input->key));
        if (input->predicate->kind == PREDICATE_PLANE)
            operand_shape(&input->key);
    }
    size_t size = input_measure(input);
    Record *record = spool_extend(&builder->spool, offsetof(Record, row) + size);
    record->centre = box_centre(input->box);
    input_store(input, &record->row, size);
    share->bytes += weight_of(&record->row);
    while (UNLIKELY(builder->next_sample_at < share->bytes))
        add_sample(builder, split_point(record->centre, (uint32)share->rows + share->sample_count));
    share->rows++;
}

static void peek_at_probe(Builder *builder) {
    if (input_peek(builder->probe))
        builder->shared->has_probe_rows = true;
}

static void scan_input(Builder *builder) {
    JoinIndex *index = builder->index;
    builder->input->has_no_partners = builder->probe && !builder->shared->has_probe_rows;
    if (!index->is_partial && !pg_atomic_test_set_flag(&builder->shared->is_input_taken))
        return;
    Share *share = &builder->share;
    *share = (Share){.min_srid = PG_INT32_MAX, .max_srid = PG_INT32_MIN, .sample_step = FIRST_SAMPLE_STEP};
    builder->sample_room = SAMPLES_PER_BUCKET;
    builder->sample = MemoryContextAlloc(builder->context, builder->sample_room * sizeof(SplitPoint));
    while (input_next(builder->input))
        if (builder->input->has_key || index->marks_matches)
            spool_row(builder);
    spool_close(&builder->spool);
    if (share->rows == 0)
        return;
    share->sample = index_allocate(index, share->sample_count * sizeof(SplitPoint));
    memcpy(index_address(index, share->sample), builder->sample, share->sample_count * sizeof(SplitPoint));
    builder->shared->shares[index->participant] = *share;
}

static void open_index(JoinIndex *index) {
    SharedIndex *shared = index->shared;
    index->buckets = index_address(index, shared->buckets);
    index->memory = index_memory(index);
    index->matches = index_address(index, shared->matches);
    index->bucket_tree =
        MemoryContextAlloc(index->context, rtree_node_count(shared->bucket_count) * sizeof(RtreeNode));
    for (uint32 i = 0; i < shared->bucket_count; i++)
        rtree_set(index->bucket_tree, i, index->buckets[i].box);
    index->box = rtree_finish(index->bucket_tree, shared->bucket_count);
    index->top = rtree_root(index->bucket_tree, shared->bucket_count);
    if (shared->bucket_count == 1 && shared->total.rows > 0 && !shared->is_in_file)
        index->top = rtree_root(index_view(index, 0).tree, (uint32)shared->total.rows);
    index->is_built = true;
}

void index_build(JoinIndex *index, Input *input, Input *probe) {
    static const struct {
        void (*run)(Builder *builder);
        bool needs_one_participant;
    } phases[] = {
        [PHASE_PEEK] = {peek_at_probe},
        [PHASE_SCAN] = {scan_input},
        [PHASE_SPLIT] = {split_plane, true},
        [PHASE_COUNT] = {count_and_populate},
        [PHASE_LAY_OUT] = {lay_out_buckets, true},
        [PHASE_SCATTER] = {scatter_rows},
        [PHASE_PACK] = {pack_buckets},
    };
    SharedIndex *shared = index->shared;
    Builder builder = {.index = index,
                       .shared = shared,
                       .input = input,
                       .probe = probe,
                       .memory_limit = join_memory * 1024ULL};
    builder.context = AllocSetContextCreate(index->context, "Selion join build", ALLOCSET_DEFAULT_SIZES);
    /* The spools and the index exist side by side, and each participant has an open block besides. */
    builder.space =
        (SpoolSpace){builder.context, Min(builder.memory_limit / 8 / shared->participants, MAX_SPOOL_BLOCK),
                     &shared->spool_memory, builder.memory_limit * 3 / 8};
    builder.spool.space = &builder.space;

    bool is_elected = false;
    int first_phase = probe ? PHASE_PEEK : PHASE_SCAN;
    for (int phase = first_phase + BarrierAttach(&shared->building); phase < PHASE_DONE; phase++) {
        if (is_elected || !phases[phase].needs_one_participant)
            phases[phase].run(&builder);
        is_elected = BarrierArriveAndWait(&shared->building, PG_WAIT_EXTENSION);
    }
    BarrierDetach(&shared->building);
    index->spooled_to_file = builder.space.file_size;
    spool_space_close(&builder.space);
    MemoryContextDelete(builder.context);
    open_index(index);
}
