/* Which format to use. The live run, the report and the plots all ask here. */
#ifndef QB_BENCH_RESULTS_JUDGE_H
#define QB_BENCH_RESULTS_JUDGE_H

#include "bench/results/race.h"

enum { MAX_CONFIGS = 256 }; /* that a run may have, counting each backend's */

/* A configuration on one backend. */
struct entry {
    const char *name; /* "int8", or "ggml/int8" if there are several backends */
    /* For each phase: a rejected case, else the winner, the fastest or a skipped one; or NULL. */
    const struct result *cases[];
};

/* What one backend's cases come to. */
struct choice {
    const char *backend;
    bool in_runtime;
    GPtrArray *entries;
    struct race *races; /* one for each phase */
    /* The one to use in all phases, by the geometric mean of its speeds; NULL if none qualifies. */
    const struct entry *best;
    GPtrArray *tied; /* the other entries that are about as fast by that mean */
    bool is_unsure;  /* one more is far behind on average, but not surely behind */
};

struct judgement {
    const GPtrArray *all;
    GPtrArray *phases;  /* the first case of each token count */
    GPtrArray *choices; /* those of runtimes first */
};

/* `all` is a run's results, of any kinds, and must outlast the judgement. */
struct judgement *judge(const GPtrArray *all);
void judgement_free(struct judgement *judgement);

static inline const struct result *phase_of(const struct judgement *judgement, size_t phase)
{
    return judgement->phases->pdata[phase];
}

/* Its first. */
const struct result *entry_case(const struct entry *entry);
const struct entry *entry_of(const struct choice *choice, const struct result *result);
const char *name_of_entry(const struct judgement *judgement, const struct result *result);
/* Among the winners of all backends. */
struct race race_of_backends(const struct judgement *judgement, size_t phase);

#endif
