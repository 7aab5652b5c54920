/* quantbench-model: the fastest correct configuration for a whole model. */
#include "bench/backends/tuning.h"
#include "bench/commands/summary.h"
#include "bench/model/model_run.h"
#include "kernels/cpu.h"

int main(int argc, char **argv)
{
    static const struct lb_defaults defaults = {
        .min_time = 0.04, .repetitions = 5, .unit = LB_MS, .display_median_only = true};
    static struct model_run run;
    session_begin(&run.session, "model", &defaults, argc, argv);
    model_read_options(&run.session, &run.options);
    run.session.added_seconds = 15;
    session_open(&run.session);
    session_open_model(&run.session);

    const size_t files = model_open_files(&run);
    /* Each configuration has a process, and one that was tuned by another chance would seem faster.
     */
    tuning_hand_down(qb_tier_best(qb_cpu_features()));
    model_find_backends(&run);
    model_open_texts(&run);
    model_add_entrants(&run, files);
    model_add_rows(&run);
    model_check_keep(&run);
    model_write_notes(&run);
    if (!lb_is_listing(run.session.suite))
        model_plan(&run);
    int status = run_and_summarize(&run.session);
    if (status == STATUS_OK && run.unanswered)
        status = STATUS_FAILED_CHECK;

    model_close_entrants(&run);
    model_close_texts(&run);
    model_close_files(&run);
    session_end(&run.session);
    return status;
}
