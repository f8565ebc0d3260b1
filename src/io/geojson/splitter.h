/* Cuts the features out of a GeoJSON file by their brackets alone, so that threads can parse them. The file
 * is a FeatureCollection, a feature or a geometry, or any sequence of those. */
#ifndef SELION_IO_GEOJSON_SPLITTER_H
#define SELION_IO_GEOJSON_SPLITTER_H

#include "base/buffer.h"
#include "base/error.h"

/* A zeroed Splitter can be freed. */
typedef struct {
    /* Gives fewer bytes only at the end. */
    bool (*read)(void *file, void *bytes, size_t *size, Error *error);
    void *file;
    Buffer text; /* a stretch of the file, with a NUL after it */
    size_t used;
    int64_t offset; /* of the stretch */
    bool in_collection, file_ended, ended;
    Buffer name, crs; /* those members of the collection, as JSON with a NUL after it; or empty */
    Buffer own_crs;   /* that of the object that is being passed */
    bool has_crs, crs_differs;
} Splitter;

/* Appends the text of up to `limit` features, stopping at about `size` bytes, and a NUL. */
bool splitter_take(Splitter *splitter, size_t limit, size_t size, Buffer *features, size_t *count,
                   Error *error);
/* Forgets what was read, for a file that is at its start again. */
void splitter_free(Splitter *splitter);

#endif
