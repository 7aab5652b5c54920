/* quantbench-model: the fastest correct configuration for a whole model. */
#include "bench/backends/tuning.h"
#include "bench/commands/summary.h"
#include "bench/model/contest/contest.h"
#include "bench/model/contest/starters.h"
#include "kernels/cpu.h"

int main(int argc, char **argv)
{
    static const struct lb_defaults defaults = {
        .min_time = 0.04, .repetitions = 5, .unit = LB_MS, .display_median_only = true};
    static struct session session;
    static struct model_options options;
    session_begin(&session, "model", &defaults, argc, argv);
    model_read_options(&session, &options);
    session.added_seconds = 15;
    session_open(&session);
    session_open_model(&session);

    struct models models = models_open(&session, &options);
    if (!options.tokens.count)
        options.tokens = models.reference->kind == KIND_DECODER ? (struct cli_values){2, {1, 512}}
                                                                : (struct cli_values){1, {512}};
    /* Each configuration has a process, and one that was tuned by another chance would seem faster.
     */
    tuning_hand_down(qb_tier_best(qb_cpu_features()));
    struct starters starters = starters_make(&models, &options, session.suite);
    struct texts texts =
        texts_open(models.reference, starters.plain_runtime, &options, session.suite, session.seed);
    const struct conditions conditions = {
        &options,         session.suite, &session.topology,     session.seed,
        models.reference, &texts,        starters.plain_runtime};
    struct contest *contest = contest_open(&session, &conditions, starters.entrants);

    int status = run_and_summarize(&session);
    if (status == STATUS_OK && !contest_is_answered(contest))
        status = STATUS_FAILED_CHECK;

    contest_close(contest);
    texts_close(&texts);
    starters_free(&starters);
    models_close(&models);
    session_end(&session);
    return status;
}
