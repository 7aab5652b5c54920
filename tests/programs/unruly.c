/* Programs that a profiler could upset. See scenario.h. Built with PLUGIN, it is a library. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "tests/programs/scenario.h"

#ifdef PLUGIN

/* The C library allocates the name, and the plug-in frees it. */
void *load(size_t bytes)
{
    free(used(strdup(getenv("PATH"))));
    return filled(malloc(bytes), bytes);
}

#else

static char **arguments;

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): what stays is part of each scenario. */

static void hold_16(void)
{
    filled(malloc(16 * MIB), 16 * MIB);
}

/* The plug-in is the argument. */
static void deep_bound(void)
{
    void *(*load)(size_t) = dlsym(dlopen(arguments[2], RTLD_NOW | RTLD_DEEPBIND), "load");
    free(load(16 * MIB));
}

/* As Python's ctypes does. */
static void by_name(void)
{
    void *(*direct)(size_t) = dlsym(dlopen("libc.so.6", RTLD_NOW), "malloc");
    filled(direct(16 * MIB), 16 * MIB);
}

static void *churn(void *unused)
{
    for (;;)
        free(used(malloc(100)));
    return unused;
}

static void exit_while_allocating(void)
{
    pthread_t thread;
    hold_16();
    for (int i = 0; i < 2; i++)
        pthread_create(&thread, NULL, churn, NULL);
    usleep(3000);
}

static void paused_child(void)
{
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (child == 0)
            churn(NULL);
        usleep(2000);
        kill(child, SIGSTOP);
        waitpid(child, NULL, WUNTRACED);
        free(used(malloc(16 * MIB)));
        kill(child, SIGKILL);
        wait(NULL);
    }
}

static void *outlive(void *main_thread)
{
    pthread_join(*(pthread_t *)main_thread, NULL);
    filled(mmap(NULL, 16 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
           16 * MIB);
    _exit(0);
}

/* A child's first thread ends before its other one does. Then the parent takes as much. */
static void first_thread_ends(void)
{
    static pthread_t first, second;
    if (fork() == 0) {
        first = pthread_self();
        pthread_create(&second, NULL, outlive, &first);
        pthread_exit(NULL);
    }
    wait(NULL);
    free(used(malloc(8 * MIB)));
}

static void limited(void)
{
    setrlimit(RLIMIT_AS, &(struct rlimit){48 * MIB, 48 * MIB});
    hold_16();
}

static void *allocate_and_wait(void *barrier)
{
    free(used(malloc(1)));
    pthread_barrier_wait(barrier);
    pause();
    return NULL;
}

/* The argument says how many. */
static void crowded(void)
{
    static pthread_barrier_t barrier;
    const unsigned count = (unsigned)strtoul(arguments[2], NULL, 10);
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, count + 1);
    for (unsigned i = 0; i < count; i++)
        if (pthread_create(&thread, NULL, allocate_and_wait, &barrier) != 0)
            abort();
    pthread_barrier_wait(&barrier);
    hold_16();
    stay_loaded();
}

/* Its status is 4 if it may not lock so much. */
static void locked(void)
{
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0 ||
        mmap(NULL, 256 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        _exit(4);
    crowded();
}

static volatile sig_atomic_t is_suspended;

static void suspend(int signal)
{
    is_suspended = signal;
    pause(); /* NOLINT(bugprone-signal-handler) */
}

/* As a collector does: it stops each thread wherever that is, and then maps memory. */
static void suspended_thread(void)
{
    signal(SIGUSR1, suspend);
    for (int i = 0; i < 12; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, churn, NULL);
        usleep(2000);
        for (is_suspended = 0, pthread_kill(thread, SIGUSR1); !is_suspended;)
            usleep(100);
        used(mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    }
    _exit(0);
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"hold_16", hold_16},
                                                {"deep_bound", deep_bound},
                                                {"by_name", by_name},
                                                {"exit_while_allocating", exit_while_allocating},
                                                {"paused_child", paused_child},
                                                {"first_thread_ends", first_thread_ends},
                                                {"limited", limited},
                                                {"crowded", crowded},
                                                {"locked", locked},
                                                {"suspended_thread", suspended_thread},
                                                {0}};
    arguments = argv;
    return run_scenario(scenarios, argc > 1 ? argv[1] : NULL);
}

#endif
