/* Fails each allocation of a read in turn. The sanitized build also checks that nothing leaks. */
#include "unit.h"

#include "../drain.h"

static const char *path;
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

static void each_failure_is_an_error_or_harmless(void **state) {
    const char *const *settings = *state;
    int64_t expected = 0;
    allocations_left = -1;
    assert_int_equal(drain(path, settings, &expected), 0);
    const long total = -1 - allocations_left;
    long errors = 0;
    for (long failing = 0; failing < total; failing++) {
        int64_t rows = 0;
        allocations_left = failing;
        const int code = drain(path, settings, &rows);
        assert_true(code == ENOMEM || (code == 0 && rows == expected));
        errors += code == ENOMEM;
    }
    assert_true(errors > total / 2);
}

int main(int argc, char **argv) {
    const char *plain[] = {"threads", "1", NULL};
    const char *varied[] = {"threads",  "3",      "tags", "map", "geometry-encoding",
                            "geoarrow", "filter", "*",    NULL};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(each_failure_is_an_error_or_harmless, plain),
        cmocka_unit_test_prestate(each_failure_is_an_error_or_harmless, varied)};
    path = argv[argc - 1];
    return cmocka_run_group_tests(tests, NULL, NULL);
}
