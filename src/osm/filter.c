#include "osm/filter.h"

#include <ctype.h>

#include "osm/wire.h"

/* The letters are in the order of Element, then the one for areas. */
static const char type_letters[] = "nwra";
enum { TYPE_AREA = 1 << 3, EVERY_TYPE = TYPE_AREA - 1 };

typedef enum { MATCH_WHOLE, MATCH_START, MATCH_ANYWHERE } MatchKind;

/* Any of a range of the filter's patterns. */
typedef struct {
    MatchKind kind;
    size_t first, end;
} Matcher;

typedef struct {
    unsigned types;
    Matcher key, value;
    bool negates_value;
} Expression;

static ByteRange trimmed(ByteRange text) {
    while (bytes_left(text) && isspace(*text.at))
        text.at++;
    while (bytes_left(text) && isspace(text.end[-1]))
        text.end--;
    return text;
}

/* Returns what comes before the separator, or everything, and leaves what comes after it. */
static ByteRange take_until(ByteRange *text, char separator) {
    const uint8_t *found = memchr(text->at, separator, bytes_size(*text));
    const ByteRange before = {text->at, found ? found : text->end};
    text->at = found ? found + 1 : text->end;
    return before;
}

static bool parse_matcher(Filter *filter, ByteRange text, Matcher *matcher, Error *error) {
    text = trimmed(text);
    const bool open_start = bytes_left(text) && *text.at == '*';
    text.at += open_start;
    const bool open_end = bytes_left(text) && text.end[-1] == '*';
    text.end -= open_end;
    matcher->kind = open_start ? MATCH_ANYWHERE : open_end ? MATCH_START : MATCH_WHOLE;
    if (memchr(text.at, ',', bytes_size(text)) &&
        (matcher->kind != MATCH_WHOLE || memchr(text.at, '*', bytes_size(text))))
        return fail(error, EINVAL, "a list cannot have a *; give one filter for each pattern");
    matcher->first = BUFFER_COUNT(&filter->patterns, ByteRange);
    do {
        const ByteRange item = take_until(&text, ','),
                        pattern = matcher->kind == MATCH_WHOLE ? trimmed(item) : item;
        if (!buffer_append(&filter->patterns, &pattern, sizeof pattern))
            return fail_memory(error);
    } while (bytes_left(text));
    matcher->end = BUFFER_COUNT(&filter->patterns, ByteRange);
    return true;
}

static ByteRange bytes_of(const char *text) {
    return (ByteRange){(const uint8_t *)text, (const uint8_t *)text + strlen(text)};
}

static bool parse_expression(Filter *filter, const char *text, Expression *expression, Error *error) {
    ByteRange rest = bytes_of(text);
    if (text[strcspn(text, "/=")] == '/')
        for (ByteRange types = trimmed(take_until(&rest, '/')); bytes_left(types); types.at++) {
            const char *letter = strchr(type_letters, *types.at);
            if (!letter)
                return fail(error, EINVAL, "only the object types n, w, r and a can come before the /");
            expression->types |= 1U << (letter - type_letters);
        }
    if (!expression->types)
        expression->types = EVERY_TYPE;
    ByteRange key = take_until(&rest, '=');
    const bool has_value = key.end != rest.at;
    expression->negates_value = has_value && bytes_left(key) && key.end[-1] == '!';
    key.end -= expression->negates_value;
    if (!bytes_left(trimmed(key)))
        return fail(error, EINVAL, "it names no key");
    return parse_matcher(filter, key, &expression->key, error) &&
           parse_matcher(filter, has_value ? rest : bytes_of("*"), &expression->value, error);
}

bool filter_add(Filter *filter, const char *text, Error *error) {
    Expression expression = {0};
    if (!parse_expression(filter, text, &expression, error))
        return fail_context(error, "filter \"%s\"", text);
    return buffer_append(&filter->expressions, &expression, sizeof expression) || fail_memory(error);
}

void filter_free(Filter *filter) {
    buffer_free(&filter->expressions);
    buffer_free(&filter->patterns);
}

static bool matcher_accepts(const Filter *filter, const Matcher *matcher, const String *string) {
    for (size_t i = matcher->first; i < matcher->end; i++) {
        const ByteRange pattern = BUFFER_ITEMS(&filter->patterns, ByteRange)[i];
        const size_t size = bytes_size(pattern);
        if (matcher->kind == MATCH_WHOLE ? string->size != size : string->size < size)
            continue;
        if (matcher->kind == MATCH_ANYWHERE ? memmem(string->data, string->size, pattern.at, size) != NULL
                                            : memcmp(string->data, pattern.at, size) == 0)
            return true;
    }
    return false;
}

bool filter_matches(const Filter *filter, Element element, bool encloses, Tags tags) {
    const unsigned types = 1U << element | (encloses ? TYPE_AREA : 0);
    for (size_t i = 0; i < BUFFER_COUNT(&filter->expressions, Expression); i++) {
        const Expression *expression = &BUFFER_ITEMS(&filter->expressions, Expression)[i];
        for (uint32_t tag = 0; (expression->types & types) && tag < tags.count; tag++)
            if (matcher_accepts(filter, &expression->key, tag_key(tags, tag)) &&
                matcher_accepts(filter, &expression->value, tag_value(tags, tag)) !=
                    expression->negates_value)
                return true;
    }
    return false;
}
