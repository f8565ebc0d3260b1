#ifndef SELION_BASE_CLOCK_H
#define SELION_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

/* For measuring durations: it counts from no particular moment. */
static inline double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* For the pthread functions that wait until a moment. */
static inline struct timespec deadline_in(int milliseconds) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const int64_t nanoseconds = now.tv_nsec + milliseconds * INT64_C(1000000);
    now.tv_sec += nanoseconds / 1000000000;
    now.tv_nsec = nanoseconds % 1000000000;
    return now;
}

#endif
