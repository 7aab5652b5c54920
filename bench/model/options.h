/* What the flags of quantbench-model ask for. */
#ifndef QB_BENCH_MODEL_OPTIONS_H
#define QB_BENCH_MODEL_OPTIONS_H

#include "bench/host/session.h"

struct model_options {
    struct cli_list models, backends;
    struct cli_values configs, tokens; /* none: the default */
    bool all_configs, has_threads, requires_ranking;
    const char *reference, *text, *ranking, *keep, *token_file, *save_tokens, *save_logits;
    const char *imatrix, *save_imatrix;
    size_t layers, resident, quality_tokens; /* 0: the default */
    size_t context;
    size_t window;               /* that a decoder is rated in; 0 for llama-perplexity's */
    uint64_t max_memory, fit_in; /* for this run, and for the whole model */
    double min_cosine, max_kl, min_ranking;
    double timeout;
};

void model_read_options(struct session *session, struct model_options *options);

#endif
