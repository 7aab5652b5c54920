#include "progress.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "internal.h"

enum { BAR_CELLS = 20, MOST_COLUMNS = 100, MARK = '\x1E' };

static const double redraw_seconds = 0.1, first_log_seconds = 1, log_seconds = 5;
/* Less of a run says too little about the rest. */
static const double telling_share = 0.03;

static struct bar {
    enum { NOWHERE, IN_LOG, ON_TERMINAL, OF_PARENT } place;
    double started, deadline, expected, due;
    bool is_shown;
    double share;
    char activity[256];
    bool is_one_off;
    double paced_seconds, updated; /* the time of all but one-off activities, up to that moment */
    unsigned planned;              /* activities that are yet to come */
    double planned_each, planned_so_far; /* shares */
} bar;

void lb_progress_begin(double seconds)
{
    if (bar.place != NOWHERE)
        return;
    const char *terminal = getenv("TERM");
    bar = (struct bar){
        IN_LOG, lb_now(), lb_now() + seconds, INFINITY, .activity = "starting", .is_one_off = true};
    if (getenv(LB_PARENT_VARIABLE))
        bar.place = OF_PARENT;
    else if (isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0)
        bar.place = ON_TERMINAL;
    else
        bar.due = bar.started + first_log_seconds;
    lb_progress_tick();
}

void lb_progress_expect(double seconds)
{
    bar.expected = seconds;
}

void lb_progress_plan(unsigned activities, double share)
{
    bar.planned = activities;
    bar.planned_each = share / activities;
}

void lb_progress_hide(void)
{
    if (!bar.is_shown)
        return;
    fputs("\r\033[K", stderr);
    bar.is_shown = false;
    bar.due = 0;
}

void lb_progress_end(void)
{
    lb_progress_hide();
    bar.place = NOWHERE;
}

/* The rest goes at the pace so far, and stops at the deadline. Infinite while that is not known. */
static double seconds_left(void)
{
    const double paced = bar.paced_seconds * (1 - bar.share) / bar.share;
    const double left = bar.share < telling_share ? bar.expected : paced;
    const double since = bar.is_one_off ? 0 : lb_now() - bar.updated;
    return fmin(fmax(left - since, left / 2), fmax(bar.deadline - lb_now(), 0));
}

static void append_time(char **line, const char *before, double seconds, const char *after)
{
    const long whole = lround(seconds);
    lb_append(line, "%s%ld:%02ld%s", before, whole / 60, whole % 60, after);
}

/* A line that wraps cannot be redrawn. No character is wider than its bytes, or is cut in two. */
static void fit_to_terminal(char *line)
{
    struct winsize size;
    const size_t columns =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
    size_t length = strnlen(line, (columns < MOST_COLUMNS ? columns : MOST_COLUMNS) - 1);
    while (length && (line[length] & 0xC0) == 0x80)
        length--;
    line[length] = '\0';
}

static void draw(void)
{
    const bool on_terminal = bar.place == ON_TERMINAL;
    char *line = NULL;
    for (int cell = 1; on_terminal && cell <= BAR_CELLS; cell++)
        lb_append(&line, "%s%c%s", cell == 1 ? "[" : "", cell <= bar.share * BAR_CELLS ? '#' : '.',
                  cell == BAR_CELLS ? "] " : "");
    lb_append(&line, "%3.0f%%", floor(100 * bar.share));
    append_time(&line, " after ", lb_now() - bar.started, "");
    if (isfinite(seconds_left()))
        append_time(&line, ", about ", ceil(seconds_left()), " left");
    lb_append(&line, " | %s", bar.activity);
    if (on_terminal) {
        fit_to_terminal(line);
        fputc('\r', stderr);
    }
    lb_put_plain(stderr, line);
    fputs(on_terminal ? "\033[K" : "\n", stderr);
    free(line);
    bar.is_shown = on_terminal;
}

void lb_progress_tick(void)
{
    if (bar.place == NOWHERE || lb_now() < bar.due)
        return;
    if (bar.place == OF_PARENT)
        fprintf(stderr, "%c%a %d %.*s\n", MARK, bar.share, bar.is_one_off,
                (int)strcspn(bar.activity, "\n"), bar.activity);
    else
        draw();
    /* A log's lines thin out as a run goes on, so that an hour makes about sixty. */
    bar.due = lb_now() + (bar.place == IN_LOG ? fmax(log_seconds, (lb_now() - bar.started) / 10)
                                              : redraw_seconds);
}

void lb_progress_set(struct lb_progress progress)
{
    progress.share = bar.planned_so_far + progress.share * (1 - bar.planned_so_far);
    if (progress.is_one_off && bar.planned) {
        progress.is_one_off = false;
        bar.planned--;
        bar.planned_so_far += bar.planned_each;
    }
    if (!bar.is_one_off)
        bar.paced_seconds += lb_now() - bar.updated;
    bar.updated = lb_now();
    bar.share = fmax(bar.share, progress.share);
    if (progress.is_one_off != bar.is_one_off && bar.place != IN_LOG)
        bar.due = 0;
    bar.is_one_off = progress.is_one_off;
    snprintf(bar.activity, sizeof bar.activity, "%s", progress.activity);
    lb_progress_tick();
}

bool lb_progress_take(char *line, struct lb_progress *progress)
{
    char *mark = strrchr(line, MARK), *rest;
    if (!mark)
        return false;
    progress->share = strtod(mark + 1, &rest);
    progress->is_one_off = strtol(rest, &rest, 10) != 0;
    if (*rest != ' ')
        return false;
    progress->activity = rest + 1;
    *mark = '\0';
    return true;
}
