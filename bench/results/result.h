/* One case of a benchmark, as it is measured, stored and read back. keys.h lists its members. */
#ifndef QB_BENCH_RESULTS_RESULT_H
#define QB_BENCH_RESULTS_RESULT_H

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#include "bench/base/each.h"
#include "bench/base/interned.h"
#include "bench/results/keys.h"

/* A name's first part says which; "load/profile/" makes a load a profile. */
enum result_kind {
    RESULT_OTHER,
    RESULT_GEMM,
    RESULT_ATTENTION,
    RESULT_LOAD,
    RESULT_PROFILE,
    RESULT_MODEL,
    RESULT_TUNE,
    RESULT_DEPTH, /* a finalist of `tune`, at one position */
};

/* In the order in which one outweighs another when cases are summed up. */
enum outcome { OUTCOME_ABSENT, OUTCOME_SKIPPED, OUTCOME_UNTIMED, OUTCOME_PASSED, OUTCOME_REJECTED };

/* The enums of WORD keys. Their words are in result.c. */
enum phase { PHASE_GENERATION = 1, PHASE_PROMPT, PHASE_EMBEDDING, PHASE_RERANK, PHASE_BATCH };
enum clarity { CLARITY_FASTEST = 1, CLARITY_TIE, CLARITY_UNDECIDED };
enum budget_state { BUDGET_MET = 1, BUDGET_NOT_MEASURED, BUDGET_BROKEN };
enum ending { ENDED_BY_EXIT = 1, ENDED_BY_UNTIL, ENDED_BY_TIMEOUT, ENDED_BY_SIGNAL };
enum unrated {
    UNRATED_SYNTHETIC = 1, /* the weights are random */
    UNRATED_PARTIAL,       /* on only some layers, or too few tokens */
    UNRATED_REPLAYED,      /* it is lossy, and there was no forward pass */
};

struct truth {
    bool yes, no;
};

static inline struct truth truth_of(bool value)
{
    return (struct truth){value, !value};
}

#define TEXT(key, meaning) const char *key;
#define NUMBER(key, meaning) double key;
#define COUNT NUMBER
#define SECONDS NUMBER
#define RATE NUMBER
#define SHOWN NUMBER
#define FLAG(key, meaning) struct truth key;
#define WORD(key, type, words, meaning) type key;
#define TIMELINE(key, meaning) GArray *key;
#define SITES TIMELINE
#define JSON(key, meaning) json_t *key;

struct sample {
    double seconds, bytes;
};

struct site {
    SITE_KEYS
};

/* One repetition of a case. */
struct round {
    double seconds; /* of one call */
    ROUND_KEYS
};

/* It owns its lists and its JSON, but no text: interned() gives one that lasts. */
struct result { /* NOLINT(clang-analyzer-optin.performance.Padding): in the order of the manual */
    const char *name;
    enum result_kind kind;
    const char *variant; /* the end of its name from "/isa:" or "/layout:" on, or "" */
    enum outcome outcome;
    const char *reason; /* why it has no time, or "" */
    bool is_running;    /* it may yet have more rounds */
    size_t round_count; /* 0 unless it passed */
    struct round *rounds;
    struct round median; /* of each figure over the rounds */
    RESULT_KEYS
};

/* Of a run. */
struct context {
    CONTEXT_KEYS
};

#undef TEXT
#undef NUMBER
#undef COUNT
#undef SECONDS
#undef RATE
#undef SHOWN
#undef FLAG
#undef WORD
#undef TIMELINE
#undef SITES
#undef JSON

/* A member's key, for lb_set_context(). A wrong name does not compile. */
#define CONTEXT_KEY(member) ((void)offsetof(struct context, member), #member)

/* With nothing known but its name. */
struct result *result_new(const char *name);
void result_free(struct result *result);
/* With nothing known. */
struct round round_unknown(void);

void result_add_round(struct result *result, struct round round);
/* Sets `median`, once the rounds are there. */
void result_sum_up(struct result *result);
/* With the command that repeats a rejection. */
const char *result_reason_in_full(const struct result *result);

/* Whether it has figures. A profile has some, but no time. */
static inline bool result_is_measured(const struct result *result)
{
    return result->outcome == OUTCOME_PASSED || result->outcome == OUTCOME_UNTIMED;
}

/* It may be NULL. */
static inline bool result_has_passed(const struct result *result)
{
    return result && result->outcome == OUTCOME_PASSED;
}

/* Of a runtime: what its server takes, or in an older file what the pass alone did. */
static inline double result_ram(const struct result *result)
{
    return result->server_rss_bytes > 0 ? result->server_rss_bytes : result->peak_rss_bytes;
}

static inline bool result_is_load(const struct result *result)
{
    return result->kind == RESULT_LOAD || result->kind == RESULT_PROFILE;
}

#endif
