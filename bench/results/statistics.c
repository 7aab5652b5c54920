#include "bench/results/statistics.h"

#include <math.h>

struct spread spread_of(double *values, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!isnan(values[i]))
            values[kept++] = values[i];
    if (!kept)
        return (struct spread){NAN, NAN, NAN};
    const double median = lb_median(values, kept);
    return (struct spread){median, values[0], values[kept - 1]};
}

static double *first_seconds(const struct result *result, size_t rounds)
{
    double *seconds = g_new(double, rounds + 1);
    for (size_t i = 0; i < rounds; i++)
        seconds[i] = result->rounds[i].seconds;
    return seconds;
}

struct spread seconds_of(const struct result *result)
{
    g_autofree double *seconds = first_seconds(result, result->round_count);
    return spread_of(seconds, result->round_count);
}

struct spread token_rate_beside(const struct result *result, const struct result *other)
{
    const size_t rounds =
        other->round_count ? MIN(result->round_count, other->round_count) : result->round_count;
    g_autofree double *rates = first_seconds(result, rounds);
    for (size_t i = 0; i < rounds; i++)
        rates[i] = result->tokens / rates[i];
    return spread_of(rates, rounds);
}

struct spread token_rate(const struct result *result)
{
    return token_rate_beside(result, result);
}

struct lb_ratio speedup(const struct result *result, const struct result *baseline)
{
    const size_t rounds = MIN(result->round_count, baseline->round_count);
    g_autofree double *own = first_seconds(result, rounds);
    g_autofree double *other = first_seconds(baseline, rounds);
    return lb_paired_ratio(other, own, rounds);
}

/* The errors are independent, so the squares of the intervals' half-widths add up. */
struct lb_ratio mean_of_ratios(const struct lb_ratio *ratios, size_t count)
{
    double sum = 0, squares = 0;
    size_t pairs = count ? SIZE_MAX : 0;
    for (size_t i = 0; i < count; i++) {
        sum += log(ratios[i].value);
        squares += pow(log(ratios[i].high / ratios[i].value), 2);
        pairs = MIN(pairs, ratios[i].pairs);
    }
    const double mean = sum / (double)count, margin = sqrt(squares) / (double)count;
    return (struct lb_ratio){exp(mean), exp(mean - margin), exp(mean + margin), pairs};
}
