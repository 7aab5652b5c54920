#include "bench/host/child.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <omp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/base/fail.h"
#include "bench/base/paths.h"
#include "bench/libbench/libbench.h"
#include "bench/libbench/progress.h"
#include "profiles/heap.h"

enum { POLL_MILLISECONDS = 100, MAX_WORDS = 32, LIFELINE_DESCRIPTOR = 64 };

/* The parent decides what Ctrl-C or a hangup means. A stopped worker in the parent's process group
 * would bring a hangup on all of it as soon as the shell that started it has left. */
static void become_expendable(void)
{
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGTTOU, SIG_IGN); /* it may still write to the terminal */
    setpgid(0, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* a core file would hold the whole model */
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
}

/* Has the kernel kill this process's group when the pipe's other end closes. So a plug-in's own
 * processes end with the host, even if that is killed. */
static void hang_on(int lifeline)
{
    const int kept = fcntl(lifeline, F_DUPFD, LIFELINE_DESCRIPTOR);
    fcntl(kept, F_SETOWN, -getpid());
    fcntl(kept, F_SETSIG, SIGKILL);
    fcntl(kept, F_SETFL, O_ASYNC);
}

bool child_start(struct child *child, bool holds_plugin)
{
    int sockets[2], lifeline[2] = {-1, -1};
    *child = (struct child){.pulse_file = memfd_create("quantbench-pulse", MFD_CLOEXEC)};
    if (child->pulse_file < 0 || ftruncate(child->pulse_file, sizeof *child->pulse) != 0 ||
        (child->pulse = mmap(NULL, sizeof *child->pulse, PROT_READ | PROT_WRITE, MAP_SHARED,
                             child->pulse_file, 0)) == MAP_FAILED ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0 ||
        (holds_plugin && pipe2(lifeline, O_CLOEXEC) != 0))
        die("cannot prepare a process: %s", strerror(errno));

    omp_pause_resource_all(omp_pause_soft); /* a child would wait for threads that it lacks */
    signal(SIGCHLD, SIG_DFL);               /* if ignored, there would be no status to wait for */
    fflush(NULL);
    const pid_t parent = getpid();
    if ((child->process = fork()) < 0)
        die("cannot start a process: %s", strerror(errno));
    child->socket = sockets[child->process == 0];
    close(sockets[child->process != 0]);
    if (child->process) {
        close(child->pulse_file);
        if (holds_plugin)
            close(lifeline[0]);
        child->lifeline = lifeline[1];
        return false;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(STATUS_BAD_INPUT);
    signal(SIGTERM, SIG_DFL);
    dup2(STDERR_FILENO, STDOUT_FILENO); /* what it prints must not land in the results */
    if (holds_plugin) {
        become_expendable();
        hang_on(lifeline[0]);
        close(lifeline[1]);
    }
    return true;
}

void child_execute(const struct child *child, char *const *words)
{
    execvp(words[0], words);
    child->pulse->exec_failure = errno;
    _exit(STATUS_BAD_INPUT);
}

void child_execute_wrapped(const struct child *child, const char *const *command, char *preload)
{
    char *words[2 * MAX_WORDS + 1] = {NULL}, *rest = getenv("QUANTBENCH_WRAPPER");
    size_t count = 0;
    for (rest = strdup(rest ? rest : "");
         count < MAX_WORDS && (words[count] = strtok_r(rest, " ", &rest));)
        count++;
    for (size_t i = 0; i < MAX_WORDS && command[i]; i++)
        words[count++] = (char *)command[i];
    if (preload)
        putenv(preload);
    child_execute(child, words);
}

void child_execute_ours(const struct child *child, const char *name, const char *argument,
                        char *preload)
{
    char program[PATH_MAX];
    program_path(name, program);
    child_execute_wrapped(child, (const char *[]){program, argument, NULL}, preload);
}

char *child_profiler(void)
{
    static char *preload;
    char library[PATH_MAX];
    struct qb_error error;
    program_path(PROFILER_PATH, library);
    if (!preload && qb_heap_is_possible() && !(preload = qb_heap_preload(library, &error)))
        die("%s", error.message);
    return preload;
}

void child_set_allocator(const char *settings)
{
    const char *users = getenv("MALLOC_CONF");
    g_autofree char *both = g_strjoin(",", settings, users && *users ? users : NULL, NULL);
    setenv("MALLOC_CONF", both, true);
}

bool child_has_changed(const struct child *child, int options)
{
    siginfo_t info = {0};
    while (waitid(P_PID, (id_t)child->process, &info, WEXITED | WNOWAIT | options) < 0 &&
           errno == EINTR)
        continue;
    return info.si_pid != 0;
}

enum child_event child_await(const struct child *child, double timeout)
{
    unsigned long beats = child->pulse->beats;
    /* Counted in polls rather than by the clock, so that Ctrl-Z does not look like a hang. */
    size_t silent_polls = 0;
    lb_progress_tick();
    while (poll(&(struct pollfd){child->socket, POLLIN, 0}, 1, POLL_MILLISECONDS) <= 0 &&
           !child_has_changed(child, WNOHANG)) {
        if (lb_interrupted())
            return CHILD_INTERRUPTED;
        lb_progress_tick();
        const unsigned long now = child->pulse->beats;
        silent_polls = now == beats ? silent_polls + 1 : 0;
        beats = now;
        if ((double)silent_polls * POLL_MILLISECONDS > timeout * 1000)
            return CHILD_HUNG;
    }
    return CHILD_ANSWERED;
}

void child_bury(struct child *child)
{
    kill(child->process, SIGKILL);
    if (child->lifeline >= 0) {
        kill(-child->process, SIGKILL);
        close(child->lifeline);
    }
    while (waitpid(child->process, &child->status, 0) < 0 && errno == EINTR)
        continue;
    child->exec_failure = child->pulse->exec_failure;
    close(child->socket);
    munmap(child->pulse, sizeof *child->pulse);
    child->process = 0;
}

bool child_explain(const struct child *child, enum child_event event, double timeout,
                   const char *when, struct gate_verdict *verdict)
{
    if (event == CHILD_INTERRUPTED)
        return gate_skip(verdict, "interrupted");
    if (event == CHILD_HUNG)
        return gate_reject(verdict, "it hung%s: no progress in %g s (see --timeout)", when,
                           timeout);
    if (child->exec_failure)
        return gate_reject(verdict, "it cannot be run: %s", strerror(child->exec_failure));
    if (WIFEXITED(child->status))
        return gate_reject(verdict, "it exited%s, with status %d", when,
                           WEXITSTATUS(child->status));
    return gate_reject(verdict, "it crashed%s: %s%s", when, strsignal(WTERMSIG(child->status)),
                       WTERMSIG(child->status) == SIGKILL ? " (out of memory?)" : "");
}
