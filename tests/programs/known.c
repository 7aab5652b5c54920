/* Programs whose allocations are known. See scenario.h. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/programs/scenario.h"

static char **arguments;

SITE void *xmalloc(size_t bytes)
{
    return filled(malloc(bytes), bytes);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): what stays is part of each scenario. */

SITE void keep_weights(void)
{
    used(xmalloc(40 * MIB));
}

SITE void *stage_file(void)
{
    return used(xmalloc(24 * MIB));
}

SITE void churn(void)
{
    for (int i = 0; i < 1000; i++)
        free(used(calloc(100, 1000)));
}

static void plain(void)
{
    churn();
    void *staged = stage_file();
    keep_weights();
    free(staged);
}

/* Each block is too large for the last one's size class, so it moves. Then it shrinks in place. */
static void chain(void)
{
    void *block = NULL;
    for (size_t bytes = 16; bytes <= 8192; bytes *= 2)
        block = used(realloc(block, bytes));
    used(realloc(block, 8000));
}

static pthread_barrier_t barrier;

static void *hold_together(void *bytes)
{
    void *block = xmalloc(*(size_t *)bytes);
    pthread_barrier_wait(&barrier);
    free(block);
    return NULL;
}

static void threads(void)
{
    size_t sizes[] = {MIB, 2 * MIB, 4 * MIB, 8 * MIB};
    pthread_t started[4];
    pthread_barrier_init(&barrier, NULL, 4);
    for (size_t i = 0; i < 4; i++)
        pthread_create(&started[i], NULL, hold_together, &sizes[i]);
    for (size_t i = 0; i < 4; i++)
        pthread_join(started[i], NULL);
}

static void *do_nothing(void *unused)
{
    usleep(1000);
    return unused;
}

/* The C library frees the old stacks' tables in the last moment of threads that never allocated. */
static void detached(void)
{
    for (int i = 0; i < 400; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, do_nothing, NULL) == 0)
            pthread_detach(thread);
        if (i % 20 == 19)
            usleep(5000);
        free(used(malloc(8 * MIB)));
    }
}

static void hold_16(void)
{
    xmalloc(16 * MIB);
}

/* Two children, one by exec(), hold 16 MiB each while their parent holds 32. Neither frees it, and
 * one is killed. Afterwards the parent takes 24 more, which is below that peak. */
static void family(void)
{
    int ready[2];
    char byte = 0;
    xmalloc(32 * MIB);
    if (pipe(ready) != 0)
        abort();
    pid_t waiting = fork();
    if (waiting == 0) {
        hold_16();
        if (write(ready[1], &byte, 1) == 1)
            pause();
    }
    if (read(ready[0], &byte, 1) == 1 && fork() == 0) {
        xmalloc(8 * MIB); /* gone with the exec() */
        execl(arguments[0], arguments[0], "linger", NULL);
    }
    wait(NULL);
    kill(waiting, SIGKILL);
    wait(NULL);
    xmalloc(24 * MIB);
}

static void linger(void)
{
    hold_16();
    usleep(400000);
    _exit(0);
}

static void spawner(void)
{
    xmalloc(64 * MIB);
    for (int i = 0; i < 100; i++) {
        pid_t child;
        posix_spawn(&child, "/nonexistent", NULL, NULL, arguments, environ);
    }
}

/* Each of the three is 16 MiB. */
static void mappings(void)
{
    int memory = memfd_create("weights", 0), zero = open("/dev/zero", O_RDWR);
    if (ftruncate(memory, (off_t)(16 * MIB)) != 0)
        abort();
    filled(mmap(NULL, 16 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0), 16 * MIB);
    filled(sbrk((intptr_t)(16 * MIB)), 16 * MIB);
    munmap(filled(mmap(NULL, 16 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE, zero, 0), 16 * MIB),
           16 * MIB);
}

static void arena(void)
{
    static char bytes[64 << 20];
    filled(bytes, sizeof bytes);
}

static void bypass(void)
{
    const long start = syscall(SYS_mmap, NULL, 64 * MIB, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    filled((void *)start, 64 * MIB); /* NOLINT(performance-no-int-to-ptr) */
}

/* Prints the kernel's own figure for its peak. */
static void spike(void)
{
    char status[4096] = "";
    free(xmalloc(200 * MIB));
    if (read(open("/proc/self/status", O_RDONLY), status, sizeof status - 1) > 0)
        dprintf(STDERR_FILENO, "%.24s\n", strstr(status, "VmHWM:"));
}

/* With stdio, and without a flush. It prints what it is sent. */
static void server(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    plain();
    if (arguments[2])
        close(creat(arguments[2], 0600));
    puts("listening on port 0");
    for (int number = 0; number != SIGTERM && sigwait(&all, &number) == 0;)
        printf("got signal %d\n", number);
}

/* Takes over the low descriptors, as a daemon does, and then allocates from a new place. */
static void redirect(void)
{
    free(xmalloc(1));
    for (int file = 3; file < 10; file++)
        dup2(STDOUT_FILENO, file);
    plain();
    for (int file = 3; file < 10; file++)
        if (write(file, "x", 1) != 1)
            abort();
}

static void crash(void)
{
    keep_weights();
    raise(SIGSEGV);
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"plain", plain},       {"chain", chain},       {"threads", threads},
        {"detached", detached}, {"family", family},     {"linger", linger},
        {"spawner", spawner},   {"mappings", mappings}, {"arena", arena},
        {"bypass", bypass},     {"spike", spike},       {"server", server},
        {"redirect", redirect}, {"crash", crash},       {0}};
    arguments = argv;
    return run_scenario(scenarios, argc > 1 ? argv[1] : NULL);
}
