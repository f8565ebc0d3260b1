#include "io/gdal/layer.h"

#include <stdlib.h>

static bool end_batch(Piece *piece, Builder *row, Error *error) {
    struct ArrowArray *batch = buffer_reserve(&piece->batches, sizeof *batch);
    if (!batch || !builder_finish(row, batch))
        return fail_memory(error);
    piece->batches.size += sizeof *batch;
    return true;
}

static bool run_piece(Task *task, int worker, Error *error) {
    Piece *piece = (Piece *)task;
    Layer *layer = piece->layer;
    if (!gdal_listen(&piece->complaints, error))
        return false;
    Builder row;
    const bool read = (builder_init(&row, &layer->table->row) || fail_memory(error)) &&
                      layer->read(layer, piece, worker, &row, error) &&
                      (!row.length || end_batch(piece, &row, error));
    builder_free(&row);
    gdal_stop_listening();
    return read;
}

static void free_piece(Task *task) {
    Buffer *batches = &((Piece *)task)->batches;
    for (size_t i = 0; i < BUFFER_COUNT(batches, struct ArrowArray); i++)
        array_release(&BUFFER_ITEMS(batches, struct ArrowArray)[i]);
    buffer_free(batches);
    free(task);
}

void *layer_new_piece(Layer *layer, size_t size, Error *error) {
    Piece *piece = calloc(1, size);
    if (piece)
        *piece = (Piece){.task = {.run = run_piece, .free = free_piece}, .layer = layer};
    else
        fail_memory(error);
    return piece;
}

bool layer_add_geometry(const Layer *layer, int worker, Buffer *wkb, Builder *row, bool *wanted,
                        Error *error) {
    Builder *column = &row->children[row->field->child_count - 1];
    return placement_select(&layer->placement, worker, wkb, wanted, error) &&
           (!*wanted ||
            (wkb->size ? builder_add_bytes(column, wkb->data, wkb->size) : builder_add_null(column)) ||
            fail_memory(error));
}

/* Measuring a batch takes as long as adding a row, so only its geometry is measured every time. */
bool layer_end_row(Piece *piece, Builder *row, Error *error) {
    if (!builder_add_nested(row))
        return fail_memory(error);
    const Builder *measured = row->length % 16 ? &row->children[row->field->child_count - 1] : row;
    return builder_size(measured) < BATCH_SIZE || end_batch(piece, row, error);
}

bool layer_poll(void *context, Error *error) {
    const Layer *layer = context;
    const selion_callbacks *callbacks = &layer->options->read.callbacks;
    return callbacks->progress(callbacks->context, layer->share) || fail(error, ECANCELED, "cancelled");
}

void layer_free(Layer *layer) {
    if (!layer)
        return;
    layer->close(layer);
    placement_free(&layer->placement);
    free(layer->name);
    free(layer);
}
