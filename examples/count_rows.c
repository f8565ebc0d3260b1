/* Counts the rows of each layer: cc count_rows.c $(pkg-config --cflags --libs selion) */
#include <selion.h>
#include <stdio.h>
#include <stdlib.h>

static _Noreturn void die(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(1);
}

int main(int argc, char **argv) {
    selion_error error;
    selion_reader *reader = selion_open(argc > 1 ? argv[1] : "town.osm.pbf", NULL, &error);
    for (selion_layer layer = 0; layer < SELION_LAYER_COUNT; layer++) {
        struct ArrowArrayStream stream;
        if (!reader || !selion_read(reader, layer, &stream, &error))
            die(error.message);
        long long rows = 0;
        struct ArrowArray batch;
        int code;
        for (; (code = stream.get_next(&stream, &batch)) == 0 && batch.release; batch.release(&batch))
            rows += batch.length;
        if (code != 0)
            die(stream.get_last_error(&stream));
        printf("%s %lld\n", selion_layer_name(layer), rows);
        stream.release(&stream);
    }
    selion_close(reader);
    return 0;
}
