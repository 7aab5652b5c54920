#include "bench/commands/bench/console.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "bench/commands/spawn.h"
#include "bench/libbench/progress.h"
#include "profiles/process.h"

struct console console_new(const struct bench_plan *plan)
{
    return (struct console){plan,
                            .said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

void console_open_log(struct console *console, const char *path, const char *command)
{
    if (!(console->log = fopen(path, "ae")))
        die("cannot write %s: %s", path, strerror(errno));
    setvbuf(console->log, NULL, _IOLBF, 0); /* the programs write to it too */
    fprintf(console->log, "# %s\n", command);
}

/* Whether another program has given this message, whatever its name. */
static bool is_repeated(struct console *console, const char *line)
{
    const char *message = strchr(line, ':');
    return message && g_str_has_prefix(line, "quantbench-") &&
           !g_hash_table_add(console->said, g_strdup(message));
}

static void show_progress(const struct console *console, struct lb_progress of_step)
{
    const struct bench_step *step = console->step;
    g_autofree char *activity = g_strdup_printf("%td/%zu %s", step - console->plan->steps + 1,
                                                console->plan->step_count, of_step.activity);
    lb_progress_set((struct lb_progress){step->start + of_step.share * step->share,
                                         of_step.is_one_off, activity});
}

static void hear(void *user, char *line)
{
    struct console *console = user;
    struct lb_progress progress;
    const bool has_progress = lb_progress_take(line, &progress);
    if (console->log && (*line || !has_progress))
        fprintf(console->log, "%s\n", line);
    if ((*line || !has_progress) && !is_repeated(console, line)) {
        lb_progress_hide();
        fprintf(stderr, "%s\n", line);
    }
    if (has_progress)
        show_progress(console, progress);
}

static int run_into(int output, struct console *console, char **arguments)
{
    return run_execute(run_programs[console->step->program], (const char *const *)arguments,
                       &(struct run_listener){output, hear, console});
}

int console_run(struct console *console, const struct bench_step *step, char **arguments)
{
    console->step = step;
    if (!console->log) {
        const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
        const int status = run_into(nowhere, console, arguments);
        close(nowhere);
        return status;
    }
    const double started = qb_wall_seconds();
    fprintf(console->log, "\n# quantbench %s\n", run_programs[step->program]);
    show_progress(console, (struct lb_progress){0, true, run_programs[step->program]});
    const int status =
        run_into(flag_given("--verbose") ? -1 : fileno(console->log), console, arguments);
    fprintf(console->log, "# It took %.1f s, and its status was %d.\n", qb_wall_seconds() - started,
            status);
    return status;
}

void console_close(struct console *console)
{
    if (console->log)
        fclose(console->log);
    g_hash_table_unref(console->said);
}
