/* Failure convention: a function returns false or NULL after filling its caller's Error. */
#ifndef SELION_BASE_ERROR_H
#define SELION_BASE_ERROR_H

#include <errno.h>

#include "selion.h"

typedef selion_error Error;

__attribute__((cold, format(printf, 3, 4))) void error_set(Error *error, int code, const char *format, ...);
/* Takes the code from errno and appends its description. */
__attribute__((cold, format(printf, 2, 3))) void error_set_errno(Error *error, const char *format, ...);
/* Puts "context: " before the message. */
__attribute__((cold, format(printf, 2, 3))) void error_add_context(Error *error, const char *format, ...);

/* These are macros so that compilers and analysers see the false. */
#define fail(...) (error_set(__VA_ARGS__), failed())
#define fail_errno(...) (error_set_errno(__VA_ARGS__), failed())
#define fail_context(...) (error_add_context(__VA_ARGS__), failed())
#define fail_memory(error) fail(error, ENOMEM, "out of memory")

static inline bool failed(void) {
    return false;
}

#endif
