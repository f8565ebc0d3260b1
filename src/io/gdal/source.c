#include <stdlib.h>

#include "io/gdal/datasets.h"
#include "io/gdal/layer.h"

typedef struct {
    Source source;
    const char *path;
    const selion_callbacks *callbacks;
    Datasets datasets;
    Buffer layers; /* GdalLayer: all of the file's at first, then one per table */
} GdalSource;

static GdalLayer *layer_at(const GdalSource *source, size_t number) {
    return &BUFFER_ITEMS(&source->layers, GdalLayer)[number];
}

static void pass_on_warning(const GdalSource *source, const Complaints *complaints) {
    if (*complaints->warning && source->callbacks->note)
        source->callbacks->note(source->callbacks->context, complaints->warning);
}

static bool report_progress(const GdalSource *source, size_t table, Error *error) {
    const GdalLayer *layer = layer_at(source, table);
    const double share =
        layer->feature_count > 0 ? (double)layer->features_read / (double)layer->feature_count : 0;
    return source->callbacks->progress(source->callbacks->context, ((double)table + MIN(share, 1)) /
                                                                       (double)source->source.table_count) ||
           fail(error, ECANCELED, "cancelled");
}

static bool read_batch(Source *base, size_t table, struct ArrowArray *batch, Error *error) {
    GdalSource *source = (GdalSource *)base;
    GdalLayer *layer = layer_at(source, table);
    bool read = true;
    while (read && !batch->release && !layer->ended) {
        Complaints complaints;
        if (!gdal_listen(&complaints, error))
            return false;
        read = layer_read(layer, &base->tables[table], &complaints, batch, error);
        gdal_stop_listening();
        pass_on_warning(source, &complaints);
        if ((!read || layer->ended) && !datasets_check_unchanged(&source->datasets, error))
            read = false;
        read = (read || fail_context(error, "%s", source->path)) && report_progress(source, table, error);
    }
    if (!read)
        array_release(batch);
    return read;
}

static void finish_source(Source *base) {
    GdalSource *source = (GdalSource *)base;
    Complaints ignored;
    const bool listening = source->datasets.handles.size && gdal_listen(&ignored, &(Error){0});
    for (size_t i = 0; i < BUFFER_COUNT(&source->layers, GdalLayer); i++)
        layer_free(layer_at(source, i));
    buffer_free(&source->layers);
    datasets_close(&source->datasets);
    if (listening)
        gdal_stop_listening();
}

static bool list_layers(GdalSource *source, Error *error) {
    for (size_t i = 0; i < BUFFER_COUNT(&source->datasets.handles, GDALDatasetH); i++) {
        GDALDatasetH dataset = BUFFER_ITEMS(&source->datasets.handles, GDALDatasetH)[i];
        for (int number = 0; number < gdal.GDALDatasetGetLayerCount(dataset); number++) {
            const GdalLayer layer = {.handle = gdal.GDALDatasetGetLayer(dataset, number),
                                     .driver = dataset_driver(dataset)};
            if (layer.handle && !buffer_append(&source->layers, &layer, sizeof layer))
                return fail_memory(error);
        }
    }
    return source->layers.size || fail(error, EBADMSG, "the file has no layers");
}

static bool is_named(const GdalLayer *layer, const char *name) {
    return strcasecmp(gdal.OGR_L_GetName(layer->handle), name) == 0;
}

static bool check_layer_name(const GdalSource *source, const char *name, Error *error) {
    char list[400] = "";
    for (size_t i = 0, length = 0; i < BUFFER_COUNT(&source->layers, GdalLayer); i++, length = strlen(list)) {
        if (is_named(layer_at(source, i), name))
            return true;
        snprintf(list + length, sizeof list - length, "%s%s", i ? ", " : "",
                 gdal.OGR_L_GetName(layer_at(source, i)->handle));
    }
    return fail(error, EINVAL, "--layer %.200s: its layers are %s", name, list);
}

/* Among other files, one that has none of the named layers is read whole. */
static bool select_layers(GdalSource *source, const SourceRequest *request, Error *error) {
    const TextList *names = &request->options->layer_names;
    for (size_t i = 0; !request->among_others && i < names->count; i++)
        if (!check_layer_name(source, names->items[i], error))
            return false;
    size_t kept = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&source->layers, GdalLayer); i++) {
        bool wanted = false;
        for (size_t j = 0; j < names->count; j++)
            wanted |= is_named(layer_at(source, i), names->items[j]);
        if (wanted)
            *layer_at(source, kept++) = *layer_at(source, i);
    }
    if (kept)
        source->layers.size = kept * sizeof(GdalLayer);
    return true;
}

static bool open_tables(GdalSource *source, const SourceRequest *request, Complaints *complaints,
                        Error *error) {
    if (!datasets_open(&source->datasets, request->path, complaints, error) || !list_layers(source, error))
        return false;
    const bool is_single = BUFFER_COUNT(&source->layers, GdalLayer) == 1;
    if (!select_layers(source, request, error))
        return false;
    const size_t count = BUFFER_COUNT(&source->layers, GdalLayer);
    Table *tables = source->source.tables = calloc(count, sizeof(Table));
    if (!tables)
        return fail_memory(error);
    source->source.table_count = count;
    for (size_t i = 0; i < count; i++) {
        GdalLayer *layer = layer_at(source, i);
        const char *name = gdal.OGR_L_GetName(layer->handle);
        if (!(tables[i].name = strdup(is_single ? request->stem : name)))
            return fail_memory(error);
        if (!layer_open(layer, &tables[i], request, error) || !gdal_check(complaints, true, error))
            return is_single ? false : fail_context(error, "layer %s", name);
    }
    return true;
}

bool gdal_source_open(Source **base, const SourceRequest *request, Error *error) {
    GdalSource *source = calloc(1, sizeof *source);
    if (!source)
        return fail_memory(error);
    *source = (GdalSource){.source = {.read = read_batch, .finish = finish_source},
                           .path = request->path,
                           .callbacks = &request->options->read.callbacks};
    *base = &source->source;
    Complaints complaints;
    if (!gdal_listen(&complaints, error))
        return fail_context(error, "%s", request->path);
    const bool opened = open_tables(source, request, &complaints, error);
    gdal_stop_listening();
    pass_on_warning(source, &complaints);
    return opened || fail_context(error, "%s", request->path);
}
