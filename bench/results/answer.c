#include "bench/results/answer.h"

#include <math.h>
#include <string.h>

#include "bench/results/groups.h"

static const char *name_of(const struct judgement *judgement, const struct result *result)
{
    return interned("%s on %s", name_of_entry(judgement, result), value_along(BY_THREADS, result));
}

static void describe_lead(GString *text, const struct judgement *judgement, const struct race *race)
{
    g_string_append_printf(text, "; against %s: %s", name_of_entry(judgement, race->runner_up),
                           lb_format_ratio(speedup(race->winner, race->runner_up)).text);
}

static void describe_ties(GString *text, const struct judgement *judgement, const struct race *race)
{
    bool by_accuracy = race->is_rated;
    FOR_EACH_IN(const struct result *, result, race->field)
        by_accuracy &= !race_ties(race, result) || !result->inflated.yes;
    const char *before =
        by_accuracy ? "; it is the most accurate in a tie with " : "; it is in a tie with ";
    FOR_EACH_IN(const struct result *, result, race->field) {
        if (result == race->winner || !race_ties(race, result))
            continue;
        g_string_append_printf(text, "%s%s", before, name_of(judgement, result));
        before = " and ";
    }
}

static void describe_borderline(GString *text, const struct choice *choice, size_t phase)
{
    const struct result *winner = choice->races[phase].winner;
    FOR_EACH_IN(const struct entry *, entry, choice->entries) {
        const struct result *result = entry->cases[phase];
        if (result_has_passed(result) && is_borderline(result) &&
            !(speedup(winner, result).value > 1))
            g_string_append_printf(
                text,
                ". Borderline: %s has a cosine of %.5f [%.5f, %.5f], so on other "
                "text it may %s --min-cosine %g",
                entry->name, result->quality_cosine, result->quality_cosine_low,
                result->quality_cosine_high,
                result->quality_cosine < result->min_cosine ? "pass" : "fail", result->min_cosine);
    }
}

static void describe_disturbance(GString *text, const struct race *race)
{
    if (race_disturbed(race))
        g_string_append_printf(text,
                               ". Disturbed: %u of the %u rows compared did not have their CPUs to "
                               "themselves, so a quiet machine may answer differently",
                               race_disturbed(race), race->field->len);
}

const char *answer_describe(const struct judgement *judgement, const struct choice *choice,
                            size_t phase)
{
    const struct race *race = &choice->races[phase];
    const struct result *winner = race->winner;
    g_autoptr(GString) text = g_string_new(name_of(judgement, winner));
    g_string_append_printf(text, ", %.1f tokens/s, %.0f MiB", token_rate(winner).median,
                           ceil(winner->weight_bytes / 0x1p20));
    if (winner->matrix_time_only.yes)
        g_string_append(text, ", in matrix time only");
    else if (race->is_rated)
        g_string_append_printf(text, ", cosine %.5f", winner->quality_cosine);
    describe_ties(text, judgement, race);
    if (race->runner_up)
        describe_lead(text, judgement, race);
    else if (race->is_rated)
        g_string_append(text, "; no other qualifies");

    struct race overall = race_of_backends(judgement, phase);
    if (overall.winner == winner && overall.runner_up)
        describe_lead(text, judgement, &overall);
    race_free(&overall);
    describe_borderline(text, choice, phase);
    describe_disturbance(text, race);
    return intern(text->str);
}

/* Returns whether the phase has a winner, or could have with a verdict on accuracy. */
static bool mark_winners(const struct judgement *judgement, size_t phase)
{
    struct race overall = race_of_backends(judgement, phase);
    bool is_open = false;
    FOR_EACH_IN(const struct choice *, choice, judgement->choices) {
        const struct race *race = &choice->races[phase];
        struct result *winner = (struct result *)race->winner;
        is_open |= winner != NULL;
        if (!winner || !race->is_rated)
            continue;
        winner->recommended = truth_of(winner == overall.winner);
        winner->recommended_for_backend = truth_of(true);
        winner->answer = race->clarity;
        winner->recommendation = answer_describe(judgement, choice, phase);
    }
    race_free(&overall);
    return is_open;
}

bool answer_mark(GPtrArray *all)
{
    FOR_EACH_IN(struct result *, result, all) {
        if (result->kind != RESULT_MODEL)
            continue;
        if (result_has_passed(result))
            result->qualifies = truth_of(defect_of(all, result) == DEFECT_NONE);
        result->recommended = result->recommended_for_backend = truth_of(false);
    }
    struct judgement *judgement = judge(all);
    bool is_answered = true;
    for (size_t phase = 0; phase < judgement->phases->len; phase++)
        is_answered &= mark_winners(judgement, phase);
    judgement_free(judgement);
    return is_answered;
}
