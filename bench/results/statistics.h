/* What a case's rounds say, alone and against another's. */
#ifndef QB_BENCH_RESULTS_STATISTICS_H
#define QB_BENCH_RESULTS_STATISTICS_H

#include "bench/libbench/libbench.h"
#include "bench/results/result.h"

enum { MAX_ROUNDS = 1000 }; /* the reader passes over a case's later repetitions */

struct spread {
    double median, low, high;
};

/* Of the values that are not NaN, which it reorders; all NaN if there are none. */
struct spread spread_of(double *values, size_t count);
/* Of one call. */
struct spread seconds_of(const struct result *result);
/* Tokens a second. Beside another case, it is over the rounds that both had, as the machine's pace
 * may change during added ones. */
struct spread token_rate(const struct result *result);
struct spread token_rate_beside(const struct result *result, const struct result *other);

/* How many times as fast as `baseline` a case was, over the rounds that both had. */
struct lb_ratio speedup(const struct result *result, const struct result *baseline);
/* The geometric mean of ratios from separate rounds, such as those of two phases. */
struct lb_ratio mean_of_ratios(const struct lb_ratio *ratios, size_t count);

/* Whether its interval is within a precision, such as 0.03. */
static inline bool ratio_is_tight(struct lb_ratio ratio, double precision)
{
    return ratio.high <= ratio.value * (1 + precision);
}

#endif
