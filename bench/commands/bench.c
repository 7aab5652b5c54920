/* quantbench bench: every benchmark program, then the report. */
#include "bench/commands/bench.h"

#include <string.h>
#include <unistd.h>

#include "bench/base/text.h"
#include "bench/commands/commands.h"
#include "bench/commands/summary.h"
#include "bench/report/report.h"
#include "bench/run/console.h"

/* On one line, to free(). */
static char *describe_command(int argc, char **argv)
{
    char *command = NULL;
    text_append(&command, "quantbench");
    for (int i = 0; i < argc; i++)
        text_append_word(&command, argv[i]);
    char *line = allocate(TEXT_ESCAPE_BYTES * strlen(command) + 1, 1);
    text_escape(command, line);
    free(command);
    return line;
}

/* So that a mistake in the last program's flags does not come out after minutes. */
static int rehearse(const struct bench_plan *plan, struct run_console *console)
{
    int status = STATUS_OK;
    for (size_t i = 0; status == STATUS_OK && i < plan->step_count; i++) {
        g_auto(GStrv) arguments = bench_arguments(plan, &plan->steps[i], NULL, NULL);
        status =
            run_console_rehearse(console, plan->steps[i].program, (const char *const *)arguments);
    }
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
static bool measure(struct bench_plan *plan, struct run_console *console, const char *gathered,
                    double seconds_left, int *status)
{
    const struct bench_step *step = &plan->steps[console->step];
    const char *folder = folder_of_model(gathered, step->model);
    const char *out = folder_result_file(folder, step->program);
    char share[32];
    snprintf(share, sizeof share, "%.0fs",
             fmax(seconds_left, 0) / (double)(plan->step_count - console->step));
    run_make_folder(folder);
    g_auto(GStrv) arguments = bench_arguments(plan, step, share, out);
    *status = run_console_step(console, step->program, (const char *const *)arguments);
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

static int report(const struct bench_plan *plan, const char *folder)
{
    g_autoptr(GPtrArray) runs = read_runs(&folder, 1);
    for (size_t i = 0; i < MIN(runs->len, plan->model_count); i++)
        ((struct run *)runs->pdata[i])->name = plan->models[i].name;
    return report_write(runs, NULL, folder);
}

static int run_steps(struct bench_plan *plan, struct run_console *console, const char *command,
                     double max_time)
{
    const char *folder = flag_text("--output");
    const struct run_path gathered = run_begin(folder);
    const double deadline = qb_wall_seconds() + max_time;
    run_console_open(console, folder, gathered.text, command);
    int worst = STATUS_OK, status;
    while (console->step < plan->step_count) {
        if (!measure(plan, console, gathered.text, deadline - qb_wall_seconds(), &status)) {
            run_abandon(gathered.text);
            return status;
        }
        worst = status > worst ? status : worst;
    }
    run_commit(folder, gathered.text);
    status = report(plan, folder);
    return status > worst ? status : worst;
}

int command_bench(int argc, char **argv)
{
    static struct bench_plan plan;
    char *command = describe_command(argc, argv);
    flags_parse("bench", argc, argv);
    if (flag_given("--quick") && flag_given("--full"))
        die("give --quick or --full, not both");
    const double max_time = session_max_time();
    bench_plan_make(&plan);

    struct run_console console = {.verbose = flag_given("--verbose"),
                                  .step_count = plan.step_count};
    int status = rehearse(&plan, &console);
    if (status == STATUS_OK)
        status = run_steps(&plan, &console, command, max_time);

    run_console_close(&console);
    bench_plan_free(&plan);
    free(command);
    return status;
}
