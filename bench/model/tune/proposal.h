/* One way to serve the workload, and what is measured of it. */
#ifndef QB_BENCH_MODEL_TUNE_PROPOSAL_H
#define QB_BENCH_MODEL_TUNE_PROPOSAL_H

#include "bench/model/tune/probe.h"
#include "bench/model/tune/shelf.h"

/* What is the same for all proposals. */
struct venue {
    const struct conditions *conditions;
    struct workload workload;
    struct shelf shelf;
    const struct plugin *accelerated; /* llama.cpp with our kernels in it */
    const char *server;               /* llama-server's path, or NULL */
    double precision;
    double handling_seconds; /* as in a pace, from the real server; NaN until that is known */
    struct trace reference;
};

struct choices {
    struct ware *ware;
    bool is_accelerated, plain_attention;
    uint32_t cache_type; /* as in a runtime_setup */
    size_t ubatch, threads, batch_threads;
};

struct proposal {
    struct choices choices;
    struct result *facts; /* without rounds */
    struct gate_verdict verdict;
    GArray *laps;

    struct launch launch; /* whose worker is its own, or that of one with other threads */
    struct worker worker;
    struct probes probes;
    struct quality quality;
    double estimated_bytes; /* of its server, from its worker; NaN until that has run */
};

const char *choices_name(const struct choices *choices);
/* The server's flags for them. */
const char *proposal_flags(const struct proposal *proposal);

struct probes proposal_probes(const struct choices *choices, const struct workload *workload);

struct proposal *proposal_new(struct venue *venue, struct choices choices);
void proposal_free(struct proposal *proposal);

struct pace proposal_last_pace(const struct proposal *proposal);

/* These fail the proposal's verdict if they fail. */

/* Makes its file, starts its worker, checks its probes, and estimates its RAM. */
bool proposal_prepare(struct proposal *proposal, struct venue *venue);
/* Takes over what cannot differ from a prepared one's: its quality, and its worker too. */
void proposal_inherit(struct proposal *proposal, const struct proposal *other);
bool proposal_rate(struct proposal *proposal, struct venue *venue);
bool proposal_lap(struct proposal *proposal, struct venue *venue, struct lap *lap);

bool is_reference_file(const struct ware *ware, const struct venue *venue);

#endif
