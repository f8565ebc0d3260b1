/* Decodes a block's nodes into locations and points. */
#include <inttypes.h>

#include "osm/pass.h"

static bool fail_off_globe(int64_t id, Error *error) {
    return fail(error, EBADMSG, "node %" PRId64 " is outside the range of longitudes and latitudes", id);
}

ALWAYS_INLINE bool wants_point(const Worker *worker, Tags tags, Traits traits) {
    return earns_feature(worker->index->profile, SELION_POINTS, traits) &&
           filter_accepts(&worker->index->filter, ELEMENT_NODE, false, tags);
}

static bool wants_metadata(const Worker *worker) {
    return worker->index->profile->layers[SELION_POINTS].has_metadata;
}

ALWAYS_INLINE bool add_point(Worker *worker, size_t node, Tags tags, Metadata *metadata, Error *error) {
    const Object object = {ELEMENT_NODE,
                           BUFFER_ITEMS(&worker->ids, int64_t)[node],
                           {tags.strings, tags.pairs, tags.count, false},
                           metadata,
                           false};
    return features_add_path(&worker->features, PATH_POINT,
                             &BUFFER_ITEMS(&worker->values, IdValue)[node].location, 1, error) &&
           features_queue_row(&worker->features, &object, error);
}

static bool decode_plain_node(Worker *worker, const Message *node, bool emits, Error *error) {
    Block *block = &worker->block;
    if (!node->fields[FIELD_ID].at || !node->fields[NODE_LATITUDE].at || !node->fields[NODE_LONGITUDE].at)
        return fail(error, EBADMSG, "a node lacks its id or its position");
    const int64_t id = unzigzag(message_number(node, FIELD_ID));
    const IdValue value = {.location = grid_location(&block->outline.grid,
                                                     unzigzag(message_number(node, NODE_LONGITUDE)),
                                                     unzigzag(message_number(node, NODE_LATITUDE)))};
    if (!location_is_present(value.location))
        return fail_off_globe(id, error);
    if (!buffer_append(&worker->ids, &id, sizeof id) || !buffer_append(&worker->values, &value, sizeof value))
        return fail_memory(error);
    if (!emits)
        return true;
    Tags tags;
    Traits traits;
    Metadata metadata;
    if (!block_read_tags(block, worker->index->profile, node, &worker->pairs, &tags, &traits, error))
        return false;
    return !wants_point(worker, tags, traits) ||
           ((!wants_metadata(worker) || block_read_metadata(block, node, &metadata, error)) &&
            add_point(worker, BUFFER_COUNT(&worker->ids, int64_t) - 1, tags, &metadata, error));
}

/* Returns whether all are on the globe. */
ALWAYS_INLINE bool locate_on(const Grid grid, const int64_t *longitudes, const int64_t *latitudes,
                             size_t count, IdValue *restrict values) {
    int absent = 0;
    for (size_t i = 0; i < count; i++) {
        const Location location = grid_location(&grid, longitudes[i], latitudes[i]);
        values[i].location.x = location.x;
        values[i].location.y = location.y;
        absent |= !location_is_present(location);
    }
    return !absent;
}

VECTORIZED static bool locate_on_lattice(const int64_t *longitudes, const int64_t *latitudes, size_t count,
                                         IdValue *values) {
    return locate_on((Grid){.granularity = 100}, longitudes, latitudes, count, values);
}

static bool decode_dense_locations(Worker *worker, const Message *dense, Error *error) {
    const size_t first = BUFFER_COUNT(&worker->ids, int64_t);
    worker->latitudes.size = worker->longitudes.size = 0;
    if (!decode_deltas(worker->simd, dense->fields[FIELD_ID], &worker->ids, error) ||
        !decode_deltas(worker->simd, dense->fields[NODE_LATITUDE], &worker->latitudes, error) ||
        !decode_deltas(worker->simd, dense->fields[NODE_LONGITUDE], &worker->longitudes, error))
        return false;
    const size_t count = BUFFER_COUNT(&worker->ids, int64_t) - first;
    if (BUFFER_COUNT(&worker->latitudes, int64_t) != count ||
        BUFFER_COUNT(&worker->longitudes, int64_t) != count)
        return fail(error, EBADMSG, "the dense nodes do not have one position each");
    IdValue *values = buffer_extend(&worker->values, count * sizeof *values);
    if (!values)
        return fail_memory(error);
    const int64_t *longitudes = BUFFER_ITEMS(&worker->longitudes, int64_t),
                  *latitudes = BUFFER_ITEMS(&worker->latitudes, int64_t);
    if (grid_is_lattice(&worker->block.outline.grid)
            ? locate_on_lattice(longitudes, latitudes, count, values)
            : locate_on(worker->block.outline.grid, longitudes, latitudes, count, values))
        return true;
    size_t node = 0;
    while (location_is_present(values[node].location))
        node++;
    return fail_off_globe(BUFFER_ITEMS(&worker->ids, int64_t)[first + node], error);
}

