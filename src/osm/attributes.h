#ifndef SELION_OSM_ATTRIBUTES_H
#define SELION_OSM_ATTRIBUTES_H

#include "osm/feature_list.h"

/* Works out where each key goes in the layer of the features. */
void plan_attributes(Features *features);
/* Takes the tags and the metadata of the last row. */
bool queue_attributes(Features *features, const Object *object, Row *row, Error *error);

#endif
