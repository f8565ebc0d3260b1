/* The public reader: a file, and streams of its layers. */
#include <stdlib.h>

#include "base/machine.h"
#include "io/arrow_export.h"
#include "io/options.h"
#include "osm/config.h"
#include "osm/extract.h"

struct selion_reader {
    ReadOptions options;
    PbfFile file;
    Profile *profile;
    Reprojection *reprojection;
    Extract *extract;
    selion_summary summary;
    int users; /* the caller and the stream, which may end on different threads */

    /* The open stream. */
    Layout layout;
    unsigned layers_left;
    bool is_in_layer;
    Error error; /* its code is 0 until the stream fails */
};

const char *selion_version(void) {
    return SELION_VERSION;
}

static void fill_in_defaults(ReadOptions *options) {
    if (!options->layers)
        options->layers = EVERY_LAYER;
    if (!options->threads)
        options->threads = machine_cores();
    if (!options->memory)
        options->memory = machine_memory() / 2;
}

static bool open_reader(selion_reader *reader, const char *path, const selion_options *given, Error *error) {
    ReadOptions *options = &reader->options;
    if (!read_options_copy(options, given, error))
        return false;
    fill_in_defaults(options);
    if (options->device == DEVICE_CUDA)
        return fail(error, ENOTSUP, "--device cuda: this build has no GPU reader");
    return (reader->profile = profile_load(options, error)) && pbf_open(&reader->file, path, error) &&
           (!options->target_crs || (reader->reprojection = reprojection_new("EPSG:4326", options->target_crs,
                                                                             options->threads, error))) &&
           (reader->extract = extract_new(&reader->file, reader->profile, options, error));
}

selion_reader *selion_open(const char *path, const selion_options *options, selion_error *error) {
    selion_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        fail_memory(error);
        return NULL;
    }
    reader->users = 1;
    if (open_reader(reader, path, options, error))
        return reader;
    selion_close(reader);
    return NULL;
}

void selion_close(selion_reader *reader) {
    if (!reader || __atomic_sub_fetch(&reader->users, 1, __ATOMIC_ACQ_REL))
        return;
    extract_free(reader->extract);
    reprojection_free(reader->reprojection);
    free(reader->profile);
    pbf_close(&reader->file);
    read_options_free(&reader->options);
    free(reader);
}

bool selion_has_layer(const selion_reader *reader, selion_layer layer) {
    return layer == SELION_ALL_LAYERS ||
           ((unsigned)layer < SELION_LAYER_COUNT && (reader->options.layers >> layer & 1));
}

const selion_summary *selion_get_summary(const selion_reader *reader) {
    return &reader->summary;
}

static bool encode(void *context, int worker, const Features *features, struct ArrowArray *batch,
                   Error *error) {
    selion_reader *reader = context;
    return export_batch(&reader->layout, features, reader->reprojection, worker, batch, error);
}

static int read_schema(selion_reader *reader, struct ArrowSchema *schema) {
    const Crs *crs = reader->reprojection ? reprojection_target(reader->reprojection) : &osm_crs;
    return export_schema(&reader->layout, crs, schema, &reader->error) ? 0 : reader->error.code;
}

static int read_batch(selion_reader *reader, struct ArrowArray *batch) {
    *batch = (struct ArrowArray){0};
    while (!reader->error.code && !batch->release && (reader->is_in_layer || reader->layers_left)) {
        if (!reader->is_in_layer) {
            extract_start(reader->extract, __builtin_ctz(reader->layers_left), (Encoder){reader, encode});
            reader->layers_left &= reader->layers_left - 1;
        }
        if (!extract_next(reader->extract, batch, &reader->summary, &reader->error))
            extract_stop(reader->extract);
        reader->is_in_layer = batch->release;
    }
    return reader->error.code;
}

static bool start_stream(selion_reader *reader, selion_layer layer, Error *error) {
    if (!selion_has_layer(reader, layer))
        return fail(error, EINVAL, "that layer is not among those that the options select");
    if (__atomic_load_n(&reader->users, __ATOMIC_ACQUIRE) > 1)
        return fail(error, EBUSY, "the reader has an open stream; release it first");
    if (!layout_init(&reader->layout, reader->profile, &reader->options, layer, ENCODING_WKB, error))
        return false;
    reader->layers_left = reader->layout.layers;
    reader->is_in_layer = false;
    reader->error.code = 0;
    reader->users++;
    return true;
}

static void end_stream(selion_reader *reader) {
    extract_stop(reader->extract);
    selion_close(reader);
}

static const char *last_error(const selion_reader *reader) {
    return reader->error.code ? reader->error.message : NULL;
}

static int host_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    return read_schema(stream->private_data, schema);
}

static int host_next(struct ArrowArrayStream *stream, struct ArrowArray *batch) {
    return read_batch(stream->private_data, batch);
}

static const char *host_error(struct ArrowArrayStream *stream) {
    return last_error(stream->private_data);
}

static void host_release(struct ArrowArrayStream *stream) {
    end_stream(stream->private_data);
    stream->release = NULL;
}

bool selion_read(selion_reader *reader, selion_layer layer, struct ArrowArrayStream *stream,
                 selion_error *error) {
    if (!start_stream(reader, layer, error))
        return false;
    *stream = (struct ArrowArrayStream){host_schema, host_next, host_error, host_release, reader};
    return true;
}

static int device_schema(struct ArrowDeviceArrayStream *stream, struct ArrowSchema *schema) {
    return read_schema(stream->private_data, schema);
}

static int device_next(struct ArrowDeviceArrayStream *stream, struct ArrowDeviceArray *batch) {
    *batch = (struct ArrowDeviceArray){.device_id = -1, .device_type = ARROW_DEVICE_CPU};
    return read_batch(stream->private_data, &batch->array);
}

static const char *device_error(struct ArrowDeviceArrayStream *stream) {
    return last_error(stream->private_data);
}

static void device_release(struct ArrowDeviceArrayStream *stream) {
    end_stream(stream->private_data);
    stream->release = NULL;
}

bool selion_read_device(selion_reader *reader, selion_layer layer, struct ArrowDeviceArrayStream *stream,
                        selion_error *error) {
    if (!start_stream(reader, layer, error))
        return false;
    *stream = (struct ArrowDeviceArrayStream){ARROW_DEVICE_CPU, device_schema,  device_next,
                                              device_error,     device_release, reader};
    return true;
}
