/* Whole-model cases that did the same work in the same rounds: which qualify, and which wins.
 * Every function here is pure, and `all` is a run's results, of any kinds. */
#ifndef QB_BENCH_RESULTS_RACE_H
#define QB_BENCH_RESULTS_RACE_H

#include "bench/results/statistics.h"

#define DEFAULT_PRECISION 0.03

/* Why a case cannot be recommended. */
enum defect {
    DEFECT_NONE,
    DEFECT_UNTIMED,
    DEFECT_WRONG, /* its configuration was rejected, on any threads and in any phase */
    DEFECT_INACCURATE,
    DEFECT_TOO_LARGE,
    DEFECT_UNRATED,
};

enum defect defect_of(const GPtrArray *all, const struct result *result);
/* Whether the limit on the cosine lies within the cosine's interval. */
bool is_borderline(const struct result *result);

struct race {
    /* The cases that qualify; or, if none does, those that lack only a verdict on accuracy. */
    GPtrArray *field;
    bool is_rated;
    /* These are NULL if the field is empty. */
    const struct result *leader;    /* the fastest */
    const struct result *winner;    /* the best of those that tie with the leader */
    const struct result *runner_up; /* the fastest of another configuration than the winner's */
    enum clarity clarity;
};

/* Of one backend's cases with that many tokens. */
struct race race_of(const GPtrArray *all, const char *backend, double tokens);
/* Of these cases, which it takes over. */
struct race race_among(GPtrArray *field, bool is_rated);
void race_free(struct race *race);
bool race_ties(const struct race *race, const struct result *result);
/* How many of its field were. */
unsigned race_disturbed(const struct race *race);

/* The rule behind every choice: whether a lead is too small or too unsure to decide, and then which
 * of two cases is to be preferred. */
bool is_tie(struct lb_ratio lead, const struct result *leader);
bool is_preferable(const struct result *result, const struct result *to);

/* For a run that is under way: whether another round of this case would help the answer, and
 * whether no round could make it the answer. */
bool race_needs_more(const GPtrArray *all, const struct result *result);
bool race_is_lost(const GPtrArray *all, const struct result *result);

#endif
