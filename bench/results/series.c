#include "bench/results/series.h"

GPtrArray *model_workloads(const GPtrArray *cases)
{
    GPtrArray *workloads = groups_of(cases, BY_WORKLOAD);
    bool has_model = false;
    FOR_EACH_IN(const struct result *, result, cases)
        has_model |= *result->tensor != '\0';
    for (guint i = workloads->len; has_model && i-- > 0;) {
        bool has_tensor = false;
        FOR_EACH_IN(const struct result *, result, (GPtrArray *)workloads->pdata[i])
            has_tensor |= *result->tensor != '\0';
        if (!has_tensor)
            g_ptr_array_remove_index(workloads, i);
    }
    return workloads;
}

GPtrArray *common_shapes(const GPtrArray *groups)
{
    GPtrArray *common = groups->len ? values_of(groups->pdata[0], BY_SHAPE) : g_ptr_array_new();
    FOR_EACH_IN(const GPtrArray *, group, groups) {
        g_autoptr(GPtrArray) own = values_of(group, BY_SHAPE);
        for (guint i = common->len; i-- > 0;)
            if (!g_ptr_array_find(own, common->pdata[i], NULL))
                g_ptr_array_remove_index(common, i);
    }
    return common;
}

static const struct result *fastest_of(const GPtrArray *cases)
{
    const struct result *fastest = NULL;
    FOR_EACH_IN(const struct result *, result, cases)
        if (!fastest || result->median.seconds < fastest->median.seconds)
            fastest = result;
    return fastest;
}

struct series series_of(const GPtrArray *cases, const GPtrArray *shapes)
{
    struct series series = {.outcome = outcome_of_all(cases)};
    if (series.outcome != OUTCOME_PASSED)
        return series;
    g_autoptr(GPtrArray) groups = groups_of(cases, BY_SHAPE);
    size_t found = 0;
    series.rounds = MAX_ROUNDS;
    FOR_EACH_IN(const GPtrArray *, group, groups) {
        const struct result *result = fastest_of(group);
        if (!result_has_passed(result) ||
            !g_ptr_array_find((GPtrArray *)shapes, value_along(BY_SHAPE, result), NULL))
            continue;
        found++;
        series.flops += 2 * result->M * result->N * result->K;
        series.weight_bytes += result->rounds->bytes_per_second * result->rounds->seconds;
        series.disturbed |= result->disturbed.yes;
        series.warned |= *result->warning != '\0';
        series.rounds = MIN(series.rounds, result->round_count);
        for (size_t round = 0; round < series.rounds; round++)
            series.seconds[round] += result->rounds[round].seconds;
    }
    return found && found == shapes->len ? series : (struct series){.outcome = OUTCOME_ABSENT};
}

struct spread gigaflops_of(const struct series *series)
{
    double rates[MAX_ROUNDS];
    for (size_t i = 0; i < series->rounds; i++)
        rates[i] = 1e-9 * series->flops / series->seconds[i];
    return spread_of(rates, series->rounds);
}
