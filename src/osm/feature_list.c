#include "osm/feature_list.h"

#include "osm/attributes.h"
#include "osm/bbox.h"

static void column_clear(TextColumn *column) {
    column->bytes.size = column->cells.size = 0;
}

static void column_free(TextColumn *column) {
    buffer_free(&column->bytes);
    buffer_free(&column->cells);
}

void features_begin(Features *features, selion_layer layer) {
    const bool is_planned = features->has_routes && features->layer == layer;
    features->layer = layer;
    if (!is_planned)
        plan_attributes(features);
    features->rows.size = features->paths.size = features->vertices.size = 0;
    features->metadata.size = features->problems.size = features->text_size = 0;
    features->promoted.size = features->listed.size = features->listed_room = 0;
    for (int column = 0; column < features->profile->layers[layer].column_count; column++)
        column_clear(&features->columns[column]);
    column_clear(&features->map_keys);
    column_clear(&features->map_values);
}

void features_free(Features *features) {
    Buffer *buffers[] = {&features->rows,     &features->paths,    &features->vertices,
                         &features->metadata, &features->problems, &features->key_hashes,
                         &features->z_pairs,  &features->promoted, &features->listed};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    for (int column = 0; column < MAX_COLUMNS; column++)
        column_free(&features->columns[column]);
    column_free(&features->map_keys);
    column_free(&features->map_values);
}

bool features_add_path(Features *features, PathKind kind, const Location *vertices, uint32_t count,
                       Error *error) {
    const uint32_t padded = kind >= PATH_SHELL ? padded_ring_size(count) : count;
    const size_t end = BUFFER_COUNT(&features->vertices, Location) + padded;
    if (end > MAX_BATCH_VERTICES)
        return fail_batch_limit(error);
    Location *out = features_path_room(features, count);
    Path *path = buffer_extend(&features->paths, sizeof *path);
    if (!out || !path)
        return fail_memory(error);
    features->vertices.size = end * sizeof *out;
    if (kind == PATH_POINT)
        *out = *vertices;
    else if (out != vertices)
        memcpy(out, vertices, count * sizeof *out);
    for (uint32_t i = count; i < padded; i++)
        out[i] = vertices[count - 1];
    *path = (Path){(uint32_t)end, kind};
    return true;
}

bool features_add_problem(Features *features, selion_problem problem, Element element, int64_t id,
                          Error *error) {
    const Problem entry = {id, problem, element};
    return buffer_append(&features->problems, &entry, sizeof entry) || fail_memory(error);
}

bool features_queue_row(Features *features, const Object *object, Error *error) {
    const uint32_t first_path = features_path_start(features, features_row_count(features));
    if (features->bbox && !last_paths_meet_bbox(features, first_path)) {
        features->paths.size = first_path * sizeof(Path);
        features->vertices.size = features_vertex_start(features, first_path) * sizeof(Location);
        return true;
    }
    Row *row = buffer_extend(&features->rows, sizeof *row);
    if (!row)
        return fail_memory(error);
    *row = (Row){object->id, (uint32_t)BUFFER_COUNT(&features->paths, Path), 0};
    features->element = object->element;
    return (!object->lacks_nodes ||
            features_add_problem(features, SELION_MISSING_NODES, object->element, object->id, error)) &&
           queue_attributes(features, object, row, error);
}
