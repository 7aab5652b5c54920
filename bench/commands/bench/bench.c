/* quantbench bench: every benchmark program, then the report. */
#include "bench/commands/bench/bench.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "bench/base/outputs.h"
#include "bench/base/text.h"
#include "bench/commands/commands.h"
#include "bench/commands/spawn.h"
#include "bench/commands/summary.h"
#include "bench/libbench/progress.h"
#include "bench/report/report.h"

/* ---- What is shown: each program's part of the progress bar, and its warnings ---- */

struct console {
    const struct bench_plan *plan;
    const struct bench_step *step; /* under way */
    FILE *log;                     /* for the programs' rows; NULL until it is opened */
    GHashTable *said;              /* the warnings so far, which each program may repeat */
};

/* Whether another program has given this message, whatever its name. */
static bool is_repeated(struct console *console, const char *line)
{
    const char *message = strchr(line, ':');
    return message && g_str_has_prefix(line, "quantbench-") &&
           !g_hash_table_add(console->said, (void *)intern(message));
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

/* On one line. */
static const char *describe_command(int argc, char **argv)
{
    g_autoptr(GString) command = g_string_new("quantbench");
    for (int i = 0; i < argc; i++) {
        g_autofree char *word = text_shell_word(argv[i]);
        g_string_append_printf(command, " %s", word);
    }
    return text_escaped(command->str);
}

static void open_log(struct console *console, const char *path, const char *command)
{
    if (!(console->log = fopen(path, "ae")))
        die("cannot write %s: %s", path, strerror(errno));
    setvbuf(console->log, NULL, _IOLBF, 0); /* the programs write to it too */
    fprintf(console->log, "# %s\n", command);
}

/* ---- The steps ---- */

/* So that a mistake in the last program's flags does not come out after minutes. Only the programs'
 * objections show. */
static int rehearse(const struct bench_plan *plan, struct console *console)
{
    const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    int status = STATUS_OK;
    for (size_t i = 0; status == STATUS_OK && i < plan->step_count; i++) {
        console->step = &plan->steps[i];
        g_autoptr(GPtrArray) words = bench_words(plan, console->step, 0, NULL);
        status = run_spawn(words, &(struct run_listener){nowhere, hear, console});
    }
    close(nowhere);
    return status;
}

/* Returns the program's exit status. */
static int run_logged(struct console *console, const struct bench_step *step, GPtrArray *words)
{
    const double started = qb_wall_seconds();
    const int output = flag_given("--verbose") ? -1 : fileno(console->log);
    console->step = step;
    fprintf(console->log, "\n# quantbench %s\n", run_programs[step->program]);
    show_progress(console, (struct lb_progress){0, true, run_programs[step->program]});
    const int status = run_spawn(words, &(struct run_listener){output, hear, console});
    fprintf(console->log, "# It took %.1f s, and its status was %d.\n", qb_wall_seconds() - started,
            status);
    return status;
}

/* A program that skipped everything has failed, as when the model outgrows memory. The run has not,
 * unless a budget went unchecked: its report says what each row needed. */
static bool only_skipped(const struct bench_step *step, const char *out)
{
    for (size_t i = 0; step->program == RUN_LOAD && i < BUDGET_FLAGS; i++)
        if (flag_given(budget_flags[i].name))
            return false;
    g_autoptr(GPtrArray) runs = read_runs(&out, 1);
    const struct run *run = runs->pdata[0];
    return run->results->len && run_count(run, OUTCOME_SKIPPED) == run->results->len;
}

/* Returns whether the run can go on. */
static bool measure(struct bench_plan *plan, struct console *console, const struct bench_step *step,
                    const char *gathered, int *status)
{
    const char *folder = folder_of_model(gathered, step->model);
    const char *out = folder_result_file(folder, step->program);
    const double seconds =
        fmax(plan->deadline - qb_wall_seconds(), 0) * step->share / (1 - step->start);
    output_make_folder(folder);
    g_autoptr(GPtrArray) words = bench_words(plan, step, seconds, out);
    *status = run_logged(console, step, words);
    if (*status > STATUS_BAD_INPUT)
        return false;

    const bool is_intact = sources_are_intact(&plan->sources);
    if (!is_intact || access(out, F_OK) != 0) {
        if (*status != STATUS_BAD_INPUT && is_intact) /* or else it has said why */
            tell("quantbench-%s wrote no results", run_programs[step->program]);
        else if (*status != STATUS_BAD_INPUT)
            tell("%s", plan->sources.loss.message);
        *status = STATUS_BAD_INPUT;
        return false;
    }
    if (*status == STATUS_BAD_INPUT && only_skipped(step, out))
        *status = STATUS_OK;
    return true;
}

static int file_and_report(const struct bench_plan *plan, const char *gathered, const char *folder)
{
    g_autoptr(GPtrArray) runs = read_runs(&gathered, 1);
    run_commit(folder, gathered);
    for (size_t i = 0; i < MIN(runs->len, plan->model_count); i++)
        ((struct run *)runs->pdata[i])->name = plan->models[i].name;
    return report_write(runs, NULL, folder);
}

static int run_steps(struct bench_plan *plan, struct console *console, const char *command)
{
    const char *folder = flag_text("--output"), *gathered = run_begin(folder, plan->model_count);
    open_log(console, interned("%s/" RUN_LOG, gathered), command);
    int worst = STATUS_OK, status;
    for (size_t i = 0; i < plan->step_count; i++) {
        if (!measure(plan, console, &plan->steps[i], gathered, &status)) {
            run_abandon(gathered);
            return status;
        }
        worst = MAX(worst, status);
    }
    lb_progress_end();
    status = file_and_report(plan, gathered, folder);
    return MAX(worst, status);
}

int command_bench(int argc, char **argv)
{
    static struct bench_plan plan;
    const char *command = describe_command(argc, argv);
    flags_parse("bench", argc, argv);
    if (flag_given("--quick") && flag_given("--full"))
        die("give --quick or --full, not both");
    plan.deadline = qb_wall_seconds() + flag_number("--max-time");
    session_show_progress();
    setenv(LB_PARENT_VARIABLE, "1", true);
    bench_plan_make(&plan);

    g_autoptr(GHashTable) said = g_hash_table_new(NULL, NULL);
    struct console console = {&plan, .said = said};
    int status = rehearse(&plan, &console);
    if (status == STATUS_OK)
        status = run_steps(&plan, &console, command);
    lb_progress_end();
    g_clear_pointer(&console.log, fclose);
    sources_free(&plan.sources);
    return status;
}
