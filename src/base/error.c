#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void format_message(Error *error, const char *format, va_list arguments, const char *cause) {
    size_t length = (size_t)vsnprintf(error->message, sizeof error->message, format, arguments);
    if (cause && length < sizeof error->message)
        snprintf(error->message + length, sizeof error->message - length, ": %.900s", cause);
}

void error_set(Error *error, int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error->code = code;
    format_message(error, format, arguments, NULL);
    va_end(arguments);
}

void error_set_errno(Error *error, const char *format, ...) {
    char description[128];
    va_list arguments;
    va_start(arguments, format);
    error->code = errno;
    format_message(error, format, arguments, strerror_r(error->code, description, sizeof description));
    va_end(arguments);
}

void error_add_context(Error *error, const char *format, ...) {
    const Error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    format_message(error, format, arguments, cause.message);
    va_end(arguments);
}
