/* Reads a whole file through the public API, for the tests that only ask how that ends. */
#ifndef SELION_TESTS_DRAIN_H
#define SELION_TESTS_DRAIN_H

#include <errno.h>

#include "selion.h"

static inline int drain_layer(selion_reader *reader, selion_layer layer, int64_t *rows) {
    selion_error error;
    struct ArrowArrayStream stream;
    if (!selion_read(reader, layer, &stream, &error))
        return error.code;
    struct ArrowSchema schema;
    int code = stream.get_schema(&stream, &schema);
    if (!code)
        schema.release(&schema);
    for (struct ArrowArray batch; !code && !(code = stream.get_next(&stream, &batch)) && batch.release;
         batch.release(&batch))
        *rows += batch.length;
    stream.release(&stream);
    return code;
}

/* `settings` holds names and values, then NULL. Returns the error's code, or 0, and adds to `rows`. */
static inline int drain(const char *path, const char *const *settings, int64_t *rows) {
    selion_error error = {.code = ENOMEM};
    selion_options *options = selion_options_new();
    bool ok = options;
    for (; ok && *settings; settings += 2)
        ok = selion_options_set(options, settings[0], settings[1], &error);
    selion_reader *reader = ok ? selion_open(path, options, &error) : NULL;
    selion_options_free(options);
    int code = reader ? 0 : error.code;
    for (int layer = 0; !code && layer <= SELION_ALL_LAYERS; layer++)
        code = selion_has_layer(reader, layer) ? drain_layer(reader, layer, rows) : 0;
    selion_close(reader);
    return code;
}

#endif
