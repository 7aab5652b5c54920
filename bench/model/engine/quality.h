/* What a format costs: its trace against the reference's. Whether the kernels are right is the
 * gate's question, not this one. */
#ifndef QB_BENCH_MODEL_ENGINE_QUALITY_H
#define QB_BENCH_MODEL_ENGINE_QUALITY_H

#include "bench/model/engine/trace.h"
#include "bench/model/text/texts.h"
#include "bench/results/result.h"

/* Means over the tokens. What the traces cannot tell is NaN. */
struct quality {
    double cosine, lowest_cosine, magnitude;
    size_t worst_layer;        /* which adds most to the relative error of the hidden state */
    double worst_layer_growth; /* by how much */
    double top1_agreement, kl_divergence;
    double cosine_low, cosine_high, kl_low, kl_high; /* 95% intervals; NaN with too few tokens */
    double perplexity, reference_perplexity;
    struct ranking_agreement ranking;
};

extern const struct quality quality_unknown;

/* The first sequences are the texts of `ranking`, which may be empty. */
struct quality quality_of(const struct trace *trace, const struct trace *reference,
                          const struct ranking_set *ranking);
void quality_describe(const struct quality *quality, struct result *result);

#endif
