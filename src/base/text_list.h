/* A list of strings that owns them. A zeroed TextList is empty. */
#ifndef SELION_BASE_TEXT_LIST_H
#define SELION_BASE_TEXT_LIST_H

#include "base/common.h"

typedef struct {
    char **items; /* ends with NULL, unless the list is empty */
    size_t count;
} TextList;

/* Appends the formatted text. Returns false when out of memory. */
__attribute__((format(printf, 2, 3))) bool text_list_add(TextList *list, const char *format, ...);
bool text_list_has(const TextList *list, const char *text);
void text_list_free(TextList *list);

/* Returns the formatted text for the caller to free, or NULL when out of memory. */
__attribute__((format(printf, 1, 2))) char *text_format(const char *format, ...);

#endif
