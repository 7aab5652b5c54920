/* What a server is asked to do, and what its clients then see. */
#ifndef QB_BENCH_MODEL_TUNE_WORKLOAD_H
#define QB_BENCH_MODEL_TUNE_WORKLOAD_H

#include "bench/model/network.h"
#include "bench/results/result.h"

struct workload {
    size_t prompt, answer; /* tokens; an embedder or a reranker gives no answer */
    size_t slots;
    size_t room; /* in each slot, in tokens */
    bool is_assumed;
};

/* From the flags. Exits on one that the model cannot take. */
struct workload workload_read(const struct network *network);

/* How long a server takes, in seconds. */
struct pace {
    double prompt_token; /* on average over a prompt */
    double step;         /* that gives every slot a token, on average over an answer */
    size_t batch;        /* the most tokens of prompts that are read before any result leaves */
    double handling;     /* of each token or result that leaves: sampling, HTTP and the queue */
};

/* With a request in every slot, all of which arrive together. `seconds` are those of one. */
struct round workload_round(const struct workload *workload, struct pace pace);
/* Of them all. */
double workload_seconds(const struct workload *workload, struct pace pace);

#endif
