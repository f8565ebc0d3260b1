/* Fails each allocation of a read in turn. The sanitized build also checks that nothing leaks. */
#include "unit.h"

#include <stdlib.h>

#include "../drain.h"
#include "refusals.h"

static const char *path;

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

static int spill(void **state) {
    (void)state;
    return setenv("SELION_STORE_BYTES", "8000", 1);
}

static int stop_spilling(void **state) {
    (void)state;
    return unsetenv("SELION_STORE_BYTES");
}

int main(int argc, char **argv) {
    const char *plain[] = {"threads", "1", NULL};
    const char *varied[] = {"threads",  "3",      "tags", "map", "geometry-encoding",
                            "geoarrow", "filter", "*",    NULL};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate_setup_teardown(each_failure_is_an_error_or_harmless, spill, stop_spilling,
                                                 plain),
        cmocka_unit_test_prestate(each_failure_is_an_error_or_harmless, plain),
        cmocka_unit_test_prestate(each_failure_is_an_error_or_harmless, varied)};
    path = argv[argc - 1];
    return cmocka_run_group_tests(tests, NULL, NULL);
}
