/* What the passes of an Extract share. extract.h has the design. */
#ifndef SELION_OSM_PASS_H
#define SELION_OSM_PASS_H

#include "osm/deltas.h"
#include "osm/excerpts.h"
#include "osm/extract.h"
#include "osm/filter.h"
#include "osm/id_map.h"

/* Some of a blob's relations, or some consecutive blobs. */
typedef struct {
    size_t blob;
    uint32_t first, count;
} Slice;

typedef struct {
    Outline outline; /* without its addresses */
    StoreRef kept;   /* its places, then its bytes; or 0 if it must be inflated again */
    Buffer excerpts;
    size_t way_task; /* its place in Index.way_blobs */
    uint32_t raw_size;
    bool has_ways, has_relations, ways_ascend;
    int64_t first_way, last_way;
} BlobFacts;

/* What the passes so far have learnt. Tasks only read it, but for their own blobs' facts and `wanted_ways`.
 */
typedef struct Index {
    const PbfFile *file;
    const Profile *profile;
    const ReadOptions *options;
    Filter filter;
    struct Worker *workers;
    int threads;
    size_t full_batch_size;
    Budget budget;
    Store store, node_store;
    bool builds_on_the_way; /* the running pass is to do the work of its `on_the_way` too */
    Buffer blob_runs;       /* Slice: the scan's tasks */
    BlobFacts *blobs;
    Buffer way_blobs, relation_blobs; /* size_t */
    bool ways_ascend;
    IdMap nodes;
    NodeWindows windows;
    Buffer relation_slices;
    IdBits wanted_ways;
    IdMap members, suppressed, sorted_areas;
} Index;

typedef struct Worker {
    Index *index;
    SimdLevel simd;
    Inflater inflater;
    Block block;
    const BlobPlace *place; /* of the blob that is in `block`, or NULL */
    IdAccess access, node_access;
    ExcerptCache excerpt;
    IdSearch search;
    Features features;
    /* A task starts at this element of its own. It stops early if its batch is full, and then leaves here
     * where to go on; else 0. */
    size_t resume_at;
    /* The task's output, besides the features. */
    IdMap entries;
    Buffer slices;
    /* Scratch. */
    Buffer ids, values, latitudes, longitudes, pairs, pending;
    Buffer info[INFO_USER + 1];
    Buffer records, record_ids, record_offsets;
    Buffer record_copy, record_strings, record_pairs;
    Buffer node_ids, node_values, vertices, rings, assembly;
} Worker;

typedef struct Pass {
    bool (*begin)(Index *index, Error *error); /* may be NULL, like `end` */
    size_t (*task_count)(const Index *index);
    bool (*run)(Worker *worker, size_t task, Error *error);
    bool (*end)(Index *index, Error *error);
    bool (*repeats)(const Index *index); /* may be NULL too */
    size_t map;                    /* the offset in Index of the map that takes the tasks' entries, or 0 */
    bool emits;                    /* else it only builds an index, and runs once */
    const struct Pass *on_the_way; /* an index pass over the same blobs, whose work it can do as well */
} Pass;

extern const Pass scan_pass, points_pass, lines_pass, relation_scan_pass, request_pass, answer_pass,
    members_pass, relations_pass, suppression_pass, area_sort_pass, areas_pass;

/* The index must be freed even if this fails. */
bool index_init(Index *index, const PbfFile *file, const Profile *profile, const ReadOptions *options,
                Error *error);
void index_free(Index *index);

/* Puts a blob's outline and strings in worker->block, at no cost if they are there already. */
bool worker_load_blob(Worker *worker, size_t blob, Error *error);
/* Keeps the layers that have been noted in the places of the loaded blob. */
bool worker_save_places(Worker *worker, size_t blob, Error *error);
/* These ask for the nodes that the loaded blob's ways, and then its relations, will need. */
bool request_way_nodes(Worker *worker, size_t blob, Error *error);
bool request_relation_nodes(Worker *worker, size_t blob, Error *error);
/* Leaves the ids and locations in worker->ids and worker->values. */
bool worker_decode_nodes(Worker *worker, bool emits, Error *error);

/* Looks a list of ids up into a list of IdValue, which it returns. */
static inline IdValue *worker_find(Worker *worker, const IdMap *map, const Buffer *ids, Buffer *values,
                                   Error *error) {
    const size_t count = BUFFER_COUNT(ids, int64_t);
    IdValue *found = buffer_reset(values, count * sizeof *found);
    const bool ok = found ? id_map_find(map, &worker->access, BUFFER_ITEMS(ids, int64_t), count, found, error)
                          : fail_memory(error);
    return ok ? found : NULL;
}

/* A few bytes can name the same long way or string again and again, so a task's input does not bound its
 * output. */
static inline bool worker_batch_is_full(const Worker *worker) {
    return features_size(&worker->features) > worker->index->full_batch_size;
}

/* Whether a task is in the partition that the options ask for. */
static inline bool task_is_ours(const Index *index, size_t task, size_t task_count) {
    const ReadOptions *options = index->options;
    return !options->partition_count || task * options->partition_count / task_count == options->partition;
}

#endif
