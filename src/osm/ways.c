/* The passes over ways. Each picks the ways that it needs from a block, looks their nodes up together, and
 * then takes them one by one. */
#include <inttypes.h>

#include "osm/way_record.h"

typedef enum { WANT_LINES, WANT_AREAS, WANT_MEMBERS } Wanted;
typedef bool (*WayTaker)(Worker *worker, const Way *way, Error *error);

/* Few enough that their references and tags stay in the cache. */
enum { REFERENCES_AT_ONCE = 2048, PAGES_PER_TASK = 16 };

typedef struct {
    ByteRange bytes;
    int64_t id;
    uint32_t first_pair, tag_count, first_node, node_count;
    bool is_area, has_locations;
} PendingWay;

static bool is_member(const Index *index, int64_t id) {
    const uint64_t bit = (uint64_t)id & index->wanted_mask;
    return index->wanted_ways[bit / 64] >> bit % 64 & 1;
}

ALWAYS_INLINE bool pick_way(Worker *worker, ByteRange bytes, Wanted wanted, Error *error) {
    const Index *index = worker->index;
    const int64_t id = element_id(bytes);
    if (wanted == WANT_MEMBERS && !is_member(index, id))
        return true;
    Message way;
    Tags tags;
    if (!message_read(bytes, &way, &worker->block.joined, error) ||
        !block_read_tags(&worker->block, index->profile, &way, &worker->pairs, &tags, error))
        return false;
    const bool area_tags = tags_make_area(index->profile, tags);
    if (wanted == WANT_LINES
            ? !way_earns_line(index->profile, tags)
            : wanted == WANT_AREAS && !(area_tags && area_earns_polygon(index->profile, tags)))
        return true;

    const size_t first = BUFFER_COUNT(&worker->ids, int64_t);
    if (!decode_deltas(worker->simd, way.fields[WAY_NODES], &worker->ids, error))
        return false;
    const size_t count = BUFFER_COUNT(&worker->ids, int64_t) - first;
    const bool closed = way_is_closed(BUFFER_ITEMS(&worker->ids, int64_t) + first, count),
               area = closed && area_tags;
    if (wanted != WANT_MEMBERS &&
        (area != (wanted == WANT_AREAS) ||
         !filter_accepts(&index->filter, ELEMENT_WAY, closed && count >= 4, tags))) {
        worker->ids.size = first * sizeof(int64_t);
        return true;
    }
    PendingWay *pending = buffer_extend(&worker->pending, sizeof *pending);
    if (!pending)
        return fail_memory(error);
    *pending = (PendingWay){bytes,
                            id,
                            (uint32_t)BUFFER_COUNT(&worker->pairs, uint32_t),
                            tags.count,
                            (uint32_t)first,
                            (uint32_t)count,
                            area,
                            bytes_left(way.fields[WAY_LATITUDES])};
    worker->pairs.size += 2 * tags.count * sizeof(uint32_t);
    return true;
}

static bool take_stored_locations(Worker *worker, const Message *way, const PendingWay *pending,
                                  Location *locations, Error *error) {
    worker->latitudes.size = worker->longitudes.size = 0;
    if (!decode_deltas(worker->simd, way->fields[WAY_LATITUDES], &worker->latitudes, error) ||
        !decode_deltas(worker->simd, way->fields[WAY_LONGITUDES], &worker->longitudes, error))
        return false;
    if (BUFFER_COUNT(&worker->latitudes, int64_t) != pending->node_count ||
        worker->longitudes.size != worker->latitudes.size)
        return fail(error, EBADMSG, "way %" PRId64 " does not have one location for each node", pending->id);
    for (uint32_t i = 0; i < pending->node_count; i++) {
        /* Writers mark a node that they did not have with a position off the globe. */
        const Location location =
            grid_location(&worker->block.grid, BUFFER_ITEMS(&worker->longitudes, int64_t)[i],
                          BUFFER_ITEMS(&worker->latitudes, int64_t)[i]);
        if (location_is_present(location))
            locations[i] = location;
    }
    return true;
}

ALWAYS_INLINE bool take_pending(Worker *worker, Wanted wanted, WayTaker take, Error *error) {
    Block *block = &worker->block;
    IdValue *found = worker_find(worker, &worker->index->nodes, &worker->ids, &worker->values, error);
    if (!found)
        return false;
    const bool wants_metadata =
        wanted != WANT_MEMBERS && worker->index->profile->layers[worker->features.layer].has_metadata;
    for (size_t i = 0; i < BUFFER_COUNT(&worker->pending, PendingWay); i++) {
        const PendingWay *pending = &BUFFER_ITEMS(&worker->pending, PendingWay)[i];
        Location *locations = &found[pending->first_node].location;
        Message message;
        Metadata metadata;
        if ((pending->has_locations || wants_metadata) &&
            !(message_read(pending->bytes, &message, &block->joined, error) &&
              (!pending->has_locations ||
               take_stored_locations(worker, &message, pending, locations, error)) &&
              (!wants_metadata || block_read_metadata(block, &message, &metadata, error))))
            return false;
        if (pending->is_area) /* GDAL gives an area no user name. */
            metadata.user = (String){0};
        const Tags tags = {BUFFER_ITEMS(&block->strings, String),
                           BUFFER_ITEMS(&worker->pairs, uint32_t) + pending->first_pair, pending->tag_count,
                           pending->is_area};
        const uint32_t count = way_vertices(locations, pending->node_count, pending->is_area);
        const Way way = {
            {ELEMENT_WAY, pending->id, tags, wants_metadata ? &metadata : NULL, count < pending->node_count},
            locations,
            count,
            pending->is_area};
        if (!take(worker, &way, error))
            return false;
    }
    return true;
}

