#include "base/text_list.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool text_list_add(TextList *list, const char *format, ...) {
    char **items = realloc(list->items, (list->count + 2) * sizeof *items);
    if (!items)
        return false;
    list->items = items;
    va_list arguments;
    va_start(arguments, format);
    const bool added = vasprintf(&items[list->count], format, arguments) >= 0;
    va_end(arguments);
    list->count += added;
    items[list->count] = NULL;
    return added;
}

bool text_list_has(const TextList *list, const char *text) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

void text_list_free(TextList *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (TextList){0};
}

char *text_format(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}
