#include "bench/results/memory.h"

#include <math.h>

#include "bench/results/groups.h"

const struct gauge_names gauge_names[GAUGES] = {
    [PEAK_HEAP] = {"peak heap", "peak_ratio"},
    [PEAK_RSS] = {"peak RSS", "peak_rss_ratio"},
    [HEAP_ALLOCATED] = {"heap allocated", "allocated_ratio"}};

double gauge_ratio(const struct result *load, enum gauge gauge)
{
    return !load || !result_is_measured(load) ? NAN
           : gauge == PEAK_HEAP               ? load->peak_ratio
           : gauge == PEAK_RSS                ? load->peak_rss_ratio
                                              : load->allocated_ratio;
}

double gauge_bytes(const struct result *load, enum gauge gauge)
{
    return load ? round(gauge_ratio(load, gauge) * load->floor_bytes) : NAN;
}

double gauge_limit(const struct result *load, enum gauge gauge)
{
    return !load                ? NAN
           : gauge == PEAK_HEAP ? fmin(load->peak_limit_bytes, load->growth_limit_bytes)
           : gauge == PEAK_RSS  ? load->rss_limit_bytes
                                : NAN;
}

bool is_worse_load(const struct result *load, const struct result *other)
{
    if (!other || load->outcome != other->outcome)
        return !other || load->outcome > other->outcome;
    if ((load->budget == BUDGET_BROKEN) != (other->budget == BUDGET_BROKEN))
        return load->budget == BUDGET_BROKEN;
    return load->peak_ratio > other->peak_ratio;
}

GPtrArray *worst_loads(const struct run *run)
{
    g_autoptr(GPtrArray) loads = g_ptr_array_new();
    FOR_EACH_IN(struct result *, result, run->results)
        if (result_is_load(result))
            g_ptr_array_add(loads, result);
    g_autoptr(GPtrArray) policies = groups_of(loads, BY_POLICY);
    GPtrArray *worst = g_ptr_array_new();
    FOR_EACH_IN(const GPtrArray *, policy, policies) {
        struct result *highest = NULL;
        FOR_EACH_IN(struct result *, load, policy)
            highest = is_worse_load(load, highest) ? load : highest;
        g_ptr_array_add(worst, highest);
    }
    return worst;
}

const char *load_in_full(const struct result *load)
{
    return interned("%s%s%s%s", value_along(BY_POLICY, load),
                    load->compute_threads > 0 ? interned(" on %s", value_along(BY_THREADS, load))
                                              : "",
                    g_str_equal(load->page_cache, "cold") ? " from a cold cache" : "",
                    g_str_equal(load->target, "device") ? " for a device" : "");
}
