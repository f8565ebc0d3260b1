#include "base/crew.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"

typedef struct {
    Crew *crew;
    pthread_t thread;
    int number;
} Worker;

struct Crew {
    pthread_mutex_t lock;
    pthread_cond_t submitted, finished;
    Task *oldest, *waiting, *newest; /* one list; `waiting` is its first task that no worker has begun */
    size_t load;
    bool stopping, failed;
    Error failure;
    int worker_count;
    Worker workers[];
};

static void *work(void *argument) {
    const Worker *worker = argument;
    Crew *crew = worker->crew;
    pthread_mutex_lock(&crew->lock);
    while (!crew->stopping && !crew->failed) {
        Task *task = crew->waiting;
        if (!task) {
            pthread_cond_wait(&crew->submitted, &crew->lock);
            continue;
        }
        crew->waiting = task->next;
        pthread_mutex_unlock(&crew->lock);

        Error error;
        const bool succeeded = task->run(task, worker->number, &error);

        pthread_mutex_lock(&crew->lock);
        if (!succeeded && !crew->failed) {
            crew->failed = true;
            crew->failure = error;
        }
        task->done = true;
        pthread_cond_signal(&crew->finished);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

Crew *crew_start(int threads, Error *error) {
    Crew *crew = calloc(1, sizeof *crew + threads * sizeof(Worker));
    if (!crew) {
        fail_memory(error);
        return NULL;
    }
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->submitted, NULL);
    pthread_cond_init(&crew->finished, NULL);
    for (; crew->worker_count < threads; crew->worker_count++) {
        Worker *worker = &crew->workers[crew->worker_count];
        *worker = (Worker){.crew = crew, .number = crew->worker_count};
        if (!thread_start(&worker->thread, work, worker))
            break;
    }
    if (crew->worker_count)
        return crew;
    crew_stop(crew);
    fail(error, EAGAIN, "cannot start a thread");
    return NULL;
}

void crew_submit(Crew *crew, Task *task) {
    task->next = NULL;
    task->done = false;
    pthread_mutex_lock(&crew->lock);
    *(crew->oldest ? &crew->newest->next : &crew->oldest) = task;
    crew->newest = task;
    if (!crew->waiting)
        crew->waiting = task;
    crew->load++;
    pthread_cond_signal(&crew->submitted);
    pthread_mutex_unlock(&crew->lock);
}

size_t crew_load(const Crew *crew) {
    return crew->load;
}

bool crew_take(Crew *crew, int milliseconds, Task **task, Error *error) {
    const struct timespec deadline = deadline_in(milliseconds);

    pthread_mutex_lock(&crew->lock);
    while (milliseconds && !crew->failed && crew->oldest && !crew->oldest->done &&
           pthread_cond_timedwait(&crew->finished, &crew->lock, &deadline) == 0)
        continue;
    const bool succeeded = !crew->failed;
    *task = succeeded && crew->oldest && crew->oldest->done ? crew->oldest : NULL;
    if (*task) {
        crew->oldest = (*task)->next;
        crew->load--;
    }
    if (!succeeded)
        *error = crew->failure;
    pthread_mutex_unlock(&crew->lock);
    return succeeded;
}

void crew_stop(Crew *crew) {
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    crew->stopping = true;
    pthread_cond_broadcast(&crew->submitted);
    pthread_mutex_unlock(&crew->lock);
    for (int i = 0; i < crew->worker_count; i++)
        pthread_join(crew->workers[i].thread, NULL);
    for (Task *task; (task = crew->oldest);) {
        crew->oldest = task->next;
        task->free(task);
    }
    pthread_mutex_destroy(&crew->lock);
    pthread_cond_destroy(&crew->submitted);
    pthread_cond_destroy(&crew->finished);
    free(crew);
}
