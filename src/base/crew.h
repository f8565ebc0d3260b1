/* Threads that run tasks as their owner comes up with them, and give them back in that order.
 *
 * A Pipeline pulls a known number of tasks; a Crew is fed by a thread that has other duties, such as calling
 * the user back. With one thread, tasks also run in order. After a failure the waiting tasks are skipped.
 * Workers have every signal blocked. */
#ifndef SELION_BASE_CREW_H
#define SELION_BASE_CREW_H

#include "base/common.h"
#include "base/error.h"

/* The first member of a task's own struct. */
typedef struct Task {
    /* No two tasks run at once with the same worker number, which is below the crew's size. */
    bool (*run)(struct Task *task, int worker, Error *error);
    void (*free)(struct Task *task);
    struct Task *next;
    bool done;
} Task;

typedef struct Crew Crew;

Crew *crew_start(int threads, Error *error);
void crew_submit(Crew *crew, Task *task);
/* The number of tasks that were submitted and not taken. */
size_t crew_load(const Crew *crew);
/* Gives the oldest task back, or NULL if it is not done in time. Fails once any task has failed. */
bool crew_take(Crew *crew, int milliseconds, Task **task, Error *error);
/* Lets running tasks end, and frees those that were not taken. Accepts NULL. */
void crew_stop(Crew *crew);

#endif