static bool decode_dense_info(Worker *worker, const Message *dense, Error *error) {
    Message info;
    if (!message_read(dense->fields[DENSE_INFO], &info, &worker->block.joined_info, error))
        return false;
    for (int number = INFO_VERSION; number <= INFO_USER; number++) {
        worker->info[number].size = 0;
        if (number != INFO_VERSION &&
            !decode_deltas(worker->simd, info.fields[number], &worker->info[number], error))
            return false;
    }
    for (uint64_t version; wire_varint(&info.fields[INFO_VERSION], &version);)
        if (!buffer_append(&worker->info[INFO_VERSION], &version, sizeof version))
            return fail_memory(error);
    return true;
}

static bool read_dense_metadata(const Worker *worker, size_t node, Metadata *metadata, Error *error) {
    int64_t numbers[INFO_USER + 1] = {0};
    for (int number = INFO_VERSION; number <= INFO_USER; number++)
        if (node < BUFFER_COUNT(&worker->info[number], int64_t))
            numbers[number] = BUFFER_ITEMS(&worker->info[number], int64_t)[node];
    return block_make_metadata(&worker->block, numbers, metadata, error);
}

/* Most nodes have no tags, which takes one zero byte each. Returns how many it passed. */
static size_t skip_untagged(ByteRange *in) {
    const uint8_t *start = in->at;
    while (bytes_size(*in) >= sizeof(uint64_t) && memcmp(in->at, &(uint64_t){0}, sizeof(uint64_t)) == 0)
        in->at += sizeof(uint64_t);
    while (bytes_left(*in) && !*in->at)
        in->at++;
    return (size_t)(in->at - start);
}

ALWAYS_INLINE bool read_dense_tags(const Worker *worker, ByteRange *in, uint32_t *pairs, Tags *tags,
                                   Traits *traits, Error *error) {
    *tags = (Tags){.strings = BUFFER_ITEMS(&worker->block.strings, String), .pairs = pairs};
    for (uint64_t key, value; bytes_left(*in); tags->count++) {
        if (!wire_small_varint(in, &key) || (key && !wire_small_varint(in, &value)))
            return fail_malformed(error, "the dense nodes' list of tags");
        if (!key)
            break;
        if (!block_take_tag(&worker->block, worker->index->profile, key, value, pairs + 2 * tags->count,
                            traits, error))
            return false;
    }
    return true;
}

static bool add_dense_points(Worker *worker, const Message *dense, size_t first, Error *error) {
    ByteRange in = dense->fields[DENSE_TAGS];
    uint32_t *pairs = buffer_reserve(&worker->pairs, bytes_size(in) * sizeof *pairs);
    if (!pairs)
        return fail_memory(error);
    if (wants_metadata(worker) && !decode_dense_info(worker, dense, error))
        return false;
    const size_t end = BUFFER_COUNT(&worker->ids, int64_t);
    for (size_t node = first; node < end; node++) {
        if (!worker->index->profile->report_all_nodes &&
            ((node += skip_untagged(&in)) >= end || !bytes_left(in)))
            break;
        Tags tags;
        Traits traits = 0;
        Metadata metadata;
        if (!read_dense_tags(worker, &in, pairs, &tags, &traits, error))
            return false;
        if (wants_point(worker, tags, traits) &&
            !((!wants_metadata(worker) || read_dense_metadata(worker, node - first, &metadata, error)) &&
              add_point(worker, node, tags, &metadata, error)))
            return false;
    }
    return !bytes_left(in) || fail(error, EBADMSG, "the dense nodes have more lists of tags than ids");
}

bool worker_decode_nodes(Worker *worker, bool emits, Error *error) {
    Block *block = &worker->block;
    worker->ids.size = worker->values.size = worker->pairs.size = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&block->nodes, NodeGroup); i++) {
        const NodeGroup group = BUFFER_ITEMS(&block->nodes, NodeGroup)[i];
        const size_t first = BUFFER_COUNT(&worker->ids, int64_t);
        Message message;
        if (!message_read(group.bytes, &message, &block->joined, error))
            return false;
        if (!(group.dense ? decode_dense_locations(worker, &message, error) &&
                                (!emits || add_dense_points(worker, &message, first, error))
                          : decode_plain_node(worker, &message, emits, error)))
            return false;
    }
    return features_write_tags(&worker->features, error);
}
