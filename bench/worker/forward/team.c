#include "bench/worker/forward/team.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>

/* A worker has one backend, so this is found out once. */
static enum { UNKNOWN, SHARES_OPENMP, APART } backend_threads;

struct team_helpers {
    pthread_mutex_t lock; /* of all that follows */
    pthread_cond_t posted, finished;
    team_step *step;
    const void *work;
    size_t count, begun, done;
    bool stopping;

    const struct qb_host *host;
    size_t started, numbered;
    pthread_t threads[];
};

/* Up to a constant: the directory has a link for each thread. */
static size_t count_threads(void)
{
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 ? tasks.st_nlink : 0;
}

/* If a team of ours needs no new thread, the backend's last product ran on it. */
static bool backend_shares_openmp(size_t threads)
{
    const size_t before = count_threads();
    size_t during = 0;
#pragma omp parallel num_threads((int)threads)
#pragma omp single
    during = count_threads();
    if (during > before)
        omp_pause_resource_all(omp_pause_soft);
    return during <= before;
}

/* Called and left with the lock held. */
static void take_tasks(struct team_helpers *helpers)
{
    while (helpers->begun < helpers->count) {
        const size_t task = helpers->begun++;
        pthread_mutex_unlock(&helpers->lock);
        helpers->step(helpers->work, task);
        pthread_mutex_lock(&helpers->lock);
        if (++helpers->done == helpers->count)
            pthread_cond_signal(&helpers->finished);
    }
}

/* A new thread has the affinity of its parent, which the backend may have pinned. */
static void pin(const struct qb_host *host, size_t thread)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    if (host->cpu_count > 0)
        CPU_SET((size_t)host->cpus[thread % host->cpu_count], &set);
    sched_setaffinity(0, sizeof set, &set); /* an empty set changes nothing */
}

static void *help(void *handle)
{
    struct team_helpers *helpers = handle;
    pthread_mutex_lock(&helpers->lock);
    pin(helpers->host, ++helpers->numbered);
    for (take_tasks(helpers); !helpers->stopping; take_tasks(helpers))
        pthread_cond_wait(&helpers->posted, &helpers->lock);
    pthread_mutex_unlock(&helpers->lock);
    return NULL;
}

/* The caller does whatever no helper takes, so the steps are right with fewer, or none. */
static struct team_helpers *start_helpers(const struct qb_host *host, size_t count)
{
    struct team_helpers *helpers = malloc(sizeof *helpers + count * sizeof(pthread_t));
    if (!helpers)
        return NULL;
    *helpers = (struct team_helpers){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                     PTHREAD_COND_INITIALIZER, .host = host};
    while (helpers->started < count &&
           pthread_create(&helpers->threads[helpers->started], NULL, help, helpers) == 0)
        helpers->started++;
    return helpers;
}

void team_start(struct team *team, const struct qb_host *host)
{
    if (team->started || team->threads == 1)
        return;
    team->started = true;
    if (backend_threads == UNKNOWN)
        backend_threads = backend_shares_openmp(team->threads) ? SHARES_OPENMP : APART;
    if (backend_threads == APART)
        team->helpers = start_helpers(host, team->threads - 1);
}

void team_stop(struct team *team)
{
    struct team_helpers *helpers = team->helpers;
    *team = (struct team){.threads = team->threads};
    if (!helpers)
        return;
    pthread_mutex_lock(&helpers->lock);
    helpers->stopping = true;
    pthread_cond_broadcast(&helpers->posted);
    pthread_mutex_unlock(&helpers->lock);
    for (size_t i = 0; i < helpers->started; i++)
        pthread_join(helpers->threads[i], NULL);
    free(helpers);
}

static void run_with_helpers(struct team_helpers *helpers, size_t count, team_step *step,
                             const void *work)
{
    pthread_mutex_lock(&helpers->lock);
    helpers->step = step;
    helpers->work = work;
    helpers->count = count;
    helpers->begun = helpers->done = 0;
    pthread_cond_broadcast(&helpers->posted);
    take_tasks(helpers);
    while (helpers->done < count)
        pthread_cond_wait(&helpers->finished, &helpers->lock);
    pthread_mutex_unlock(&helpers->lock);
}

/* Each thread takes the task of its own number, whose data it is likeliest to hold. */
static void run_with_openmp(size_t threads, size_t count, team_step *step, const void *work)
{
#pragma omp parallel for num_threads((int)threads) schedule(static, 1)
    for (size_t task = 0; task < count; task++)
        step(work, task);
}

void team_run(const struct team *team, size_t count, team_step *step, const void *work)
{
    if (count > 1 && team->helpers)
        run_with_helpers(team->helpers, count, step, work);
    else if (count > 1 && backend_threads == SHARES_OPENMP)
        run_with_openmp(team->threads, count, step, work);
    else
        for (size_t task = 0; task < count; task++)
            step(work, task);
}
