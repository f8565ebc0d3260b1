/* Fills a Profile with keys and columns, within its limits. It knows nothing of osmconf.ini's syntax. */
#ifndef SELION_OSM_PROFILE_BUILDER_H
#define SELION_OSM_PROFILE_BUILDER_H

#include "base/error.h"
#include "osm/profile.h"

typedef struct {
    Profile *profile;
    const ReadOptions *options;
    Error *error;
    int layer; /* -1 outside a layer's section */
    bool keeps_colons;
    bool lists_no_tags[SELION_LAYER_COUNT];
} ProfileBuilder;

static inline bool wants_column(const ReadOptions *options, ColumnSource source) {
    return !options->geometry_only && (!options->no_tags || source == COLUMN_ID || source == COLUMN_WAY_ID);
}

/* These come first and last. */
bool profile_add_built_in_keys(ProfileBuilder *builder);
bool profile_add_last_columns(ProfileBuilder *builder);

/* `value` is NULL for any value. */
bool profile_add_area_tag(ProfileBuilder *builder, const char *key, const char *value);
/* These apply to the builder's layer. */
bool profile_add_column(ProfileBuilder *builder, const char *name, ColumnSource source, ValueType type);
bool profile_add_attribute(ProfileBuilder *builder, char *key);
bool profile_add_ignored(ProfileBuilder *builder, char *key);
bool profile_add_insignificant(ProfileBuilder *builder, char *key);

KeyRule *profile_find_key(Profile *profile, const char *text);

#endif
