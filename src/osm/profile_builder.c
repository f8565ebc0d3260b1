#include "osm/profile_builder.h"

#include "osm/layers.h"

static String string_of(const char *text) {
    return (String){.data = (const uint8_t *)text, .size = (uint32_t)strlen(text)};
}

static bool add_name(ProfileBuilder *builder, const char *text, Name *name) {
    Profile *profile = builder->profile;
    String string = string_of(text);
    judge_text(&string);
    if (string.flags & TEXT_INVALID)
        return fail(builder->error, EINVAL, "the text is not UTF-8; save the file as UTF-8");
    if (string.size >= (size_t)(PROFILE_TEXT - profile->text_size))
        return fail(builder->error, EINVAL, "the names are longer than the limit of %d bytes", PROFILE_TEXT);
    *name = (Name){(uint16_t)profile->text_size, (uint16_t)string.size};
    memcpy(profile->text + name->start, text, string.size + 1);
    profile->text_size += (int)string.size + 1;
    return true;
}

static const KeyRule no_rule = {.column = {-1, -1, -1, -1, -1}, .traits = EVERY_LAYER | TRAIT_KEPT};

KeyRule *profile_find_key(Profile *profile, const char *text) {
    const String key = string_of(text);
    return &profile->keys[profile->slots[key_slot(profile, &key)]];
}

static KeyRule *add_key(ProfileBuilder *builder, const char *text) {
    Profile *profile = builder->profile;
    const String key = string_of(text);
    uint16_t *slot = &profile->slots[key_slot(profile, &key)];
    if (!*slot) {
        if (profile->key_count == MAX_KEYS) {
            fail(builder->error, EINVAL, "there are more keys than the limit of %d", MAX_KEYS - 1);
            return NULL;
        }
        profile->keys[profile->key_count] = no_rule;
        if (!add_name(builder, text, &profile->keys[profile->key_count].name))
            return NULL;
        *slot = (uint16_t)profile->key_count++;
    }
    return &profile->keys[*slot];
}

bool profile_add_column(ProfileBuilder *builder, const char *name, ColumnSource source, ValueType type) {
    LayerProfile *layer = &builder->profile->layers[builder->layer];
    if (!wants_column(builder->options, source))
        return true;
    bool taken = strcmp(name, GEOMETRY_COLUMN) == 0 || strcmp(name, ELEMENT_COLUMN) == 0;
    for (int i = 0; i < layer->column_count; i++)
        taken |= strcmp(builder->profile->text + layer->columns[i].name.start, name) == 0;
    if (taken)
        return fail(builder->error, EINVAL, "the layer %s already has a column named %s",
                    selion_layer_name(builder->layer), name);
    if (layer->column_count == MAX_COLUMNS)
        return fail(builder->error, EINVAL, "there are more columns than the limit of %d", MAX_COLUMNS);
    if (source == COLUMN_USER)
        layer->user_column = layer->column_count;
    if (source == COLUMN_TAG_LIST)
        layer->list_column = layer->column_count;
    layer->has_metadata |= source >= COLUMN_VERSION && source <= COLUMN_CHANGESET;
    Column *column = &layer->columns[layer->column_count++];
    *column = (Column){.source = source, .type = type};
    return add_name(builder, name, &column->name);
}

bool profile_add_attribute(ProfileBuilder *builder, char *key) {
    KeyRule *rule = add_key(builder, key);
    if (!rule)
        return false;
    rule->traits |= TRAIT_KEPT;
    if (rule->column[builder->layer] >= 0 || !wants_column(builder->options, COLUMN_TAG))
        return true;
    rule->column[builder->layer] = (int16_t)builder->profile->layers[builder->layer].column_count;
    for (char *colon = key; !builder->keeps_colons && (colon = strchr(colon, ':'));)
        *colon = '_';
    return profile_add_column(builder, key, COLUMN_TAG, VALUE_TEXT);
}

bool profile_add_area_tag(ProfileBuilder *builder, const char *key, const char *value) {
    Profile *profile = builder->profile;
    KeyRule *rule = add_key(builder, key);
    if (!rule)
        return false;
    if (!value)
        return rule->traits |= TRAIT_AREA;
    if (profile->area_tag_count == MAX_AREA_TAGS)
        return fail(builder->error, EINVAL, "there are more key=value pairs than the limit of %d",
                    MAX_AREA_TAGS);
    rule->telling_sizes |= size_bit(strlen(value));
    AreaTag *tag = &profile->area_tags[profile->area_tag_count++];
    tag->key = (uint16_t)(rule - profile->keys);
    return add_name(builder, value, &tag->value);
}

bool profile_add_ignored(ProfileBuilder *builder, char *key) {
    KeyRule *rule = add_key(builder, key);
    if (rule)
        rule->ignored_in |= 1 << builder->layer;
    return rule;
}

bool profile_add_insignificant(ProfileBuilder *builder, char *key) {
    KeyRule *rule = add_key(builder, key);
    if (rule)
        rule->traits &= ~(1 << builder->layer);
    return rule;
}

bool profile_add_built_in_keys(ProfileBuilder *builder) {
    static const char *const named[] = {"area",   "type",   "created_by", "highway",
                                        "bridge", "tunnel", "railway",    "layer"};
    static const char *const dropped[] = {"area", "created_by", "converted_by", "note",
                                          "todo", "fixme",      "FIXME"};
    Profile *profile = builder->profile;
    profile->keys[profile->key_count++] = no_rule;
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (!add_key(builder, named[i]))
            return false;
    for (size_t i = 0; i < COUNT_OF(dropped); i++) {
        KeyRule *rule = add_key(builder, dropped[i]);
        if (!rule)
            return false;
        rule->traits &= ~TRAIT_KEPT;
    }
    profile->keys[KEY_AREA].telling_sizes = size_bit(strlen("yes")) | size_bit(strlen("no"));
    return true;
}

/* The computed column and the tag list come last, wherever the file names them. */
bool profile_add_last_columns(ProfileBuilder *builder) {
    for (builder->layer = 0; builder->layer < SELION_LAYER_COUNT; builder->layer++) {
        const LayerProfile *layer = &builder->profile->layers[builder->layer];
        if (layer->has_z_order && !profile_add_column(builder, "z_order", COLUMN_Z_ORDER, VALUE_INT32))
            return false;
        if ((layer->lists_all_tags || !builder->lists_no_tags[builder->layer]) &&
            !profile_add_column(builder, layer->lists_all_tags ? "all_tags" : "other_tags", COLUMN_TAG_LIST,
                                VALUE_TEXT))
            return false;
    }
    return true;
}
