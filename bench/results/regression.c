#include "bench/results/regression.h"

#include <math.h>

#include "bench/results/memory.h"

/* A stored time that moved by less than this is not worth a line. */
static const double NOTABLE_CHANGE = 0.1;
/* Of the floor. A mapped model's heap is a few small blocks, and one more is no regression. */
static const double HEAP_SLACK = 0.001;
/* RSS also holds stacks and code, which come and go by this much between equal runs. */
static const double RSS_SHARE = 0.1, RSS_SLACK_BYTES = 256 << 10;

struct comparison comparison_new(double max_slowdown, double max_heap_growth)
{
    return (struct comparison){max_slowdown, max_heap_growth, .prefix = "",
                               .findings = g_ptr_array_new_with_free_func(g_free),
                               .warnings = g_ptr_array_new()};
}

void comparison_free(struct comparison *comparison)
{
    g_ptr_array_unref(comparison->findings);
    g_ptr_array_unref(comparison->warnings);
}

void comparison_find(struct comparison *comparison, enum severity severity, const char *name,
                     const char *change)
{
    const struct finding finding = {severity, interned("%s%s", comparison->prefix, name), change};
    g_ptr_array_add(comparison->findings, g_memdup2(&finding, sizeof finding));
}

void comparison_count_time(struct comparison *comparison, double ratio)
{
    comparison->timed++;
    comparison->log_ratio_sum += log(ratio);
}

size_t comparison_count(const struct comparison *comparison, enum severity severity)
{
    size_t count = 0;
    FOR_EACH_IN(const struct finding *, finding, comparison->findings)
        count += finding->severity == severity;
    return count;
}

/* ---- The two runs ---- */

static void warn_of_differences(struct comparison *comparison, const struct context *old,
                                const struct context *new)
{
    const char *const facts[][3] = {
        {"the machines differ", old->cpu_model, new->cpu_model},
        {"the machines' instruction sets differ", old->cpu_features, new->cpu_features},
        {"the machines' usable cores differ", old->usable_cores, new->usable_cores},
        {"the operating system's kernels differ", old->kernel_release, new->kernel_release},
        {"the page sizes differ", old->page_size, new->page_size},
        {"the settings for transparent huge pages differ", old->transparent_hugepages,
         new->transparent_hugepages},
        {"the models' names differ", old->model, new->model}};
    for (size_t i = 0; i < QB_COUNT(facts); i++) {
        const char *warning =
            interned("%s: '%s', then '%s'", facts[i][0], facts[i][1], facts[i][2]);
        if (*facts[i][1] && *facts[i][2] && !g_str_equal(facts[i][1], facts[i][2]) &&
            !g_ptr_array_find(comparison->warnings, warning, NULL))
            add_text(comparison->warnings, warning);
    }
}

static bool was_cut_short(const struct run *run)
{
    return *run->context.interrupted || *run->context.out_of_time;
}

/* ---- Memory ---- */

/* Why a figure may be less than the truth, or NULL. */
static const char *why_partial(const struct result *load, enum gauge gauge)
{
    return load->ended_by == ENDED_BY_TIMEOUT    ? "it timed out"
           : load->ended_by == ENDED_BY_SIGNAL   ? "it was interrupted"
           : gauge != PEAK_RSS && *load->warning ? "its heap is incomplete"
                                                 : NULL;
}

/* RSS is held as tightly as the heap only where the heap does not tell the whole story. */
static struct tolerance tolerance_for(const struct comparison *comparison, const struct result *new,
                                      enum gauge gauge)
{
    if (gauge != PEAK_RSS || *new->warning)
        return (struct tolerance){comparison->max_heap_growth, HEAP_SLACK};
    return (struct tolerance){fmax(comparison->max_heap_growth, RSS_SHARE),
                              fmax(HEAP_SLACK, RSS_SLACK_BYTES / new->floor_bytes)};
}

/* A partial figure of NEW's can show growth, but not its absence; one of OLD's the reverse. A heap
 * that is incomplete on both sides is held to its like, with RSS beside it. */
static void compare_gauge(struct comparison *comparison, const struct result *old,
                          const struct result *new, enum gauge gauge)
{
    const double before = gauge_ratio(old, gauge), after = gauge_ratio(new, gauge);
    const bool grew = has_grown(before, after, tolerance_for(comparison, new, gauge));
    const bool are_alike = *old->warning && *new->warning && !why_partial(old, PEAK_RSS) &&
                           !why_partial(new, PEAK_RSS);
    const char *key = gauge_names[gauge].key;
    const char *doubt = are_alike ? NULL : why_partial(grew ? old : new, gauge);
    if (isnan(before) != isnan(after))
        comparison_find(
            comparison, NOT_COMPARED, new->name,
            interned("%s is %s measured", key, isnan(after) ? "no longer" : "only now"));
    else if (doubt && !isnan(after))
        comparison_find(comparison, NOT_COMPARED, new->name,
                        interned("%s of %s: %s", key, grew ? "OLD" : "NEW", doubt));
    else if (grew)
        comparison_find(comparison, REGRESSION, new->name,
                        interned("%s: %s grew from %.3f to %.3f",
                                 gauge == PEAK_RSS ? "RSS" : "heap", key, before, after));
}

