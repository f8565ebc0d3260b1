#ifndef SELION_OSM_BBOX_H
#define SELION_OSM_BBOX_H

#include "osm/feature_list.h"

/* Whether the geometry made of the paths from this one on touches, crosses or surrounds the features' box. */
bool last_paths_meet_bbox(const Features *features, size_t first_path);

#endif
