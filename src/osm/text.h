/* A block's strings, and how they are written into columns. */
#ifndef SELION_OSM_TEXT_H
#define SELION_OSM_TEXT_H

#include <string.h>

#include "base/common.h"

enum {
    TEXT_QUOTES = 1,   /* has a double quote or a backslash */
    TEXT_CONTROLS = 2, /* has a control character */
    TEXT_INVALID = 4,  /* has a NUL, or bytes that are not UTF-8 */
    TEXT_JUDGED = 8,
    KEY_JUDGED = 16
};

/* An entry of a string table. It is judged once per block, however many tags use it. */
typedef struct {
    const uint8_t *data;
    uint32_t size;
    /* judge_key sets these three. */
    uint16_t key : 12;         /* its rule in the profile */
    uint16_t highway_rank : 4; /* as a value */
    uint8_t ignored_in;        /* a bit per layer */
    uint8_t flags;
} String;

/* Each style is the set of flags that make it change a string. */
typedef enum {
    STYLE_PLAIN = TEXT_INVALID,
    STYLE_HSTORE = TEXT_INVALID | TEXT_QUOTES,
    STYLE_JSON = TEXT_INVALID | TEXT_QUOTES | TEXT_CONTROLS
} TextStyle;

/* A listed tag has at most this many bytes besides its key and value. */
enum { TAG_PUNCTUATION = 8 };

/* A file that defines TEXT_HAS_SLACK promises this many spare bytes after every string and every output. Text
 * is then copied in whole steps, which saves a call and a mispredicted branch for each string. */
enum { TEXT_SLACK = 32 };

SHARED bool string_equals(const String *string, const char *text, size_t size) {
    if (string->size != size)
        return false;
    for (size_t i = 0; i < size; i++)
        if (string->data[i] != (uint8_t)text[i])
            return false;
    return true;
}

#define STRING_IS(string, literal) string_equals(string, literal, sizeof(literal) - 1)

/* The length of the well-formed UTF-8 character here, or 0 for a NUL or a malformed one. */
SHARED uint32_t character_size(const uint8_t *at, uint32_t left) {
    const uint8_t lead = at[0];
    if (lead < 0x80)
        return lead != 0;
    const uint32_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (lead < 0xc2 || lead > 0xf4 || size > left)
        return 0;
    /* These bounds rule out overlong forms, surrogates and numbers past U+10FFFF. */
    const uint8_t lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    const uint8_t highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (at[1] < lowest || at[1] > highest)
        return 0;
    for (uint32_t i = 2; i < size; i++)
        if ((at[i] & 0xc0) != 0x80)
            return 0;
    return size;
}

/* Whether eight bytes are all ASCII that no style changes. */
SHARED bool eight_are_plain(const uint8_t *at) {
    const uint64_t ones = 0x0101010101010101ull;
    uint64_t word;
    memcpy(&word, at, sizeof word);
    const uint64_t borrows =
        (word - 0x20 * ones) | ((word ^ '"' * ones) - ones) | ((word ^ '\\' * ones) - ones);
    return !((word | borrows) & 0x80 * ones);
}

SHARED void judge_text(String *string) {
    const uint8_t *data = string->data;
    const uint32_t size = string->size;
    uint8_t flags = TEXT_JUDGED;
    uint32_t at = 0;
    while (at + 8 <= size && eight_are_plain(data + at))
        at += 8;
    if (size >= 8 && at + 8 > size && eight_are_plain(data + size - 8))
        at = size;
    while (at < size) {
        const uint32_t length = character_size(data + at, size - at);
        flags |= (length ? 0 : TEXT_INVALID) | (data[at] < 0x20 ? TEXT_CONTROLS : 0) |
                 (data[at] == '"' || data[at] == '\\' ? TEXT_QUOTES : 0);
        at += length ? length : 1;
    }
    string->flags |= flags;
}

/* Every writer below takes the size so far and returns the new one. With out NULL it only measures. */
SHARED size_t write_bytes(uint8_t *out, size_t size, const void *bytes, size_t count) {
    if (out)
        memcpy(out + size, bytes, count);
    return size + count;
}

SHARED size_t write_json_control(uint8_t *out, size_t size, uint8_t byte) {
    if (byte == '\n' || byte == '\r' || byte == '\t')
        return write_bytes(out, size, byte == '\n' ? "\\n" : byte == '\r' ? "\\r" : "\\t", 2);
    const char escape[] = {'\\', 'u', '0', '0', (char)('0' + (byte >> 4)), "0123456789ABCDEF"[byte & 15]};
    return write_bytes(out, size, escape, sizeof escape);
}

SHARED size_t write_escaped(uint8_t *out, size_t size, const String *string, TextStyle style) {
    for (uint32_t at = 0; at < string->size;) {
        const uint8_t byte = string->data[at];
        const uint32_t length = character_size(string->data + at, string->size - at);
        if ((style & TEXT_QUOTES) && (byte == '"' || byte == '\\'))
            size = write_bytes(out, size, "\\", 1);
        if (!length)
            size = write_bytes(out, size, "\xef\xbf\xbd", 3);
        else if ((style & TEXT_CONTROLS) && byte < 0x20)
            size = write_json_control(out, size, byte);
        else
            size = write_bytes(out, size, string->data + at, length);
        at += length ? length : 1;
    }
    return size;
}

/* The string's text must have been judged. */
SHARED size_t write_text(uint8_t *out, size_t size, const String *string, TextStyle style) {
    if (UNLIKELY(string->flags & style))
        return write_escaped(out, size, string, style);
#ifdef TEXT_HAS_SLACK
    const uint8_t *data = string->data;
    const uint32_t count = string->size;
    memcpy(out + size, data, TEXT_SLACK);
    for (uint32_t at = TEXT_SLACK; UNLIKELY(at < count); at += TEXT_SLACK)
        memcpy(out + size + at, data + at, TEXT_SLACK);
    return size + count;
#else
    return write_bytes(out, size, string->data, string->size);
#endif
}

/* Adds a tag to an hstore or a JSON object that starts at out. */
SHARED size_t write_listed_tag(uint8_t *out, size_t size, const String *key, const String *value,
                               TextStyle style) {
    const bool json = style == STYLE_JSON;
    /* Without a branch: an hstore starts with no bracket, so there the quote overwrites it. */
    const char lead = size ? ',' : '{';
    size = write_bytes(out, size, &lead, 1) - (!size & !json);
    size = write_bytes(out, size, "\"", 1);
    size = write_text(out, size, key, style);
    size = json ? write_bytes(out, size, "\":\"", 3) : write_bytes(out, size, "\"=>\"", 4);
    size = write_text(out, size, value, style);
    return write_bytes(out, size, "\"", 1);
}

/* A list that ends with size 0 is null. */
SHARED size_t write_list_end(uint8_t *out, size_t size, TextStyle style) {
    return size && style == STYLE_JSON ? write_bytes(out, size, "}", 1) : size;
}

#endif
