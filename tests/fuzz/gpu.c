/* The emulated GPU reader must give the CPU reader's error, or else its features and problems. */
#include "../gpu/both_devices.h"
#include "pbf_input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const settings[][9] = {
        {"threads", "1", NULL},
        {"threads", "1", "tags", "json", "geometry-encoding", "geoarrow", NULL},
        {"threads", "1", "tags", "map", "bbox", "0.00001,0.00001,1,1", NULL},
        {"threads", "1", "filter", "*a*", "filter", "a/type!=route", NULL},
        {"threads", "1", "layer", "points", NULL},
        {"threads", "1", "layer", "lines", NULL},
        {"threads", "1", "layer", "multipolygons", NULL},
    };
    setenv("SELION_CUDA_SEPARATE", "1", false);
    char path[INPUT_PATH_SIZE];
    FILE *file = write_input(data, size, path);
    const char *const *chosen = settings[size % (sizeof settings / sizeof *settings)];
    const Answer cpu = read_answer(path, "cpu", chosen), gpu = read_answer(path, "cuda", chosen);
    if (!answers_agree(&cpu, &gpu))
        abort();
    return fclose(file);
}
