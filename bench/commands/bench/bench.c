/* quantbench bench: every benchmark program, then the report. */
#include "bench/commands/bench/bench.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "bench/base/outputs.h"
#include "bench/base/text.h"
#include "bench/commands/bench/console.h"
#include "bench/commands/bench/folder.h"
#include "bench/commands/commands.h"
#include "bench/commands/summary.h"
#include "bench/libbench/progress.h"
#include "bench/report/report.h"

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

/* So that a mistake in the last program's flags does not come out after minutes. */
static int rehearse(const struct bench_plan *plan, struct console *console)
{
    int status = STATUS_OK;
    for (size_t i = 0; status == STATUS_OK && i < plan->step_count; i++) {
        g_auto(GStrv) arguments = bench_arguments(plan, &plan->steps[i], 0, NULL);
        status = console_run(console, &plan->steps[i], arguments);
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
static bool measure(struct bench_plan *plan, struct console *console, const struct bench_step *step,
                    const char *gathered, int *status)
{
    const char *folder = folder_of_model(gathered, step->model);
    const char *out = folder_result_file(folder, step->program);
    const double seconds =
        fmax(plan->deadline - qb_wall_seconds(), 0) * step->share / (1 - step->start);
    output_make_folder(folder);
    g_auto(GStrv) arguments = bench_arguments(plan, step, seconds, out);
    *status = console_run(console, step, arguments);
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
    console_open_log(console, interned("%s/" RUN_LOG, gathered), command);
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

    struct console console = console_new(&plan);
    int status = rehearse(&plan, &console);
    if (status == STATUS_OK)
        status = run_steps(&plan, &console, command);
    lb_progress_end();
    console_close(&console);
    bench_plan_free(&plan);
    return status;
}
