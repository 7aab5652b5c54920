#include "profiles/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "profiles/books.h"

/* As execvp(), which would hand a file that is no program to a shell. Returns the cause. */
static int execute(char *const *words)
{
    if (strchr(words[0], '/') || !words[0][0]) {
        execv(words[0], words);
        return errno;
    }
    const char *list = getenv("PATH");
    if (!list)
        list = "/usr/bin:/bin";
    for (int cause = ENOENT;; list++) {
        int length = (int)strcspn(list, ":");
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s%s%s", length, list, length ? "/" : "", words[0]);
        execv(path, words);
        if (errno != ENOENT && errno != ENOTDIR)
            cause = errno;
        list += length;
        if (!*list || (cause != ENOENT && cause != EACCES))
            return cause;
    }
}

/* Or else a program that was built with AddressSanitizer would refuse to start. */
static void allow_preload_before_sanitizer(void)
{
    const char *given = getenv("ASAN_OPTIONS");
    char *options;
    if (asprintf(&options, "ASAN_OPTIONS=%s:verify_asan_link_order=0", given ? given : "") >= 0)
        putenv(options);
}

static void prepare_child(const struct qb_program *program, int books, const int outputs[2],
                          const sigset_t *mask)
{
    /* By a path, which still works in a process that has closed its descriptors. */
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getppid(), books);
    setenv(QB_BOOKS_VARIABLE, path, true);
    if (program->until) /* Python buffers for itself, out of the profiler's reach */
        setenv("PYTHONUNBUFFERED", "1", false);
    allow_preload_before_sanitizer();
    for (int i = 0; i < 2; i++)
        if (outputs[i] >= 0)
            dup2(outputs[i], STDOUT_FILENO + i);
    qb_decline_imposed_huge_pages();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, sigismember(&program->ignored, number) == 1 ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, mask, NULL);
}

static void explain(const char *name, int cause, struct qb_error *error)
{
    const char *why = strerror(cause);
    if (cause == ENOEXEC)
        why = "it is not a program for this machine, nor a script that starts with #!";
    else if (cause == ENOENT && strchr(name, '/') && access(name, F_OK) == 0)
        why = "its interpreter was not found";
    else if (cause == ENOENT && strchr(name, ' '))
        why = "command not found (no shell reads it, so give each word as an argument)";
    else if (cause == ENOENT)
        why = "command not found";
    qb_error_set(error, "cannot run '%.400s': %s", name, why);
}

pid_t qb_launch(const struct qb_program *program, int books, const int outputs[2],
                const sigset_t *mask, uint64_t *inherited, struct qb_error *error)
{
    char *preload = qb_heap_preload(program->profiler, error);
    if (!preload)
        return -1;
    int news[2] = {-1, -1}, cause = 0;
    fflush(NULL);
    /* After vfork(), the kernel would count our own RSS into the program's peak. */
    pid_t child = pipe2(news, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) {
        putenv(preload);
        prepare_child(program, books, outputs, mask);
        struct qb_rss rss;
        qb_rss_glance("/proc/self", &rss);
        cause = write(news[1], &rss.peak, sizeof rss.peak) > 0 ? execute(program->words) : errno;
        _exit(write(news[1], &cause, sizeof cause) > 0 ? 127 : 126);
    }
    if (child < 0)
        cause = errno;
    free(preload);
    close(news[1]);
    if (child > 0 && read(news[0], inherited, sizeof *inherited) > 0 &&
        read(news[0], &cause, sizeof cause) > 0)
        waitpid(child, NULL, 0);
    close(news[0]);
    if (cause)
        explain(program->words[0], cause, error);
    return cause ? -1 : child;
}
