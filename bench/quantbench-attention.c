/* quantbench-attention: times attention that has passed the gate. */
#include "bench/attention/attention.h"
#include "bench/commands/summary.h"

int main(int argc, char **argv)
{
    static const struct lb_defaults defaults = {
        .min_time = 0.015, .repetitions = 6, .unit = LB_US, .display_median_only = true};
    static struct session session;
    static struct lineup lineup;
    session_begin(&session, "attention", &defaults, argc, argv);
    session_open(&session);
    lineup_open(&lineup, &session);
    attention_add_cases(&lineup);
    const int status = run_and_summarize(&session);
    lineup_close(&lineup);
    session_end(&session);
    return status;
}
