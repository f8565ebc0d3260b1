#include "base/pipeline.h"

#include <stdlib.h>

#include "base/thread.h"

typedef struct {
    void *result;
    bool done;
} Slot;

typedef struct {
    Pipeline *pipeline;
    pthread_t thread;
    int number;
} Worker;

struct Pipeline {
    PipelinePlan plan;
    Slot *slots; /* a ring: task n uses slot n % backlog */
    Worker *workers;
    int worker_count;

    pthread_mutex_t lock;
    pthread_cond_t room, ready;
    size_t started, taken;
    size_t limit;       /* no task from here on is started */
    size_t failed_task; /* the earliest that failed so far, or SIZE_MAX */
    Error failure;
};

static bool can_start_task(const Pipeline *pipeline) {
    return pipeline->started < pipeline->limit &&
           pipeline->started - pipeline->taken < pipeline->plan.backlog;
}

/* The lock is held before and after. */
static void run_next_task(Pipeline *pipeline, int worker) {
    const PipelinePlan *plan = &pipeline->plan;
    const size_t task = pipeline->started++;
    pthread_mutex_unlock(&pipeline->lock);

    Error error;
    void *result = NULL;
    const bool succeeded = plan->run(plan->context, worker, task, &result, &error);

    pthread_mutex_lock(&pipeline->lock);
    if (!succeeded && task < pipeline->failed_task) {
        pipeline->failed_task = task;
        pipeline->failure = error;
        pipeline->limit = 0;
    }
    pipeline->slots[task % plan->backlog] = (Slot){succeeded ? result : NULL, true};
    if (task == pipeline->taken)
        pthread_cond_signal(&pipeline->ready);
}

static void *work(void *argument) {
    const Worker *worker = argument;
    Pipeline *pipeline = worker->pipeline;
    pthread_mutex_lock(&pipeline->lock);
    while (pipeline->started < pipeline->limit)
        if (can_start_task(pipeline))
            run_next_task(pipeline, worker->number);
        else
            pthread_cond_wait(&pipeline->room, &pipeline->lock);
    pthread_mutex_unlock(&pipeline->lock);
    return NULL;
}

/* Fewer threads than planned only make the job slower, so a refusal to create one is no error. */
static void start_workers(Pipeline *pipeline, int count) {
    for (; pipeline->worker_count < count; pipeline->worker_count++) {
        Worker *worker = &pipeline->workers[pipeline->worker_count];
        *worker = (Worker){.pipeline = pipeline, .number = pipeline->worker_count};
        if (!thread_start(&worker->thread, work, worker))
            break;
    }
}

Pipeline *pipeline_start(const PipelinePlan *plan, Error *error) {
    const size_t threads = MAX(1, MIN((size_t)plan->threads, plan->count));
    const size_t backlog = plan->backlog ? plan->backlog : 4 * threads;
    Pipeline *pipeline = calloc(1, sizeof *pipeline + backlog * sizeof(Slot) + threads * sizeof(Worker));
    if (!pipeline) {
        fail_memory(error);
        return NULL;
    }
    pipeline->plan = *plan;
    pipeline->plan.backlog = backlog;
    pipeline->slots = (Slot *)(pipeline + 1);
    pipeline->workers = (Worker *)(pipeline->slots + backlog);
    pipeline->limit = plan->count;
    pipeline->failed_task = SIZE_MAX;
    pthread_mutex_init(&pipeline->lock, NULL);
    pthread_cond_init(&pipeline->room, NULL);
    pthread_cond_init(&pipeline->ready, NULL);
    if (threads > 1)
        start_workers(pipeline, (int)threads - plan->consumer_helps);
    return pipeline;
}

bool pipeline_finished(const Pipeline *pipeline) {
    return pipeline->taken == pipeline->plan.count;
}

bool pipeline_next(Pipeline *pipeline, void **result, Error *error) {
    const PipelinePlan *plan = &pipeline->plan;
    *result = NULL;
    if (!pipeline->worker_count)
        return plan->run(plan->context, 0, pipeline->taken++, result, error);

    pthread_mutex_lock(&pipeline->lock);
    Slot *slot = &pipeline->slots[pipeline->taken % plan->backlog];
    while (!slot->done)
        if (plan->consumer_helps && can_start_task(pipeline))
            run_next_task(pipeline, pipeline->worker_count);
        else
            pthread_cond_wait(&pipeline->ready, &pipeline->lock);
    const bool succeeded = pipeline->taken != pipeline->failed_task;
    if (succeeded) {
        *result = slot->result;
        *slot = (Slot){0};
        pipeline->taken++;
        pthread_cond_signal(&pipeline->room);
    } else {
        *error = pipeline->failure;
    }
    pthread_mutex_unlock(&pipeline->lock);
    return succeeded;
}

void pipeline_stop(Pipeline *pipeline) {
    if (!pipeline)
        return;
    pthread_mutex_lock(&pipeline->lock);
    pipeline->limit = 0;
    pthread_cond_broadcast(&pipeline->room);
    pthread_mutex_unlock(&pipeline->lock);
    for (int i = 0; i < pipeline->worker_count; i++)
        pthread_join(pipeline->workers[i].thread, NULL);
    for (size_t i = 0; i < pipeline->plan.backlog; i++)
        if (pipeline->slots[i].result)
            pipeline->plan.discard(pipeline->slots[i].result);
    pthread_mutex_destroy(&pipeline->lock);
    pthread_cond_destroy(&pipeline->room);
    pthread_cond_destroy(&pipeline->ready);
    free(pipeline);
}

typedef struct {
    bool (*run)(void *context, int worker, size_t task, Error *error);
    void *context;
} Loop;

static bool run_iteration(void *context, int worker, size_t task, void **result, Error *error) {
    const Loop *loop = context;
    (void)result;
    return loop->run(loop->context, worker, task, error);
}

bool parallel_for(size_t count, int threads,
                  bool (*run)(void *context, int worker, size_t task, Error *error), void *context,
                  Error *error) {
    Loop loop = {run, context};
    const PipelinePlan plan = {.count = count,
                               .threads = threads,
                               .backlog = MIN(count, 4096),
                               .context = &loop,
                               .run = run_iteration};
    Pipeline *pipeline = pipeline_start(&plan, error);
    bool succeeded = pipeline != NULL;
    for (void *result; succeeded && !pipeline_finished(pipeline);)
        succeeded = pipeline_next(pipeline, &result, error);
    pipeline_stop(pipeline);
    return succeeded;
}
