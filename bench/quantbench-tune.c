/* quantbench-tune: from a workload to a file and a server command. */
#include "bench/backends/tuning.h"
#include "bench/commands/summary.h"
#include "bench/model/tune/tune.h"
#include "kernels/cpu.h"

int main(int argc, char **argv)
{
    static const struct lb_defaults defaults = {.iterations = 1, .repetitions = 5, .unit = LB_MS};
    static const double reporting_seconds = 2;
    static struct session session;
    session_begin(&session, "tune", &defaults, argc, argv);
    if (!session.model_flag)
        die("give your most precise file of the model as --model");
    const double seconds = flag_given("--max-time") ? flag_number("--max-time") : INFINITY;
    const double deadline = qb_wall_seconds() + seconds - reporting_seconds;
    const char *folder = flag_text("--output");
    write_into_folder(&session, folder, RUN_TUNE);
    session_show_progress();
    session.added_seconds = 10;
    session_open(&session);
    session_open_model(&session);
    tuning_hand_down(qb_tier_best(qb_cpu_features()));

    const int status = tune_run(&session, folder, deadline);
    const int reported = status != STATUS_BAD_INPUT ? report_into_folder(&session, folder) : status;
    session_end(&session);
    return MAX(status, reported);
}
