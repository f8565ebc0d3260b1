/* Selects features by their tags, with the expressions of `osmium tags-filter`. */
#ifndef SELION_OSM_FILTER_H
#define SELION_OSM_FILTER_H

#include "base/buffer.h"
#include "base/error.h"
#include "osm/filter_terms.h"

/* A zeroed Filter lets everything through. */
typedef struct {
    Buffer expressions, patterns;
} Filter;

/* The filter points into the text, which must outlive it. */
bool filter_add(Filter *filter, const char *expression, Error *error);
void filter_free(Filter *filter);

static inline FilterTerms filter_terms(const Filter *filter) {
    const FilterTerms terms = {BUFFER_ITEMS(&filter->expressions, Expression),
                               BUFFER_COUNT(&filter->expressions, Expression),
                               BUFFER_ITEMS(&filter->patterns, ByteRange)};
    return terms;
}

bool filter_matches(const Filter *filter, Element element, bool encloses, Tags tags);

static inline bool filter_accepts(const Filter *filter, Element element, bool encloses, Tags tags) {
    return LIKELY(!filter->expressions.size) || filter_matches(filter, element, encloses, tags);
}

#endif
