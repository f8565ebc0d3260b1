/* Selects features by their tags, with the expressions of `osmium tags-filter`. */
#ifndef SELION_OSM_FILTER_H
#define SELION_OSM_FILTER_H

#include "base/buffer.h"
#include "base/error.h"
#include "osm/rules.h"

/* A zeroed Filter lets everything through. */
typedef struct {
    Buffer expressions, patterns;
} Filter;

/* The filter points into the text, which must outlive it. */
bool filter_add(Filter *filter, const char *expression, Error *error);
void filter_free(Filter *filter);

bool filter_matches(const Filter *filter, Element element, bool encloses, Tags tags);

/* `encloses` holds for a closed way of four or more references and for a polygon relation. */
static inline bool filter_accepts(const Filter *filter, Element element, bool encloses, Tags tags) {
    return LIKELY(!filter->expressions.size) || filter_matches(filter, element, encloses, tags);
}

#endif
