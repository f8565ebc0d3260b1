/* GeoJSON is read here, because GDAL's driver turns what is malformed into nulls or cut values without a
 * word, and uses one thread. GDAL still unpacks the file and knows the CRS.
 *
 * The file is read twice, for the survey and for the rows. Each time the calling thread cuts it into runs of
 * features, and workers parse them. */
#include "io/gdal/layer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "io/gdal/crs.h"
#include "io/gdal/decoder.h"
#include "io/gdal/file.h"
#include "io/geojson/features.h"
#include "io/geojson/geometry.h"
#include "io/geojson/splitter.h"
#include "osm/layers.h"

/* A null takes room too, so a run of features has a limit of cells. */
enum { RUN_SIZE = 1 << 20, RUN_CELLS = 1 << 20 };

typedef struct {
    Layer layer;
    char *path;
    Splitter splitter;
    Buffer text;
    int64_t features_split, feature_count;
    FeatureSurvey survey;
} GeojsonLayer;

typedef struct {
    Piece piece;
    int64_t first;
    size_t count;
    FeatureSurvey survey;
    char text[];
} Run;

typedef struct {
    Decoder decoder;
    char *at;
    Buffer tokens, wkb, values, text;
} RunReader;

static bool rewind_file(GeojsonLayer *layer, Error *error) {
    vsi_close(layer->splitter.file);
    splitter_free(&layer->splitter);
    layer->features_split = 0;
    layer->splitter.file = vsi_open(layer->path, error);
    return layer->splitter.file != NULL;
}

static bool plan_run(Layer *base, Piece **piece, Error *error) {
    GeojsonLayer *layer = (GeojsonLayer *)base;
    const size_t limit = MIN(BATCH_ROWS, RUN_CELLS / (base->table ? base->table->row.child_count : 1));
    size_t count;
    layer->text.size = 0;
    if (!splitter_take(&layer->splitter, limit, RUN_SIZE, &layer->text, &count, error))
        return false;
    if (!count)
        return true;
    Run *run = layer_new_piece(base, sizeof *run + layer->text.size, error);
    if (!run)
        return false;
    memcpy(run->text, layer->text.data, layer->text.size);
    run->first = layer->features_split;
    run->count = count;
    layer->features_split += (int64_t)count;
    run->piece.share = (double)layer->features_split / (double)MAX(layer->feature_count, 1);
    *piece = &run->piece;
    return true;
}

static bool start_run(RunReader *reader, Run *run, Error *error) {
    const char *encoding = run->piece.layer->options->text_encoding;
    Bytes decoded = {(const uint8_t *)run->text, 0};
    const bool started = !encoding || (decoder_open(&reader->decoder, encoding, NULL, error) &&
                                       decode(&reader->decoder, run->text, &decoded, error));
    reader->at = (char *)decoded.data;
    return started;
}

static bool add_row(RunReader *reader, Run *run, const Feature *feature, int worker, Builder *row,
                    Error *error) {
    const GeojsonLayer *layer = (const GeojsonLayer *)run->piece.layer;
    bool wanted;
    reader->wkb.size = 0;
    if ((feature->geometry && !geojson_to_wkb(feature->geometry, &reader->wkb, error)) ||
        !layer_add_geometry(&layer->layer, worker, &reader->wkb, row, &wanted, error))
        return false;
    return !wanted ||
           ((row->field->child_count == 1 ||
             feature_add_values(feature, &layer->survey, row, &reader->values, &reader->text, error)) &&
            layer_end_row(&run->piece, row, error));
}

/* Without a row to add to, surveys the features. */
static bool read_run(Layer *layer, Piece *piece, int worker, Builder *row, Error *error) {
    (void)layer;
    Run *run = (Run *)piece;
    RunReader reader = {0};
    bool read = start_run(&reader, run, error);
    for (int64_t number = run->first; read && number < run->first + (int64_t)run->count; number++) {
        const Json *object = json_parse(&reader.at, &reader.tokens, error);
        Feature feature;
        read = (object && feature_from_json(&feature, object, error) &&
                (row ? add_row(&reader, run, &feature, worker, row, error)
                     : survey_add(&run->survey, &feature, number, error))) ||
               fail_context(error, "feature %" PRId64, number + 1);
    }
    decoder_close(&reader.decoder);
    buffer_free(&reader.tokens);
    buffer_free(&reader.wkb);
    buffer_free(&reader.values);
    buffer_free(&reader.text);
    return read;
}

static bool survey_run(Task *task, int worker, Error *error) {
    return read_run(NULL, (Piece *)task, worker, NULL, error);
}

static void free_survey_run(Task *task) {
    survey_free(&((Run *)task)->survey);
    free(task);
}

