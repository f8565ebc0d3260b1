/* selion check: builds every feature, and prints only what it adds up to. */
#include <inttypes.h>

#include "cli/checksum.h"
#include "cli/feedback.h"

static bool hash_stream(struct ArrowArrayStream *stream, uint64_t *value, Error *error) {
    struct ArrowSchema schema;
    int code = stream->get_schema(stream, &schema);
    if (code)
        return fail(error, code, "%s", stream->get_last_error(stream));
    Checksum *checksum = checksum_new(&schema);
    schema.release(&schema);
    if (!checksum)
        return fail_memory(error);
    for (struct ArrowArray batch; !(code = stream->get_next(stream, &batch)) && batch.release;
         batch.release(&batch))
        checksum_add(checksum, &batch);
    *value = checksum_value(checksum);
    checksum_free(checksum);
    return !code || fail(error, code, "%s", stream->get_last_error(stream));
}

static bool hash_layer(selion_reader *reader, selion_layer layer, uint64_t *value, Error *error) {
    struct ArrowArrayStream stream;
    if (!selion_read(reader, layer, &stream, error))
        return false;
    const bool ok = hash_stream(&stream, value, error);
    stream.release(&stream);
    return ok;
}

static void print_table(const selion_reader *reader, const uint64_t *checksums) {
    const selion_summary *summary = selion_get_summary(reader);
    printf("%-18s %12s %14s  %s\n", "layer", "rows", "vertices", "checksum");
    for (int layer = 0; layer < SELION_LAYER_COUNT; layer++)
        if (selion_has_layer(reader, layer))
            printf("%-18s %12" PRIu64 " %14" PRIu64 "  %016" PRIx64 "\n", selion_layer_name(layer),
                   summary->rows[layer], summary->vertices[layer], checksums[layer]);
    print_problems(stdout, summary->problems);
}

static void print_json(const selion_reader *reader, const uint64_t *checksums) {
    const selion_summary *summary = selion_get_summary(reader);
    printf("{\"layers\": {");
    for (int layer = 0, printed = 0; layer < SELION_LAYER_COUNT; layer++)
        if (selion_has_layer(reader, layer))
            printf("%s\"%s\": {\"rows\": %" PRIu64 ", \"vertices\": %" PRIu64 ", \"checksum\": \"%016" PRIx64
                   "\"}",
                   printed++ ? ", " : "", selion_layer_name(layer), summary->rows[layer],
                   summary->vertices[layer], checksums[layer]);
    printf("}, \"problems\": {");
    for (int problem = 0; problem < SELION_PROBLEM_COUNT; problem++)
        printf("%s\"%s\": %" PRIu64, problem ? ", " : "", selion_problem_name(problem),
               summary->problems[problem]);
    printf("}}\n");
}

bool run_check(const Invocation *invocation, Error *error) {
    selion_reader *reader = selion_open(invocation->operands[0], invocation->options, error);
    uint64_t checksums[SELION_LAYER_COUNT] = {0};
    bool ok = reader;
    for (int layer = 0; ok && layer < SELION_LAYER_COUNT; layer++)
        ok = !selion_has_layer(reader, layer) || hash_layer(reader, layer, &checksums[layer], error);
    ok = ok && feedback_finish(error);
    if (ok)
        (invocation->json ? print_json : print_table)(reader, checksums);
    selion_close(reader);
    return ok;
}
