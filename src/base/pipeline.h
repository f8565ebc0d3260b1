/* Runs numbered tasks on threads and hands their results over in order.
 *
 * Workers take the next number while fewer than `backlog` results are waiting or being made, so memory is
 * bounded, and the first failure that the consumer sees is the same for any number of threads. Workers have
 * every signal blocked. With one thread, tasks run on the consumer's own. */
#ifndef SELION_BASE_PIPELINE_H
#define SELION_BASE_PIPELINE_H

#include "base/common.h"
#include "base/error.h"

typedef struct {
    size_t count;
    int threads;
    size_t backlog; /* 0 for four per thread */
    /* The consumer is one of the threads, and runs tasks instead of waiting. That saves two thread switches a
     * task when taking results is light work. */
    bool consumer_helps;
    void *context;
    /* No two tasks run at once with the same worker number, which is below `threads`. */
    bool (*run)(void *context, int worker, size_t task, void **result, Error *error);
    /* Frees a result, other than NULL, that nobody took. */
    void (*discard)(void *result);
} PipelinePlan;

typedef struct Pipeline Pipeline;

Pipeline *pipeline_start(const PipelinePlan *plan, Error *error);
bool pipeline_finished(const Pipeline *pipeline);
/* Waits for the next task in order. Call it only while the pipeline is not finished. */
bool pipeline_next(Pipeline *pipeline, void **result, Error *error);
/* Lets running tasks end, starts no more, and frees the pipeline. Accepts NULL. */
void pipeline_stop(Pipeline *pipeline);

/* Runs tasks that have no result. Stops at the first failure in task order. */
bool parallel_for(size_t count, int threads,
                  bool (*run)(void *context, int worker, size_t task, Error *error), void *context,
                  Error *error);

#endif
