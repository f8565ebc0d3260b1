/* Reads the layers of one file on CPU threads.
 *
 * A layer is made by passes, and a pass is a list of independent tasks whose results are taken in order. Some
 * passes build indexes that later ones and other layers share; those run once.
 *
 *   scan            every blob: locations of nodes (and the points); ways and relations are kept inflated
 *   relation scan   relation blobs: which ways are members, and slices of even work
 *   members         way blobs: the member ways' geometry (and the lines)
 *   relations       slices, once for each of three layers
 *   suppression     slices: which areas are outer rings
 *   areas           way blobs; if their ids do not ascend, through a sorted index
 *
 * Nothing is resolved before the scan has seen the whole file, so its order never matters. */
#ifndef SELION_OSM_EXTRACT_H
#define SELION_OSM_EXTRACT_H

#include "osm/feature_list.h"
#include "osm/pbf_file.h"

typedef struct Extract Extract;

/* Turns features into a batch. It runs on the worker's thread, and is given at least one row. */
typedef struct {
    void *context;
    bool (*encode)(void *context, int worker, const Features *features, struct ArrowArray *batch,
                   Error *error);
} Encoder;

/* The arguments must outlive the extract. The options' layers, threads and memory are not 0. */
Extract *extract_new(const PbfFile *file, const Profile *profile, const ReadOptions *options, Error *error);
void extract_free(Extract *extract);

/* Starts a layer, and abandons any that is under way. */
void extract_start(Extract *extract, selion_layer layer, Encoder encoder);
/* Gives the layer's next batch, or a released one at its end, and adds it to the summary. */
bool extract_next(Extract *extract, struct ArrowArray *batch, selion_summary *summary, Error *error);
/* Waits for the layer's running tasks and drops their results. */
void extract_stop(Extract *extract);

#endif
