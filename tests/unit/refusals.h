/* Refuses one allocation, after so many others, in a program that is linked with --wrap for these functions.
 */
#ifndef SELION_TESTS_REFUSALS_H
#define SELION_TESTS_REFUSALS_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

static long allocations_left = -1;

static bool is_refused(void) {
    if (__atomic_fetch_sub(&allocations_left, 1, __ATOMIC_RELAXED) != 0)
        return false;
    errno = ENOMEM;
    return true;
}

#define WRAP(type, name, parameters, arguments)               \
    type __real_##name parameters;                            \
    type __wrap_##name parameters {                           \
        return is_refused() ? NULL : __real_##name arguments; \
    }

WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *data, size_t size), (data, size))
WRAP(char *, strdup, (const char *text), (text))

#endif
