#include "bench/commands/summary.h"

#include "bench/base/outputs.h"
#include "bench/cli/flags.h"
#include "bench/report/report.h"
#include "bench/results/budget.h"

GPtrArray *read_runs(const char *const *paths, size_t count)
{
    struct qb_error error;
    GPtrArray *runs = runs_read(paths, count, &error);
    if (!runs)
        die("%s", error.message);
    return runs;
}

static struct run *run_of(const struct lb_suite *suite)
{
    struct qb_error error;
    json_t *results = lb_results(suite);
    struct run *run = run_from_json(results, &error);
    if (!run)
        die("%s", error.message);
    json_decref(results);
    return run;
}

void summarize(const struct lb_suite *suite, FILE *stream)
{
    struct run *run = run_of(suite);
    report_console(stream, run, flag_given("--scorecard"));
    run_free(run);
}

int run_and_summarize(struct session *session)
{
    const int status = rows_run(&session->rows);
    if (status <= STATUS_FAILED_CHECK && !lb_is_listing(session->suite))
        summarize(session->suite, lb_note_stream(session->suite));
    return status;
}

void write_into_folder(struct session *session, const char *folder, enum run_program program)
{
    output_make_folder(folder);
    for (enum run_program other = 0; other < RUN_FILE_COUNT; other++)
        if (other != program && g_file_test(folder_result_file(folder, other), G_FILE_TEST_EXISTS))
            die("%s holds %s.json, whose report would be lost: give another --output", folder,
                run_programs[other]);
    output_claim(NULL, interned("%s/" REPORT_PAGE, folder), OUTPUT_PAGE);
    output_claim(NULL, interned("%s/" REPORT_SUMMARY, folder), OUTPUT_SUMMARY);
    const char *flag = interned("--benchmark_out=%s", folder_result_file(folder, program));
    lb_parse_flags(session->suite, &(int){2}, (char *[]){"", (char *)flag, NULL});
    lb_set_quiet(session->suite);
}

int report_into_folder(const struct session *session, const char *folder)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)run_free);
    g_ptr_array_add(runs, run_of(session->suite));
    return report_write(runs, NULL, folder);
}

int enforce_budgets(int status, const GPtrArray *results)
{
    g_autoptr(GPtrArray) failures = report_failed_budgets(results);
    FOR_EACH_IN(const char *, failure, failures)
        tell("%s", failure);
    return budget_status(status, results);
}
