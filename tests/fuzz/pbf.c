/* Reads the input as a file, or as one block behind valid framing, which mutation would seldom get through.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../drain.h"

static void write_raw_blob(FILE *file, const char *type, size_t type_size, const uint8_t *data, size_t size) {
    /* Three-byte varints hold any size that the fuzzer makes. */
    const size_t blob_size = size + 4;
    fprintf(file, "%c%c%c%c\x0a%c%s\x18%c%c%c", 0, 0, 0, (int)type_size + 6, (int)type_size, type,
            (int)(blob_size | 0x80), (int)(blob_size >> 7 | 0x80), (int)(blob_size >> 14));
    fprintf(file, "\x0a%c%c%c", (int)(size | 0x80), (int)(size >> 7 | 0x80), (int)(size >> 14));
    fwrite(data, 1, size, file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const settings[][9] = {
        {"threads", "1", NULL},
        {"threads", "1", "tags", "json", "geometry-encoding", "geoarrow", NULL},
        {"threads", "1", "tags", "map", "bbox", "0,0,1,1", "memory", "65M", NULL},
        {"threads", "1", "config", FUZZ_CONFIG, NULL},
    };
    FILE *file = fdopen(memfd_create("input", 0), "w");
    if (!file)
        abort();
    /* A file starts with the high byte of a length, and no block can. */
    if (size && data[0] == 0) {
        fwrite(data, 1, size, file);
    } else {
        write_raw_blob(file, "OSMHeader", 9, data, 0);
        write_raw_blob(file, "OSMData", 7, data, size);
    }
    fflush(file);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    int64_t rows = 0;
    const int code = drain(path, settings[size % 4], &rows);
    if (code && code != EBADMSG && code != ENOTSUP)
        abort();
    return fclose(file);
}