ALWAYS_INLINE bool visit_ways(Worker *worker, size_t task, Wanted wanted, WayTaker take, Error *error) {
    if (!worker_load_blob(worker, BUFFER_ITEMS(&worker->index->way_blobs, size_t)[task], error))
        return false;
    const Buffer *ways = &worker->block.ways;
    worker->records.size = worker->record_ids.size = worker->record_offsets.size = 0;
    for (size_t way = 0; way < BUFFER_COUNT(ways, ByteRange);) {
        worker->ids.size = worker->pairs.size = worker->pending.size = 0;
        while (way < BUFFER_COUNT(ways, ByteRange) &&
               BUFFER_COUNT(&worker->ids, int64_t) < REFERENCES_AT_ONCE)
            if (!pick_way(worker, BUFFER_ITEMS(ways, ByteRange)[way++], wanted, error))
                return false;
        if (!take_pending(worker, wanted, take, error))
            return false;
    }
    return true;
}

static size_t way_blob_count(const Index *index) {
    return BUFFER_COUNT(&index->way_blobs, size_t);
}

static bool add_way(Worker *worker, const Way *way, Error *error) {
    Features *features = &worker->features;
    if (!way->vertex_count)
        return features_add_problem(features, SELION_SHORT_WAY, ELEMENT_WAY, way->object.id, error);
    return features_add_path(features, way->is_area ? PATH_SHELL : PATH_LINE, way->vertices,
                             way->vertex_count, error) &&
           features_add_row(features, &way->object, error);
}

static bool run_lines(Worker *worker, size_t task, Error *error) {
    return !task_is_ours(worker->index, task, way_blob_count(worker->index)) ||
           visit_ways(worker, task, WANT_LINES, add_way, error);
}

static bool add_member(Worker *worker, const Way *way, Error *error) {
    return !way->vertex_count || way_record_add(worker, way, error);
}

static bool run_members(Worker *worker, size_t task, Error *error) {
    return visit_ways(worker, task, WANT_MEMBERS, add_member, error) && way_records_store(worker, error);
}

static bool add_area(Worker *worker, const Way *way, Error *error) {
    const Index *index = worker->index;
    IdValue outer = {.location = {NO_COORDINATE, NO_COORDINATE}};
    if (id_map_page_count(&index->suppressed) && is_member(index, way->object.id) &&
        !id_map_find(&index->suppressed, &worker->access, &way->object.id, 1, &outer, error))
        return false;
    if (location_is_present(outer.location))
        return features_add_problem(&worker->features, SELION_SUPPRESSED_OUTER, ELEMENT_WAY, way->object.id,
                                    error);
    return add_way(worker, way, error);
}

static bool run_area_sort(Worker *worker, size_t task, Error *error) {
    return visit_ways(worker, task, WANT_AREAS, way_record_add, error) && way_records_store(worker, error);
}

static bool add_sorted_areas(Worker *worker, size_t page, Error *error) {
    int64_t ids[ID_PAGE_ENTRIES];
    IdValue records[ID_PAGE_ENTRIES];
    size_t count;
    if (!id_map_read_page(&worker->index->sorted_areas, &worker->access, page, ids, records, &count, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        Metadata metadata;
        Way way = {.object = {.element = ELEMENT_WAY, .id = ids[i], .metadata = &metadata}};
        if (!way_record_read(worker, records[i], NULL, NULL, &way, error) || !add_area(worker, &way, error))
            return false;
    }
    return true;
}

static size_t area_task_count(const Index *index) {
    return index->ways_ascend
               ? way_blob_count(index)
               : (id_map_page_count(&index->sorted_areas) + PAGES_PER_TASK - 1) / PAGES_PER_TASK;
}

static bool run_areas(Worker *worker, size_t task, Error *error) {
    const Index *index = worker->index;
    if (!task_is_ours(index, task, area_task_count(index)))
        return true;
    if (index->ways_ascend)
        return visit_ways(worker, task, WANT_AREAS, add_area, error);
    worker->place = NULL;
    for (size_t page = task * PAGES_PER_TASK;
         page < MIN((task + 1) * PAGES_PER_TASK, id_map_page_count(&index->sorted_areas)); page++)
        if (!add_sorted_areas(worker, page, error))
            return false;
    return true;
}

static size_t member_task_count(const Index *index) {
    return index->relation_slices.size ? way_blob_count(index) : 0;
}

static size_t area_sort_task_count(const Index *index) {
    return index->ways_ascend ? 0 : way_blob_count(index);
}

const Pass lines_pass = {.task_count = way_blob_count, .run = run_lines, .emits = true};
const Pass members_pass = {
    .task_count = member_task_count, .run = run_members, .map = offsetof(Index, members)};
const Pass area_sort_pass = {
    .task_count = area_sort_task_count, .run = run_area_sort, .map = offsetof(Index, sorted_areas)};
const Pass areas_pass = {.task_count = area_task_count, .run = run_areas, .emits = true};
