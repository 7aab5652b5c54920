/* quantbench-attention: times attention that has passed the gate. */
#include "bench/attention/cases.h"
#include "bench/commands/summary.h"

int main(int argc, char **argv)
{
    static const struct lb_defaults defaults = {
        .min_time = 0.015, .repetitions = 6, .unit = LB_US, .display_median_only = true};
    static struct attention_run run;
    session_begin(&run.session, "attention", &defaults, argc, argv);
    session_open(&run.session);
    lineup_open(&run.lineup, &run.session);
    run.memory = g_ptr_array_new_with_free_func(g_free);
    attention_add_cases(&run);
    const int status = run_and_summarize(&run.session);
    lineup_close(&run.lineup);
    g_ptr_array_unref(run.memory);
    session_end(&run.session);
    return status;
}
