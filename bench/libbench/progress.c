/* Progress on standard error: one line redrawn on a terminal, a line now and then in a log. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "internal.h"

static const double TERMINAL_INTERVAL = 0.1, LOG_INTERVAL = 5, SETTLING_TIME = 2; /* seconds */

void lb_progress_start(struct lb_progress *progress, size_t total)
{
    const char *terminal = getenv("TERM");
    double now = lb_now(CLOCK_MONOTONIC);
    *progress = (struct lb_progress){.terminal = isatty(STDERR_FILENO) && terminal &&
                                                 strcmp(terminal, "dumb") != 0,
                                     .total = total,
                                     .started = now,
                                     .printed = now};
}

static size_t terminal_columns(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

static char *describe(const struct lb_progress *progress, double elapsed, const char *name)
{
    char *line = NULL;
    double share = progress->total ? (double)progress->done / (double)progress->total : 0;
    lb_append(&line, "[%3.0f%%", floor(100 * share));
    if (share > 0 && elapsed >= SETTLING_TIME) {
        long left = lround(ceil(elapsed * (1 - share) / share));
        lb_append(&line, ", about %ld:%02ld left", left / 60, left % 60);
    }
    lb_append(&line, "] %s", name);
    return line;
}

void lb_progress_show(struct lb_progress *progress, const char *name)
{
    double now = lb_now(CLOCK_MONOTONIC), waited = now - progress->printed;
    if (progress->terminal ? progress->shown && waited < TERMINAL_INTERVAL : waited < LOG_INTERVAL)
        return;
    char *line = describe(progress, now - progress->started, name);
    if (progress->terminal) {
        line[strnlen(line, terminal_columns() - 1)] = '\0'; /* a wrapped line cannot be redrawn */
        fputc('\r', stderr);
    }
    lb_put_plain(stderr, line);
    fputs(progress->terminal ? "\033[K" : "\n", stderr);
    free(line);
    progress->shown = progress->terminal;
    progress->printed = now;
}

void lb_progress_hide(struct lb_progress *progress)
{
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}
