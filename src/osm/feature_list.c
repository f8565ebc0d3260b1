#define TEXT_HAS_SLACK
#include "osm/feature_list.h"

#include <xxhash.h>

#include "osm/bbox.h"
#include "osm/keyed_sort.h"

static void column_clear(TextColumn *column) {
    column->bytes.size = column->cells.size = 0;
}

static void column_free(TextColumn *column) {
    buffer_free(&column->bytes);
    buffer_free(&column->cells);
}

void features_begin(Features *features, selion_layer layer) {
    features->layer = layer;
    features->rows.size = features->paths.size = features->vertices.size = 0;
    features->metadata.size = features->problems.size = features->text_size = 0;
    for (int column = 0; column < features->profile->layers[layer].column_count; column++)
        column_clear(&features->columns[column]);
    column_clear(&features->map_keys);
    column_clear(&features->map_values);
}

void features_free(Features *features) {
    Buffer *buffers[] = {&features->rows,       &features->paths,    &features->vertices,
                         &features->metadata,   &features->problems, &features->key_hashes,
                         &features->tag_numbers};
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
    Location *out = buffer_reserve(&features->vertices, (padded + VERTEX_STEP) * sizeof *out);
    Path *path = buffer_extend(&features->paths, sizeof *path);
    if (!out || !path)
        return fail_memory(error);
    features->vertices.size = end * sizeof *out;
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

/* The text of the row that is being written. */
typedef struct {
    Features *features;
    uint32_t row;
    uint8_t flags; /* of every string in it */
    Error *error;
} RowText;

static inline size_t room_for(RowText *text, String *string) {
    if (!(string->flags & TEXT_JUDGED))
        judge_text(string);
    text->flags |= string->flags;
    return (size_t)string->size * (string->flags & STYLE_JSON ? TEXT_GROWTH : 1);
}

static inline uint8_t *reserve_text(RowText *text, TextColumn *column, size_t size) {
    if (UNLIKELY(column->bytes.size + size > MAX_BATCH_TEXT)) {
        fail_batch_limit(text->error);
        return NULL;
    }
    uint8_t *out = buffer_reserve(&column->bytes, size + TEXT_SLACK);
    if (UNLIKELY(!out))
        fail_memory(text->error);
    return out;
}

static inline bool end_cell(RowText *text, TextColumn *column, size_t size) {
    text->features->text_size += size;
    const Cell cell = {text->row, (uint32_t)(column->bytes.size += size)};
    return buffer_append(&column->cells, &cell, sizeof cell) || fail_memory(text->error);
}

static inline bool add_cell(RowText *text, TextColumn *column, String *value) {
    uint8_t *out = reserve_text(text, column, room_for(text, value));
    return out && end_cell(text, column, write_text(out, 0, value, STYLE_PLAIN));
}

static bool set_cell(RowText *text, TextColumn *column, String *value) {
    const Cell *cells = BUFFER_ITEMS(&column->cells, Cell);
    const size_t count = BUFFER_COUNT(&column->cells, Cell);
    if (UNLIKELY(count && cells[count - 1].row == text->row)) {
        column->bytes.size = count > 1 ? cells[count - 2].end : 0;
        column->cells.size -= sizeof *cells;
    }
    return add_cell(text, column, value);
}

/* `listed` holds the numbers of the tags that go there. */
ALWAYS_INLINE bool write_tag_list(RowText *text, TextColumn *column, Tags tags, const uint32_t *listed,
                                  size_t count, TextStyle style) {
    size_t size = 0;
    uint8_t *out = NULL;
    for (size_t i = 0; i < count; i++) {
        String *key = tag_key(tags, listed[i]), *value = tag_value(tags, listed[i]);
        out =
            reserve_text(text, column, size + room_for(text, key) + room_for(text, value) + TAG_PUNCTUATION);
        if (!out)
            return false;
        size = write_listed_tag(out, size, key, value, style);
    }
    return end_cell(text, column, write_list_end(out, size, style));
}

/* A map cannot repeat a key, so the last value stays, as in a column. */
static bool write_tag_map(RowText *text, Tags tags, uint32_t *listed, size_t count) {
    enum { REPEATED = INT32_MAX };
    Features *features = text->features;
    Keyed *hashes = buffer_reset(&features->key_hashes, 2 * count * sizeof *hashes);
    if (!hashes)
        return fail_memory(text->error);
    for (size_t i = 0; i < count; i++)
        hashes[i] = (Keyed){XXH3_64bits(tag_key(tags, listed[i])->data, tag_key(tags, listed[i])->size), i};
    keyed_sort(hashes, count, hashes + count);
    for (size_t i = 0; i + 1 < count; i++) {
        const String *next = tag_key(tags, listed[hashes[i + 1].value]);
        if (string_equals(tag_key(tags, listed[hashes[i].value]), (const char *)next->data, next->size))
            listed[hashes[i].value] = REPEATED;
    }
    for (size_t i = 0; i < count; i++)
        if (listed[i] != REPEATED && !(add_cell(text, &features->map_keys, tag_key(tags, listed[i])) &&
                                       add_cell(text, &features->map_values, tag_value(tags, listed[i]))))
            return false;
    return true;
}

static bool write_tags(RowText *text, Tags tags) {
    Features *features = text->features;
    const Profile *profile = features->profile;
    const selion_layer layer = features->layer;
    uint32_t *promoted = buffer_reserve(&features->tag_numbers, 2 * tags.count * sizeof *promoted);
    if (!promoted)
        return fail_memory(text->error);
    /* Where a tag goes is hard to predict, so the tags are dealt out without branches. */
    uint32_t *listed = promoted + tags.count;
    size_t promoted_count = 0, listed_count = 0;
    for (uint32_t tag = 0; tag < tags.count; tag++) {
        const bool has_column = tag_column(profile, layer, tags, tag) >= 0,
                   is_listed = tag_is_listed(profile, layer, tags, tag);
        promoted[promoted_count] = listed[listed_count] = tag;
        promoted_count += has_column;
        listed_count += is_listed;
    }
    for (size_t i = 0; i < promoted_count; i++)
        if (!set_cell(text, &features->columns[tag_column(profile, layer, tags, promoted[i])],
                      tag_value(tags, promoted[i])))
            return false;
    const int list = profile->layers[layer].list_column;
    if (list < 0 || !listed_count)
        return true;
    if (profile->tags_format == TAGS_MAP)
        return write_tag_map(text, tags, listed, listed_count);
    TextColumn *column = &features->columns[list];
    return profile->tags_format == TAGS_JSON
               ? write_tag_list(text, column, tags, listed, listed_count, STYLE_JSON)
               : write_tag_list(text, column, tags, listed, listed_count, STYLE_HSTORE);
}

static bool write_metadata(RowText *text, Metadata *metadata) {
    Features *features = text->features;
    const int user = features->profile->layers[features->layer].user_column;
    if (!buffer_append(&features->metadata, metadata, sizeof *metadata))
        return fail_memory(text->error);
    return user < 0 || add_cell(text, &features->columns[user], &metadata->user);
}

bool features_add_row(Features *features, const Object *object, Error *error) {
    RowText text = {features, (uint32_t)features_row_count(features), 0, error};
    const uint32_t first_path = features_path_start(features, text.row);
    if (features->bbox && !last_paths_meet_bbox(features, first_path)) {
        features->paths.size = first_path * sizeof(Path);
        features->vertices.size = features_vertex_start(features, first_path) * sizeof(Location);
        return true;
    }
    const LayerProfile *layer = &features->profile->layers[features->layer];
    Row *row = buffer_extend(&features->rows, sizeof *row);
    if (!row)
        return fail_memory(error);
    *row = (Row){object->id, (uint32_t)BUFFER_COUNT(&features->paths, Path),
                 layer->has_z_order ? z_order(features->profile, features->layer, object->tags) : 0};
    features->element = object->element;
    return write_tags(&text, object->tags) &&
           (!layer->has_metadata || write_metadata(&text, object->metadata)) &&
           (!object->lacks_nodes ||
            features_add_problem(features, SELION_MISSING_NODES, object->element, object->id, error)) &&
           (!(text.flags & TEXT_INVALID) ||
            features_add_problem(features, SELION_INVALID_TEXT, object->element, object->id, error));
}
