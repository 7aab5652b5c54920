/* Whether a run's times can be trusted. */
#include "bench/report/sections.h"

enum { FEW_ROUNDS = 5 };
static const double NOISY_RANGE = 0.25; /* between a case's slowest and fastest round */
static const double NOISY_SHARE = 0.2;  /* of the cases */

/* How many timed cases there are, and how many of them have each defect. */
struct doubts {
    size_t timed, disturbed, noisy, brief, crowded;
    bool is_for_memory; /* all are loads that ran once, as a guard's do, and not to be timed */
};

static struct doubts doubts_of(const struct run *run)
{
    struct doubts doubts = {.is_for_memory = true};
    FOR_EACH_IN(const struct result *, result, run->results) {
        if (!result_has_passed(result) || result->finalist.no || result->kind == RESULT_DEPTH)
            continue;
        const struct spread time = seconds_of(result);
        doubts.timed++;
        doubts.disturbed += result->disturbed.yes;
        doubts.noisy += time.high - time.low > NOISY_RANGE * time.median;
        doubts.brief += result->round_count < FEW_ROUNDS;
        doubts.crowded += result->compute_threads > run->context.num_cpus;
        doubts.is_for_memory &= result_is_load(result) && result->round_count == 1;
    }
    return doubts;
}

/* Each sentence comes after a space. */
static void describe_noise(GString *text, const struct context *context,
                           const struct doubts *doubts)
{
    if ((double)doubts->noisy > NOISY_SHARE * (double)doubts->timed)
        g_string_append_printf(
            text,
            " In %zu of %zu cases the rounds (repeated timings) differ by more than %.0f%%, "
            "so trust the speed-ups, which pair rounds, over single rates.",
            doubts->noisy, doubts->timed, 100 * NOISY_RANGE);
    if (2 * doubts->brief > doubts->timed)
        g_string_append_printf(text, " Most cases have fewer than %d rounds, as in a quick run.",
                               FEW_ROUNDS);
    if (doubts->crowded)
        g_string_append_printf(text, " %zu cases had more threads than the %g CPUs.",
                               doubts->crowded, context->num_cpus);
    if (context->cpu_scaling_enabled.yes)
        g_string_append(text,
                        " CPU frequency scaling was on; the performance governor steadies it.");
    if (g_str_equal(context->threads_pinned, "false"))
        g_string_append(text, " Threads were not pinned to CPUs.");
}

void report_trust(struct qb_document *document, const struct run *run, bool in_full)
{
    const struct doubts doubts = doubts_of(run);
    if (doubts.is_for_memory)
        return;
    g_autoptr(GString) noise = g_string_new(NULL);
    describe_noise(noise, &run->context, &doubts);
    const bool is_most = 2 * doubts.disturbed > doubts.timed;
    if (doubts.disturbed)
        qb_add_block(document, is_most ? QB_FAILURE : QB_WARNING,
                     "%s: %zu of %zu timed cases did not have their CPUs to themselves, so their "
                     "times are too long. They are marked as disturbed.",
                     is_most ? "No" : "Not all", doubts.disturbed, doubts.timed);
    if (noise->len && !doubts.disturbed)
        qb_add_block(document, QB_WARNING, "Only roughly.%s", noise->str);
    else if (noise->len && in_full)
        qb_add_block(document, QB_PARAGRAPH, "%s", noise->str + 1);
    else if (!doubts.disturbed)
        qb_add_block(document, QB_ANSWER,
                     "Yes: no case was disturbed, and repeated timings agree.");
}
