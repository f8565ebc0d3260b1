/* A layer of a file that is not OSM's. It is read in pieces, on other threads than the caller's. */
#ifndef SELION_IO_GDAL_LAYER_H
#define SELION_IO_GDAL_LAYER_H

#include "io/builder.h"
#include "io/gdal/placement.h"
#include "io/relay.h"
#include "io/source.h"

enum { BATCH_ROWS = 4096, BATCH_SIZE = 2 << 20 };

typedef struct Layer Layer;

/* The first member of each kind's own struct. */
typedef struct {
    Task task;
    Layer *layer;
    Buffer batches; /* struct ArrowArray, each with rows */
    double share;   /* of the layer that is read with this piece */
    Complaints complaints;
} Piece;

/* The first member of each kind's own struct. Its functions are called while GDAL is listened to. */
struct Layer {
    /* Fills in the table's columns, geometry type and CRS. */
    bool (*describe)(Layer *layer, Table *table, Error *error);
    /* Comes before the first piece. Sets the number of workers. */
    bool (*begin)(Layer *layer, Error *error);
    /* Gives the next piece, or leaves NULL at the end. */
    bool (*plan)(Layer *layer, Piece **piece, Error *error);
    /* Runs on a worker. Adds the piece's rows, through layer_add_geometry and layer_end_row. */
    bool (*read)(Layer *layer, Piece *piece, int worker, Builder *row, Error *error);
    /* Frees all but the name, the placement and the layer itself. */
    void (*close)(Layer *layer);
    char *name;
    const selion_options *options;
    bool among_others;
    const Table *table;
    Placement placement;
    int workers;
    double share;
};

/* Returns a zeroed piece of the kind's own size, or NULL. */
void *layer_new_piece(Layer *layer, size_t size, Error *error);
/* Adds a row's geometry, which has no bytes for a null, unless --bbox does not want the row. */
bool layer_add_geometry(const Layer *layer, int worker, Buffer *wkb, Builder *row, bool *wanted,
                        Error *error);
bool layer_end_row(Piece *piece, Builder *row, Error *error);
/* Reports the progress of reading; for a Relay. */
bool layer_poll(void *layer, Error *error);
/* Accepts NULL. */
void layer_free(Layer *layer);

/* These return a layer that has its functions and its name, or NULL. `path` is as GDAL takes it. */
Layer *ogr_layer_new(GDALDatasetH dataset, int number, const char *path, Error *error);
/* Finding the name can take a pass over the file. */
Layer *geojson_layer_new(const char *path, bool needs_name, Error *error);

#endif
