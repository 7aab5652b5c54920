#include "bench/results/budget.h"

#include <math.h>

#include "bench/base/each.h"
#include "bench/base/interned.h"

struct budget budget_of(const struct result *result, enum budget_kind kind)
{
    const struct budget budgets[] = {
        [BUDGET_PEAK] = {result->peak_budget, "peak heap", result->peak_bytes,
                         result->peak_limit_bytes},
        [BUDGET_RSS] = {result->rss_budget, "peak RSS", result->peak_rss_bytes,
                        result->rss_limit_bytes},
        [BUDGET_TRANSIENT] = {result->transient_budget, "transient heap", result->transient_bytes,
                              result->transient_limit_bytes},
        [BUDGET_GROWTH] = {result->growth_budget, "peak heap", result->peak_bytes,
                           result->growth_limit_bytes},
    };
    return budgets[kind];
}

bool load_is_complete(const struct result *result)
{
    return result_is_measured(result) && result->ended_by != ENDED_BY_TIMEOUT &&
           result->ended_by != ENDED_BY_SIGNAL;
}

const char *budget_obstacle(const struct result *result, enum budget_kind kind)
{
    if (result->outcome == OUTCOME_REJECTED)
        return result->kind == RESULT_PROFILE ? "the command failed" : "the load was rejected";
    if (result->outcome == OUTCOME_SKIPPED)
        return interned("the load was skipped: %s", result->reason);
    if (result->ended_by == ENDED_BY_TIMEOUT)
        return "the command timed out, perhaps before its peak. To end a server, use --until";
    if (!load_is_complete(result))
        return "the run was cut short";
    if (kind == BUDGET_RSS)
        return isnan(result->peak_rss_bytes) ? "/proc gives no RSS" : NULL;
    if (!g_str_has_prefix(result->heap, "measured"))
        return interned("the heap was %s", result->heap);
    if (kind == BUDGET_TRANSIENT && isnan(result->transient_bytes))
        return "nothing stays after an exit. To end the profile while the model is loaded, use "
               "--until";
    if (kind == BUDGET_GROWTH && isnan(result->growth_limit_bytes))
        return "the history has no good run of this load and model to hold it against";
    return NULL;
}

/* A part of a load gives a lower bound on its peaks, so it can break their limits. It says nothing
 * of what stays in the end. */
static enum budget_state state_of(const struct result *result, enum budget_kind kind)
{
    const struct budget budget = budget_of(result, kind);
    if (isnan(kind == BUDGET_GROWTH ? result->max_heap_growth : budget.limit_bytes))
        return 0;
    const bool is_bound =
        kind == BUDGET_TRANSIENT ? load_is_complete(result) : result_is_measured(result);
    if (is_bound && budget.bytes > budget.limit_bytes)
        return BUDGET_BROKEN;
    return budget_obstacle(result, kind) ? BUDGET_NOT_MEASURED : BUDGET_MET;
}

void budget_judge(struct result *result)
{
    result->peak_budget = state_of(result, BUDGET_PEAK);
    result->rss_budget = state_of(result, BUDGET_RSS);
    result->transient_budget = state_of(result, BUDGET_TRANSIENT);
    result->growth_budget = state_of(result, BUDGET_GROWTH);
    result->budget = 0;
    for (enum budget_kind kind = 0; kind < BUDGET_KINDS; kind++)
        result->budget = MAX(result->budget, budget_of(result, kind).state);
}

int budget_status(int status, const GPtrArray *results)
{
    enum budget_state worst = 0;
    FOR_EACH_IN(const struct result *, result, results)
        worst = MAX(worst, result->budget);
    if (worst == BUDGET_BROKEN && status <= STATUS_BAD_INPUT)
        return STATUS_FAILED_CHECK;
    return worst == BUDGET_NOT_MEASURED && status == STATUS_OK ? STATUS_BAD_INPUT : status;
}
