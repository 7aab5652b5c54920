/* Whether NEW is worse than OLD. */
#ifndef QB_BENCH_RESULTS_REGRESSION_H
#define QB_BENCH_RESULTS_REGRESSION_H

#include "bench/results/run.h"

enum severity {
    WORTH_A_LOOK,
    UNDECIDED,    /* a time that the machine's noise kept from being judged; it fails nothing */
    NOT_COMPARED, /* so it has not passed */
    REGRESSION,
};

struct finding {
    enum severity severity;
    const char *name, *change;
};

struct comparison {
    double max_slowdown; /* a fraction; NaN if stored times only advise */
    double max_heap_growth;

    const char *prefix; /* of the names of the findings to come */
    GPtrArray *findings, *warnings;
    size_t timed; /* cases with a time on both sides */
    double log_ratio_sum;
};

struct comparison comparison_new(double max_slowdown, double max_heap_growth);
void comparison_free(struct comparison *comparison);
void comparison_find(struct comparison *comparison, enum severity severity, const char *name,
                     const char *change);
/* Counts a case's time, as NEW's over OLD's, towards the geometric mean. */
void comparison_count_time(struct comparison *comparison, double ratio);
size_t comparison_count(const struct comparison *comparison, enum severity severity);

/* What does not drift: the machines, the verdicts, the cases that exist and the memory. Returns
 * false, with a finding, if the two are of different models. */
bool compare_facts(struct comparison *comparison, const struct run *old, const struct run *new);
/* That and the stored times, for each model of two folders. */
void compare_stored(struct comparison *comparison, const GPtrArray *old, const GPtrArray *new);

#endif
