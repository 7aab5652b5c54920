#include "bench/run/console.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/base/fail.h"
#include "bench/base/text.h"
#include "profiles/process.h"

static const char took[] = "# The step took ";

/* ---- The bar ---- */

/* The step's own estimate bounds what the earlier run suggests. */
static struct lb_estimate whole_estimate(const struct run_console *console, struct lb_estimate step)
{
    double left = console->earlier_seconds[console->step];
    left = fmin(fmax(left - (qb_wall_seconds() - console->step_started), step.least), step.most);
    for (size_t later = console->step + 1; later < console->step_count; later++)
        left += console->earlier_seconds[later];
    const double elapsed = qb_wall_seconds() - console->bar.started;
    return (struct lb_estimate){fmin(elapsed / (elapsed + left), 0.99), left, left};
}

static void draw(struct run_console *console)
{
    const double age = qb_wall_seconds() - console->estimated_at;
    const struct lb_estimate step = {
        .share = ((double)console->step + console->estimate.share) / (double)console->step_count,
        .least = fmax(console->estimate.least - age, 0),
        .most = fmax(console->estimate.most - age, 1),
    };
    char *activity = NULL;
    text_append(&activity, "%zu/%zu %s", console->step + 1, console->step_count, console->activity);
    if (console->earlier_seconds)
        lb_bar_draw(&console->bar, whole_estimate(console, step), "", activity);
    else
        lb_bar_draw(&console->bar, step,
                    console->step + 1 < console->step_count ? " in this step" : "", activity);
    free(activity);
}

/* ---- What a program says ---- */

/* Whether another program has given this message, whatever its name. */
static bool is_repeated(struct run_console *console, const char *line)
{
    const char *message = strchr(line, ':');
    if (!message || strncmp(line, "quantbench-", strlen("quantbench-")) != 0)
        return false;
    if (console->said && strstr(console->said, message))
        return true;
    text_append(&console->said, "%s\n", message);
    return false;
}

static void show(void *user, char *line)
{
    struct run_console *console = user;
    if (line && !is_repeated(console, line)) {
        lb_bar_hide(&console->bar);
        fprintf(stderr, "%s\n", line);
    }
}

static void hear(void *user, char *line)
{
    struct run_console *console = user;
    const char *activity = line ? lb_estimate_take(line, &console->estimate) : NULL;
    if (activity) {
        snprintf(console->activity, sizeof console->activity, "%s", activity);
        console->estimated_at = qb_wall_seconds();
    }
    if (line && (*line || !activity)) {
        fprintf(console->log, "%s\n", line);
        show(console, line);
    }
    if (lb_bar_is_due(&console->bar))
        draw(console);
}

int run_console_rehearse(struct run_console *console, enum run_program program,
                         const char *const *arguments)
{
    const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    const int status =
        run_execute(program, arguments, &(struct run_listener){nowhere, show, console});
    close(nowhere);
    return status;
}

/* ---- The log ---- */

static void recall_times(struct run_console *console, const char *folder, const char *heading)
{
    FILE *log = fopen(run_join(folder, RUN_LOG).text, "re");
    if (!log)
        return;
    double *seconds = allocate(console->step_count, sizeof *seconds);
    char *line = NULL;
    size_t room = 0, found = 0;
    const bool is_same = getline(&line, &room, log) > 0 && strcmp(line, heading) == 0;
    while (is_same && found < console->step_count && getline(&line, &room, log) > 0)
        if (strncmp(line, took, strlen(took)) == 0)
            seconds[found++] = strtod(line + strlen(took), NULL);
    if (found == console->step_count)
        console->earlier_seconds = seconds;
    else
        free(seconds);
    free(line);
    fclose(log);
}

void run_console_open(struct run_console *console, const char *folder, const char *gathered,
                      const char *command)
{
    const struct run_path path = run_join(gathered, RUN_LOG);
    if (!(console->log = fopen(path.text, "ae")))
        die("cannot write %s: %s", path.text, strerror(errno));
    setvbuf(console->log, NULL, _IOLBF, 0); /* the programs write to it too */
    char *heading = NULL;
    text_append(&heading, "# %s\n", command);
    fputs(heading, console->log);
    recall_times(console, folder, heading);
    free(heading);
    console->bar = lb_bar_start();
    setenv(LB_PARENT_VARIABLE, "1", 1);
}

int run_console_step(struct run_console *console, enum run_program program,
                     const char *const *arguments)
{
    static const char *const purposes[] = {
        [RUN_GEMM] = "matrix products", [RUN_LOAD] = "loading", [RUN_MODEL] = "the whole model"};
    snprintf(console->activity, sizeof console->activity, "%s", purposes[program]);
    fprintf(console->log, "\n# Step %zu of %zu: %s\n", console->step + 1, console->step_count,
            purposes[program]);
    console->estimate = (struct lb_estimate){.most = INFINITY};
    console->step_started = console->estimated_at = qb_wall_seconds();
    draw(console);
    const int status = run_execute(
        program, arguments,
        &(struct run_listener){console->verbose ? -1 : fileno(console->log), hear, console});
    lb_bar_hide(&console->bar);
    fprintf(console->log, "%s%.1f s, and its status was %d.\n", took,
            qb_wall_seconds() - console->step_started, status);
    console->step++;
    return status;
}

void run_console_close(struct run_console *console)
{
    if (console->log)
        fclose(console->log);
    free(console->said);
    free(console->earlier_seconds);
}
