#include "io/parquet/row_group.h"

#include "io/builder.h"

bool row_group_add(RowGroup *group, const Table *table, struct ArrowArray *batch, Error *error) {
    group->rows += batch->length;
    group->size += array_size(&table->row, batch);
    if (buffer_append(&group->batches, batch, sizeof *batch))
        return true;
    array_release(batch);
    return fail_memory(error);
}

static void release_batches(RowGroup *group) {
    for (size_t i = 0; i < BUFFER_COUNT(&group->batches, struct ArrowArray); i++)
        array_release(&BUFFER_ITEMS(&group->batches, struct ArrowArray)[i]);
    buffer_free(&group->batches);
}

void row_group_free(RowGroup *group) {
    release_batches(group);
    buffer_free(&group->bytes);
    buffer_free(&group->chunks);
}

static float round_down(double value) {
    const float nearest = (float)value;
    return nearest > value ? nextafterf(nearest, -INFINITY) : nearest;
}

static bool add_box(Builder *boxes, Extent extent) {
    if (extent_is_empty(extent))
        return builder_add_null(boxes);
    const float sides[] = {round_down(extent.xmin), round_down(extent.ymin), -round_down(-extent.xmax),
                           -round_down(-extent.ymax)};
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        if (!builder_add_fixed(&boxes->children[i], &sides[i]))
            return false;
    return builder_add_nested(boxes);
}

static bool survey_batch(Survey *survey, const Table *table, const struct ArrowArray *batch, Builder *boxes,
                         Error *error) {
    const Field *field = table_geometry(table);
    const struct ArrowArray *geometries = batch->children[batch->n_children - 1];
    for (int64_t row = 0; row < batch->length; row++) {
        if (array_has(geometries, row)) {
            const uint32_t type =
                field->type == FIELD_WKB ? wkb_type(array_bytes(geometries, row).data) : table->wkb_type;
            if (wkb_has_m(type) || wkb_shape(type) > WKB_COLLECTION)
                return fail(error, ENOTSUP,
                            "%s has a %s%s, which GeoParquet 1.1 cannot hold; convert to .gpkg", table->name,
                            wkb_shape_name(type), wkb_has_m(type) ? " with M values" : "");
            survey->shapes[wkb_has_z(type)] |= 1U << wkb_shape(type);
        }
        const Extent extent = geometry_extent(field, geometries, row);
        extent_merge(&survey->extent, extent);
        if (!add_box(boxes, extent))
            return fail_memory(error);
    }
    return true;
}

static bool make_boxes(RowGroup *group, const FileLayout *layout, struct ArrowArray *boxes, Error *error) {
    const struct ArrowArray *batches = BUFFER_ITEMS(&group->batches, struct ArrowArray);
    Builder builder;
    bool made = builder_init(&builder, layout->extra.children) || fail_memory(error);
    for (size_t i = 0; made && i < BUFFER_COUNT(&group->batches, struct ArrowArray); i++)
        made = survey_batch(&group->survey, layout->table, &batches[i], &builder, error);
    made = made && (builder_finish(&builder, boxes) || fail_memory(error));
    builder_free(&builder);
    return made;
}

static bool encode_leaf(RowGroup *group, const Leaf *leaf, const struct ArrowArray *boxes,
                        ChunkEncoder *encoder, Error *error) {
    const struct ArrowArray *batches = BUFFER_ITEMS(&group->batches, struct ArrowArray);
    Chunk *chunk = buffer_extend(&group->chunks, sizeof *chunk);
    if (!chunk)
        return fail_memory(error);
    chunk_begin(encoder, leaf, chunk, &group->bytes);
    if (leaf->column == batches->n_children)
        return chunk_add(encoder, boxes, error) && chunk_end(encoder, error);
    for (size_t i = 0; i < BUFFER_COUNT(&group->batches, struct ArrowArray); i++)
        if (!chunk_add(encoder, batches[i].children[leaf->column], error))
            return false;
    return chunk_end(encoder, error);
}

bool row_group_encode(RowGroup *group, const FileLayout *layout, ChunkEncoder *encoder, Error *error) {
    struct ArrowArray boxes = {0};
    group->survey = (Survey){.extent = EMPTY_EXTENT};
    bool encoded = (buffer_reserve(&group->bytes, group->size / 2) || fail_memory(error)) &&
                   (!layout->table->has_geometry || make_boxes(group, layout, &boxes, error));
    for (size_t i = 0; encoded && i < BUFFER_COUNT(&layout->leaves, Leaf); i++)
        encoded = encode_leaf(group, &BUFFER_ITEMS(&layout->leaves, Leaf)[i], &boxes, encoder, error);
    array_release(&boxes);
    release_batches(group);
    return encoded;
}
