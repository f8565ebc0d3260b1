/* The CPU reader must read the input or refuse it, and spilling must not change what it reads. */
#include "../drain.h"
#include "pbf_input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const settings[][9] = {
        {"threads", "1", NULL},
        {"threads", "1", "tags", "json", "geometry-encoding", "geoarrow", NULL},
        {"threads", "1", "tags", "map", "bbox", "0,0,1,1", NULL},
        {"threads", "1", "config", FUZZ_CONFIG, NULL},
        {"threads", "1", "layer", "multipolygons", "filter", "building", NULL},
    };
    char path[INPUT_PATH_SIZE];
    FILE *file = write_input(data, size, path);
    int64_t rows = 0;
    const int code = drain(path, settings[size % 5], &rows);
    if (code && code != EBADMSG && code != ENOTSUP)
        abort();
    if (!code && size % 4 == 0) {
        int64_t rows_when_spilled = 0;
        setenv("SELION_STORE_BYTES", "0", 1);
        if (drain(path, settings[size % 5], &rows_when_spilled) || rows_when_spilled != rows)
            abort();
        unsetenv("SELION_STORE_BYTES");
    }
    return fclose(file);
}
