#include "bench/commands/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/base/fail.h"
#include "bench/base/interned.h"
#include "bench/base/paths.h"
#include "bench/commands/commands.h"
#include "bench/host/child.h"
#include "bench/libbench/libbench.h"
#include "bench/libbench/progress.h"

enum { TICK_MILLISECONDS = 250, LONGEST_LINE = 1 << 14 };

static volatile sig_atomic_t running, interruption;

const char *sibling_path(const char *name)
{
    char path[PATH_MAX];
    program_path(interned("quantbench-%s", name), path);
    return intern(path);
}

int command_sibling(int argc, char **argv)
{
    (void)argc;
    argv[0] = (char *)sibling_path(argv[0]);
    execv(argv[0], argv);
    die("cannot run %s: %s", argv[0], strerror(errno));
}

/* The program saves its finished rows and exits; this one waits for that. */
static void pass_on(int number)
{
    interruption = number;
    kill(running, number);
}

/* Passes on the whole lines among `size` bytes, or all of them if `flush` is set and there is none.
 * Returns how many are left. */
static size_t pass_lines(const struct run_listener *listener, char *text, size_t size, bool flush)
{
    char *line = text, *const end = text + size;
    for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1) {
        *newline = '\0';
        listener->hear(listener->user, line);
    }
    if (flush && size && line == text) {
        *end = '\0';
        listener->hear(listener->user, line);
        return 0;
    }
    memmove(text, line, (size_t)(end - line));
    return (size_t)(end - line);
}

/* Until the program has ended: something that a plug-in started may hold the pipe for ever. */
static void listen_to(const struct child *child, int pipe, const struct run_listener *listener)
{
    char text[LONGEST_LINE + 1];
    size_t size = 0;
    for (;;) {
        const bool has_ended = child_has_changed(child, WNOHANG);
        const int ready =
            poll(&(struct pollfd){pipe, POLLIN, 0}, 1, has_ended ? 0 : TICK_MILLISECONDS);
        const ssize_t count = ready > 0 ? read(pipe, text + size, LONGEST_LINE - size) : -1;
        if (count == 0 || (has_ended && ready == 0))
            break;
        if (count > 0)
            size = pass_lines(listener, text, size + (size_t)count,
                              size + (size_t)count == LONGEST_LINE);
        lb_progress_tick();
    }
    pass_lines(listener, text, size, true);
}

static int status_of(const struct child *child, const char *path)
{
    if (interruption)
        return LB_EXIT_SIGNAL + interruption;
    if (!child->exec_failure && WIFEXITED(child->status))
        return WEXITSTATUS(child->status);
    struct gate_verdict verdict = {0};
    child_explain(child, CHILD_ANSWERED, 0, "", &verdict);
    tell("%s: %s", path, verdict.reason.message);
    return STATUS_BAD_INPUT;
}

int run_spawn(GPtrArray *words, const struct run_listener *listener)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    struct sigaction before[QB_COUNT(signals)];
    struct child child;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        die("cannot prepare a process: %s", strerror(errno));
    sigset_t all, allowed;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &allowed); /* until there is a process to pass them on to */
    if (child_start(&child, false)) {
        sigprocmask(SIG_SETMASK, &allowed, NULL);
        dup2(listener->output < 0 ? ends[1] : listener->output, STDOUT_FILENO);
        dup2(listener->hear ? ends[1] : listener->output, STDERR_FILENO);
        g_ptr_array_add(words, NULL);
        child_execute(&child, (char **)words->pdata);
    }
    close(ends[1]);
    running = child.process;
    for (size_t i = 0; i < QB_COUNT(signals); i++) {
        const bool is_request = signals[i] == SIGINT || signals[i] == SIGTERM;
        sigaction(signals[i], NULL, &before[i]);
        if (is_request || before[i].sa_handler != SIG_IGN) /* as under nohup */
            signal(signals[i], pass_on);
    }
    sigprocmask(SIG_SETMASK, &allowed, NULL);
    if (listener->hear)
        listen_to(&child, ends[0], listener);
    child_has_changed(&child, 0);
    for (size_t i = 0; i < QB_COUNT(signals); i++)
        sigaction(signals[i], &before[i], NULL);
    child_bury(&child);
    close(ends[0]);
    return status_of(&child, words->pdata[0]);
}
