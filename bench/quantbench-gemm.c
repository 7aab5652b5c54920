/* quantbench-gemm: times matrix products that have passed the gate. */
#include "bench/commands/summary.h"
#include "bench/gemm/gemm_run.h"

int main(int argc, char **argv)
{
    static const struct lb_defaults defaults = {
        .min_time = 0.015, .repetitions = 6, .unit = LB_US, .display_median_only = true};
    static struct gemm_run run;
    session_begin(&run.session, "gemm", &defaults, argc, argv);
    gemm_read_options(&run.options);
    session_open(&run.session);
    lineup_open(&run.lineup, &run.session);
    run.prepared = g_ptr_array_new_with_free_func(g_free);
    gemm_add_cases(&run);
    const int status = run_and_summarize(&run.session);

    lineup_close(&run.lineup);
    g_ptr_array_unref(run.prepared);
    session_end(&run.session);
    return status;
}
