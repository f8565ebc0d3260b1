/* The CPU reader must read the input or refuse it. */
#include "../drain.h"
#include "pbf_input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const settings[][9] = {
        {"threads", "1", NULL},
        {"threads", "1", "tags", "json", "geometry-encoding", "geoarrow", NULL},
        {"threads", "1", "tags", "map", "bbox", "0,0,1,1", "memory", "65M", NULL},
        {"threads", "1", "config", FUZZ_CONFIG, NULL},
    };
    char path[INPUT_PATH_SIZE];
    FILE *file = write_input(data, size, path);
    int64_t rows = 0;
    const int code = drain(path, settings[size % 4], &rows);
    if (code && code != EBADMSG && code != ENOTSUP)
        abort();
    return fclose(file);
}
