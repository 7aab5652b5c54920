#include "bench/backends/accelerator/crew.h"

#include <omp.h>
#include <sched.h>

/* The counters only rise, and may wrap. After some microseconds, the thread that is awaited may be
 * one that needs this core. */
static void await(const atomic_uint *counter, unsigned value)
{
    enum { PATIENCE = 1 << 11 };
    for (unsigned spins = 0; (int)(atomic_load_explicit(counter, memory_order_acquire) - value) < 0;
         spins++) {
        if (spins >= PATIENCE)
            sched_yield();
#if defined __x86_64__
        __builtin_ia32_pause();
#elif defined __aarch64__
        __asm__ volatile("yield");
#endif
    }
}

/* One thread's way through the barriers. */
struct member {
    struct qb_team team;
    struct crew *crew;
    unsigned arrivals; /* of all threads, when the last barrier was passed */
};

static void wait_for_all(void *barrier)
{
    struct member *member = barrier;
    member->arrivals += (unsigned)member->team.threads;
    atomic_fetch_add_explicit(&member->crew->arrived, 1, memory_order_acq_rel);
    await(&member->crew->arrived, member->arrivals);
}

static void do_work(struct crew *crew, int thread, int threads)
{
    struct member member = {{thread, threads, wait_for_all, &member}, crew, crew->arrivals};
    crew->work(crew->argument, &member.team);
}

static void post(struct crew *crew, crew_work *work, void *argument)
{
    crew->work = work;
    crew->argument = argument;
    crew->arrivals = atomic_load_explicit(&crew->arrived, memory_order_relaxed);
    atomic_fetch_add_explicit(&crew->posted, 1, memory_order_release);
}

static void stand_by(struct crew *crew, int thread, int threads)
{
    for (unsigned next = 1; await(&crew->posted, next), crew->work; next++) {
        do_work(crew, thread, threads);
        atomic_fetch_add_explicit(&crew->finished, 1, memory_order_release);
    }
}

void crew_lead(struct crew *crew, void (*lead)(void *argument), void *argument)
{
    crew->posted = crew->finished = 0;
#pragma omp parallel num_threads(crew->threads)
    if (omp_get_thread_num() == 0) {
        crew->present = omp_get_num_threads();
        lead(argument);
        post(crew, NULL, NULL);
    } else {
        stand_by(crew, omp_get_thread_num(), omp_get_num_threads());
    }
    crew->present = 0;
}

void crew_run(struct crew *crew, crew_work *work, void *argument)
{
    post(crew, work, argument);
    if (crew->present) {
        do_work(crew, 0, crew->present);
        await(&crew->finished, crew->posted * (unsigned)(crew->present - 1));
    } else {
#pragma omp parallel num_threads(crew->threads)
        do_work(crew, omp_get_thread_num(), omp_get_num_threads());
    }
}
