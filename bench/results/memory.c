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

bool is_worse_load(const struct result *load, const struct result *other)
{
    return !other || load->outcome > other->outcome ||
           (load->outcome == other->outcome && load->peak_ratio > other->peak_ratio);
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
