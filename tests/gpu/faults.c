/* Gives the emulated GPU reader a tiny file cut at each length and with each byte changed, and refuses each
 * of its allocations in turn. The sanitized build also checks bounds and leaks.
 *
 * With SELION_EXHAUSTIVE=1 each byte takes every value instead of two. */
#include "../unit/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../drain.h"
#include "../unit/refusals.h"
#include "both_devices.h"

/* The emulation takes device memory from malloc. The last two are C++'s operator new. */
WRAP(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
#define WRAP_NEW(name)                  \
    void *__real_##name(size_t size);   \
    void *__wrap_##name(size_t size) {  \
        if (is_refused())               \
            _ZSt17__throw_bad_allocv(); \
        return __real_##name(size);     \
    }
void _ZSt17__throw_bad_allocv(void);
WRAP_NEW(_Znwm)
WRAP_NEW(_Znam)

static const char *path;
static uint8_t original[4096];
static size_t file_size;
static bool is_exhaustive;

static const char *const plain[] = {"threads", "1", NULL};

/* Returns whether the bytes are refused. */
static bool compare_devices(const uint8_t *bytes, size_t size) {
    const int file = memfd_create("input", 0);
    assert_int_equal(write(file, bytes, size), size);
    char name[64];
    snprintf(name, sizeof name, "/proc/self/fd/%d", file);
    const Answer cpu = read_answer(name, "cpu", plain), gpu = read_answer(name, "cuda", plain);
    close(file);
    assert_true(answers_agree(&cpu, &gpu));
    return cpu.error.code;
}

static void a_cut_file_gives_the_cpus_answer(void **state) {
    (void)state;
    size_t refused = 0;
    for (size_t size = 0; size < file_size; size++)
        refused += compare_devices(original, size);
    assert_int_equal(file_size - refused, 4); /* the cuts between blobs */
}

static void a_changed_byte_gives_the_cpus_answer(void **state) {
    (void)state;
    const size_t changes = is_exhaustive ? UINT8_MAX : 2;
    size_t refused = 0;
    for (size_t at = 0; at < file_size; at++)
        for (size_t change = 0; change < changes; change++) {
            uint8_t bytes[sizeof original];
            memcpy(bytes, original, file_size);
            bytes[at] ^= is_exhaustive ? change + 1 : change ? 0x80 : 1;
            refused += compare_devices(bytes, file_size);
        }
    assert_in_range(refused, file_size * changes / 4, file_size * changes - file_size / 4);
}

static void a_refused_allocation_is_an_error_or_harmless(void **state) {
    (void)state;
    /* These reach every stage; other_relations is still WKB. */
    const char *const settings[] = {"threads",  "2",      "tags", "map",  "geometry-encoding",
                                    "geoarrow", "filter", "*",    "bbox", "0,0,1,1",
                                    NULL};
    const Answer expected = read_answer(path, "cpu", settings);
    allocations_left = -1;
    const Answer whole = read_answer(path, "cuda", settings);
    const long total = -1 - allocations_left;
    assert_true(!whole.error.code && !whole.was_handed_over && answers_agree(&expected, &whole));
    long errors = 0, recoveries = 0;
    for (long failing = 0; failing < total; failing++) {
        allocations_left = failing;
        const Answer answer = read_answer(path, "cuda", settings);
        allocations_left = -1;
        assert_true(answer.error.code == ENOMEM || answers_agree(&expected, &answer));
        ++*(answer.error.code ? &errors : &recoveries);
    }
    print_message("%ld allocations: %ld errors, %ld recoveries\n", total, errors, recoveries);
    assert_true(errors && recoveries);
}

/* Returns the rows that a device stream delivers, or -1 for lack of memory. */
static int64_t count_on_device(const selion_options *options) {
    Error error;
    struct ArrowDeviceArrayStream stream;
    selion_reader *reader = selion_open(path, options, &error);
    const bool started = reader && selion_read_device(reader, SELION_POINTS, &stream, &error);
    selion_close(reader);
    if (!started)
        return -1;
    int64_t rows = 0;
    int code;
    for (struct ArrowDeviceArray batch; !(code = stream.get_next(&stream, &batch)) && batch.array.release;
         batch.array.release(&batch.array))
        rows += batch.array.length;
    stream.release(&stream);
    return code == ENOMEM ? -1 : rows;
}

static void a_device_batch_that_cannot_be_handed_over_is_not_skipped(void **state) {
    (void)state;
    Error error;
    selion_options *options = selion_options_new();
    assert_true(selion_options_set(options, "device", "cuda", &error) &&
                selion_options_set(options, "layer", "points", &error));
    for (long failing = 0, is_whole = false; !is_whole; failing++) {
        allocations_left = failing;
        const int64_t rows = count_on_device(options);
        is_whole = allocations_left >= 0;
        allocations_left = -1;
        assert_true(rows == 1 || (rows == -1 && !is_whole));
    }
    selion_options_free(options);
}

/* The GPU reader is then at work on the next batch. */
static void a_stream_can_be_left_after_one_batch(void **state) {
    (void)state;
    Error error;
    selion_options *options = selion_options_new();
    assert_true(selion_options_set(options, "device", "cuda", &error) &&
                selion_options_set(options, "threads", "2", &error));
    selion_reader *reader = selion_open(path, options, &error);
    selion_options_free(options);
    static const int64_t expected[] = {1, 1, 1, 2, 1};
    for (int layer = 0; layer < SELION_LAYER_COUNT; layer++) {
        struct ArrowArrayStream stream;
        struct ArrowArray batch;
        assert_true(selion_read(reader, layer, &stream, &error));
        assert_int_equal(stream.get_next(&stream, &batch), 0);
        stream.release(&stream);
        batch.release(&batch);
        int64_t rows = 0;
        assert_int_equal(drain_layer(reader, layer, &rows), 0);
        assert_int_equal(rows, expected[layer]);
    }
    selion_close(reader);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_file_gives_the_cpus_answer),
        cmocka_unit_test(a_changed_byte_gives_the_cpus_answer),
        cmocka_unit_test(a_stream_can_be_left_after_one_batch),
        cmocka_unit_test(a_device_batch_that_cannot_be_handed_over_is_not_skipped),
        cmocka_unit_test(a_refused_allocation_is_an_error_or_harmless)};
    setenv("SELION_CUDA_SEPARATE", "1", true);
    is_exhaustive = getenv("SELION_EXHAUSTIVE");
    path = argv[argc - 1];
    FILE *file = fopen(path, "r");
    if (!file)
        return 1;
    file_size = fread(original, 1, sizeof original, file);
    fclose(file);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
