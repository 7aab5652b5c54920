#include "bench/results/older.h"

#include <math.h>
#include <string.h>

enum { QUICK_TOKENS = 16 };

static bool is_stored_file(const struct result *result)
{
    return g_str_has_prefix(result->config, "as-stored");
}

static bool is_inflated(const struct run *run, const struct result *result)
{
    bool is_larger = false;
    FOR_EACH_IN(const struct result *, file, run->results)
        is_larger |= is_stored_file(file) && g_str_equal(file->file, result->file) &&
                     result->weight_bytes > file->weight_bytes;
    return is_larger && !is_stored_file(result) &&
           g_str_equal(run->context.reference_weights, "quantized");
}

static enum unrated why_unrated(const struct run *run, const struct result *result)
{
    if (result->matrix_time_only.yes)
        return result->qualifies.yes || result->recommended.yes || is_stored_file(result)
                   ? 0
                   : UNRATED_REPLAYED;
    if (g_str_equal(run->context.reference_weights, "synthetic"))
        return UNRATED_SYNTHETIC;
    return result->quality_layers < result->layers || result->quality_tokens <= QUICK_TOKENS
               ? UNRATED_PARTIAL
               : 0;
}

void older_fill_in(const struct run *run)
{
    FOR_EACH_IN(struct result *, result, run->results) {
        if (result->ended_by == ENDED_BY_TIMEOUT && result->budget == BUDGET_MET)
            result->budget = BUDGET_NOT_MEASURED;
        if (result->kind != RESULT_MODEL || !isnan(result->precision))
            continue;
        result->is_the_file = truth_of(is_stored_file(result));
        result->inflated = truth_of(is_inflated(run, result));
        if (result->in_runtime.yes && strchr(result->backend, '+'))
            result->inner_backend = strchr(result->backend, '+') + 1;
        result->unrated = why_unrated(run, result);
        if (!result->phase)
            result->phase = result->tokens > 1 ? PHASE_PROMPT : PHASE_GENERATION;
    }
}
