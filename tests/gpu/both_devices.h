/* Reads a file on the CPU and on the emulated GPU, which is linked in instead of being loaded. */
#ifndef SELION_TESTS_BOTH_DEVICES_H
#define SELION_TESTS_BOTH_DEVICES_H

#include "base/error.h"

typedef struct {
    Error error; /* its code is 0 if every layer was read */
    uint64_t checksums[SELION_LAYER_COUNT], problem_hash;
    bool was_handed_over;
} Answer;

/* `settings` holds names and values, then NULL. */
Answer read_answer(const char *path, const char *device, const char *const *settings);
/* The same error, or else the same features and problems. It prints both if not. */
bool answers_agree(const Answer *cpu, const Answer *gpu);

#endif