/* ---- Cases ---- */

static void compare_case(struct comparison *comparison, const struct result *old,
                         const struct result *new, enum severity of_vanishing)
{
    const enum outcome before = old ? old->outcome : OUTCOME_ABSENT;
    if (new->outcome == OUTCOME_REJECTED && before == OUTCOME_REJECTED)
        comparison_find(comparison, WORTH_A_LOOK, new->name, "still rejected");
    else if (new->outcome == OUTCOME_REJECTED)
        comparison_find(comparison, REGRESSION, new->name,
                        interned("REJECTED: %s", result_reason_in_full(new)));
    else if (new->outcome == OUTCOME_SKIPPED && before > OUTCOME_SKIPPED)
        comparison_find(comparison, of_vanishing, new->name,
                        interned("vanished, now skipped: %s", new->reason));
    else if (result_is_measured(new) && before == OUTCOME_REJECTED)
        comparison_find(comparison, WORTH_A_LOOK, new->name, "no longer rejected");
    else if (result_is_measured(new) && old && result_is_measured(old))
        for (enum gauge gauge = 0; gauge < GAUGES; gauge++)
            compare_gauge(comparison, old, new, gauge);
}

bool compare_facts(struct comparison *comparison, const struct run *old, const struct run *new)
{
    if (run_models_differ(old, new)) {
        comparison_find(comparison, NOT_COMPARED, "every case",
                        interned("the models differ: %s %s, then %s %s", old->model,
                                 old->context.model_fingerprint, new->model,
                                 new->context.model_fingerprint));
        return false;
    }
    warn_of_differences(comparison, &old->context, &new->context);
    if (was_cut_short(old))
        comparison_find(comparison, NOT_COMPARED, "OLD", "it was cut short, so it lacks cases");
    if (was_cut_short(new))
        comparison_find(comparison, NOT_COMPARED, "NEW", "it was cut short, so it lacks cases");
    const enum severity of_vanishing = was_cut_short(new) ? NOT_COMPARED : REGRESSION;
    FOR_EACH_IN(const struct result *, result, new->results)
        compare_case(comparison, run_find(old, result->name), result, of_vanishing);
    FOR_EACH_IN(const struct result *, result, old->results)
        if (result->outcome > OUTCOME_SKIPPED && !run_find(new, result->name))
            comparison_find(comparison, of_vanishing, result->name, "vanished");
    if (run_count(old, OUTCOME_SKIPPED) == old->results->len)
        comparison_find(comparison, NOT_COMPARED, "OLD", "it holds no case to compare with");
    return true;
}

static void compare_times(struct comparison *comparison, const struct run *old_run,
                          const struct run *new_run)
{
    FOR_EACH_IN(const struct result *, new, new_run->results) {
        const struct result *old = run_find(old_run, new->name);
        if (!result_has_passed(old) || !result_has_passed(new))
            continue;
        const double before = old->median.seconds, after = new->median.seconds,
                     ratio = after / before;
        const bool disturbed = old->disturbed.yes || new->disturbed.yes;
        const bool too_slow = ratio > 1 + comparison->max_slowdown;
        comparison_count_time(comparison, ratio);
        if (too_slow || ratio > 1 + NOTABLE_CHANGE)
            comparison_find(comparison,
                            !too_slow   ? WORTH_A_LOOK
                            : disturbed ? UNDECIDED
                                        : REGRESSION,
                            new->name,
                            interned("slower by %.0f%%: %.4g ms, then %.4g ms%s", 100 * (ratio - 1),
                                     1e3 * before, 1e3 * after,
                                     disturbed ? ", but disturbed" : ""));
    }
}

/* The same model among several, wherever it stands; or the one in the same place; or NULL. */
static const struct run *partner_of(const struct run *run, size_t place, const GPtrArray *others)
{
    FOR_EACH_IN(const struct run *, other, others)
        if (!run_models_differ(run, other) && g_str_equal(run->model, other->model))
            return other;
    return place < others->len ? others->pdata[place] : NULL;
}

void compare_stored(struct comparison *comparison, const GPtrArray *old, const GPtrArray *new)
{
    g_autoptr(GPtrArray) unpaired = g_ptr_array_new();
    g_ptr_array_extend(unpaired, (GPtrArray *)new, NULL, NULL);
    for (size_t i = 0; i < old->len; i++) {
        const struct run *before = old->pdata[i], *after = partner_of(before, i, new);
        comparison->prefix = old->len > 1 || new->len > 1 ? interned("%s: ", before->model) : "";
        g_ptr_array_remove(unpaired, (void *)after);
        if (!after)
            comparison_find(comparison, REGRESSION, "every case", "vanished");
        else if (compare_facts(comparison, before, after))
            compare_times(comparison, before, after);
    }
    FOR_EACH_IN(const struct run *, added, unpaired) {
        comparison->prefix = interned("%s: ", added->model);
        FOR_EACH_IN(const struct result *, result, added->results)
            compare_case(comparison, NULL, result, REGRESSION);
    }
}