static bool plan_survey_run(void *layer, Task **task, Error *error) {
    Piece *piece = NULL;
    const bool planned = plan_run(layer, &piece, error);
    if (piece) {
        piece->task = (Task){.run = survey_run, .free = free_survey_run};
        *task = &piece->task;
    }
    return planned;
}

static bool survey_file(GeojsonLayer *layer, Error *error) {
    Relay relay = {layer->layer.options->read.threads, layer, plan_survey_run, layer_poll, NULL, false};
    bool surveyed = rewind_file(layer, error);
    for (Task *task; surveyed && (surveyed = relay_next(&relay, &task, error)) && task; task->free(task))
        surveyed = survey_merge(&layer->survey, &((Run *)task)->survey, error);
    relay_stop(&relay);
    layer->feature_count = layer->features_split;
    return surveyed;
}

/* Returns NULL for a member that is absent or malformed. The result lies in the two buffers. */
static const Json *parse_member(const Buffer *member, Buffer *tokens, Error *error) {
    char *text = (char *)member->data;
    error->code = 0;
    return member->size ? json_parse(&text, tokens, error) : NULL;
}

/* The member is from GeoJSON's first edition. WGS 84 is one CRS with or without heights, so that such tables
 * join with each other. */
static bool describe_crs(GeojsonLayer *layer, Table *table, Error *error) {
    const char *text = layer->layer.options->source_crs;
    if (!text && layer->splitter.crs_differs)
        return fail(error, EBADMSG,
                    "its parts state different CRSs; split it, or give one with --source-crs");
    Buffer tokens = {0};
    const Json *crs = text ? NULL : parse_member(&layer->splitter.crs, &tokens, error);
    const Json *properties = json_member(crs, "properties");
    char name[4096] = "4326";
    bool described = text || !error->code;
    if (crs && crs->kind != JSON_NULL && crs->size) {
        const Json *value = crs->kind == JSON_STRING ? crs : NULL;
        for (int i = 0; !value && i < 4; i++)
            value = json_member(properties, (const char *[]){"name", "code", "urn", "href"}[i]);
        snprintf(name, sizeof name, "%.*s", value ? (int)value->size : 0, value ? value->text : "");
    }
    buffer_free(&tokens);
    described =
        described && (text ? crs_describe(text, table, error) : crs_describe_name(name, table, error));
    return described && (text || table->epsg != 4979 || crs_describe("4326", table, error));
}

static bool describe(Layer *base, Table *table, Error *error) {
    GeojsonLayer *layer = (GeojsonLayer *)base;
    if (!survey_file(layer, error))
        return false;
    table->has_geometry = true;
    table->wkb_type = survey_wkb_type(&layer->survey);
    if (!(base->options->read.geometry_only || survey_add_columns(&layer->survey, &table->row)) ||
        !field_add_distinct(&table->row, GEOMETRY_COLUMN, FIELD_WKB))
        return fail_memory(error);
    return describe_crs(layer, table, error);
}

static bool begin(Layer *layer, Error *error) {
    layer->workers = layer->options->read.threads;
    return rewind_file((GeojsonLayer *)layer, error);
}

static void close_layer(Layer *base) {
    GeojsonLayer *layer = (GeojsonLayer *)base;
    vsi_close(layer->splitter.file);
    splitter_free(&layer->splitter);
    buffer_free(&layer->text);
    survey_free(&layer->survey);
    free(layer->path);
}

/* The collection's "name", or else the file's, as GDAL has it. It may come after the features. */
static bool find_name(GeojsonLayer *layer, bool is_needed, Error *error) {
    size_t count;
    if (!rewind_file(layer, error))
        return false;
    do {
        layer->text.size = 0;
        if (!splitter_take(&layer->splitter, 1, 1, &layer->text, &count, error))
            return false;
    } while (is_needed && layer->splitter.in_collection && !layer->splitter.name.size);
    Buffer tokens = {0};
    const Json *name = parse_member(&layer->splitter.name, &tokens, error);
    const char *file = basename(layer->path), *dot = strrchr(file, '.');
    layer->layer.name = name && name->kind == JSON_STRING
                            ? strdup(name->text)
                            : strndup(file, dot ? (size_t)(dot - file) : SIZE_MAX);
    buffer_free(&tokens);
    return (layer->layer.name && error->code != ENOMEM) || fail_memory(error);
}

Layer *geojson_layer_new(const char *path, bool needs_name, Error *error) {
    GeojsonLayer *layer = malloc(sizeof *layer);
    if (!layer) {
        fail_memory(error);
        return NULL;
    }
    *layer = (GeojsonLayer){.layer = {.describe = describe,
                                      .begin = begin,
                                      .plan = plan_run,
                                      .read = read_run,
                                      .close = close_layer},
                            .path = strdup(path),
                            .splitter.read = vsi_read};
    if ((layer->path || fail_memory(error)) && find_name(layer, needs_name, error))
        return &layer->layer;
    layer_free(&layer->layer);
    return NULL;
}
