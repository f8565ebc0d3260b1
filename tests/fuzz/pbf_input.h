/* Takes a fuzzer's input as a file, or as one block behind valid framing, which mutation would seldom get
 * through. */
#ifndef SELION_TESTS_PBF_INPUT_H
#define SELION_TESTS_PBF_INPUT_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { INPUT_PATH_SIZE = 64 };

static inline void write_raw_blob(FILE *file, const char *type, size_t type_size, const uint8_t *data,
                                  size_t size) {
    /* Three-byte varints hold any size that the fuzzer makes. */
    const size_t blob_size = size + 4;
    fprintf(file, "%c%c%c%c\x0a%c%s\x18%c%c%c", 0, 0, 0, (int)type_size + 6, (int)type_size, type,
            (int)(blob_size | 0x80), (int)(blob_size >> 7 | 0x80), (int)(blob_size >> 14));
    fprintf(file, "\x0a%c%c%c", (int)(size | 0x80), (int)(size >> 7 | 0x80), (int)(size >> 14));
    fwrite(data, 1, size, file);
}

/* The path lasts until the file is closed. */
static inline FILE *write_input(const uint8_t *data, size_t size, char path[INPUT_PATH_SIZE]) {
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
    snprintf(path, INPUT_PATH_SIZE, "/proc/self/fd/%d", fileno(file));
    return file;
}

#endif
