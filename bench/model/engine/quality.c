#include "bench/model/engine/quality.h"

#include <math.h>
#include <stdlib.h>

#include "bench/base/fail.h"
#include "kernels/memory.h"

const struct quality quality_unknown = {.cosine = NAN,
                                        .lowest_cosine = NAN,
                                        .magnitude = NAN,
                                        .top1_agreement = NAN,
                                        .kl_divergence = NAN,
                                        .kl_low = NAN,
                                        .kl_high = NAN,
                                        .cosine_low = NAN,
                                        .cosine_high = NAN,
                                        .perplexity = NAN,
                                        .reference_perplexity = NAN,
                                        .ranking = {NAN, NAN, 0}};

/* Neighbouring tokens are alike, so an interval comes from the means of a few stretches of them. */
enum { STRETCHES = 8 };

/* By what factor their mean may be off. */
static double spread_of_stretches(const double *losses, size_t count)
{
    const struct lb_ratio loss = lb_paired_ratio(losses, NULL, count);
    return loss.pairs ? loss.high / loss.value : 1;
}

struct likeness {
    double cosine, lowest_cosine, error, size, reference_size;
};

static struct likeness compare_row(const float *row, const float *reference, size_t width)
{
    struct likeness found = {.cosine = 1};
    double dot = 0, squares = 0, reference_squares = 0, differences = 0;
    for (size_t i = 0; i < width; i++) {
        const double got = row[i], wanted = reference[i];
        dot += got * wanted;
        squares += got * got;
        reference_squares += wanted * wanted;
        differences += (got - wanted) * (got - wanted);
        found.size += fabs(got);
        found.reference_size += fabs(wanted);
    }
    if (differences != 0) {
        found.cosine = dot == 0 ? 0 : dot / sqrt(squares * reference_squares);
        found.error = sqrt(differences / reference_squares);
    }
    return found;
}

/* Row by row, or the few tokens with massive activations would speak for all. */
static struct likeness compare_rows(const struct trace *trace, const struct trace *reference,
                                    size_t first, size_t end)
{
    struct likeness mean = {.lowest_cosine = 1};
    for (size_t row = first; row < end; row++) {
        const struct likeness one =
            compare_row(trace_row(trace, row), trace_row(reference, row), trace->width);
        mean.cosine += one.cosine;
        mean.lowest_cosine = fmin(mean.lowest_cosine, one.cosine);
        mean.error += one.error;
        mean.size += one.size;
        mean.reference_size += one.reference_size;
    }
    mean.cosine /= (double)(end - first);
    mean.error /= (double)(end - first);
    return mean;
}

static size_t likeliest(const float *logits, size_t count)
{
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        best = logits[i] > logits[best] ? i : best;
    return best;
}

struct prediction {
    double divergence;               /* KL(reference || ours), in nats */
    bool agrees;                     /* on the likeliest token */
    double our_log_total, log_total; /* what turns a logit into the logarithm of a probability */
};

static struct prediction compare_logits(const float *ours, const float *reference, size_t count)
{
    const size_t our_top = likeliest(ours, count), top = likeliest(reference, count);
    double our_total = 0, total = 0, weighted = 0;
    for (size_t i = 0; i < count; i++) {
        const double our_log = (double)ours[i] - ours[our_top];
        const double log_weight = (double)reference[i] - reference[top], weight = exp(log_weight);
        our_total += exp(our_log);
        total += weight;
        weighted += weight * (log_weight - our_log);
    }
    return (struct prediction){weighted / total + log(our_total / total), our_top == top,
                               ours[our_top] + log(our_total), reference[top] + log(total)};
}

static void rate_predictions(struct quality *quality, const struct trace *trace,
                             const struct trace *reference)
{
    double agreements = 0, divergences = 0, our_surprise = 0, surprise = 0, scored = 0;
    const size_t count = qb_min(STRETCHES, trace->tokens);
    double stretches[STRETCHES] = {0};
    for (size_t t = 0; t < trace->tokens; t++) {
        const float *ours = trace->logits + t * trace->vocabulary;
        const float *theirs = reference->logits + t * trace->vocabulary;
        const struct prediction prediction = compare_logits(ours, theirs, trace->vocabulary);
        divergences += prediction.divergence;
        stretches[t * count / trace->tokens] += prediction.divergence;
        agreements += prediction.agrees;
        if (!trace->next || trace->next[t] == TRACE_NO_TOKEN)
            continue;
        our_surprise += prediction.our_log_total - ours[trace->next[t]];
        surprise += prediction.log_total - theirs[trace->next[t]];
        scored++;
    }
    quality->top1_agreement = agreements / (double)trace->tokens;
    quality->kl_divergence = divergences / (double)trace->tokens;
    quality->kl_low = quality->kl_divergence / spread_of_stretches(stretches, count);
    quality->kl_high = quality->kl_divergence * spread_of_stretches(stretches, count);
    if (scored > 0) {
        quality->perplexity = exp(our_surprise / scored);
        quality->reference_perplexity = exp(surprise / scored);
    }
}

/* An embedder's score for a document is its cosine with the query. The result is to be freed. */
static float *scores_of(const struct trace *trace, const struct ranking_set *set)
{
    float *scores = allocate(set->text_count, sizeof *scores);
    for (size_t q = 0; q < set->query_count; q++)
        for (size_t i = set->starts[q]; i < set->starts[q + 1]; i++)
            scores[i] = trace->scores
                            ? trace->scores[i]
                            : (float)compare_row(trace->embeddings + i * trace->width,
                                                 trace->embeddings + set->starts[q] * trace->width,
                                                 trace->width)
                                  .cosine;
    return scores;
}

static struct ranking_agreement rate_ranking(const struct trace *trace,
                                             const struct trace *reference,
                                             const struct ranking_set *set)
{
    if (!set->query_count || (!trace->scores && !trace->embeddings))
        return quality_unknown.ranking;
    g_autofree float *ours = scores_of(trace, set), *theirs = scores_of(reference, set);
    return ranking_agreement_of(set, ours, theirs);
}

/* It is taken of what the cosine lacks, as a ratio, which keeps it below 1. */
static void bound_cosine(struct quality *quality, const struct trace *trace,
                         const struct trace *reference, size_t first, size_t end)
{
    const size_t count = qb_min(STRETCHES, end - first);
    double losses[STRETCHES];
    for (size_t i = 0; i < count; i++)
        losses[i] = 1 - compare_rows(trace, reference, first + (end - first) * i / count,
                                     first + (end - first) * (i + 1) / count)
                            .cosine;
    const double spread = spread_of_stretches(losses, count);
    quality->cosine_low = 1 - (1 - quality->cosine) * spread;
    quality->cosine_high = 1 - (1 - quality->cosine) / spread;
}

struct quality quality_of(const struct trace *trace, const struct trace *reference,
                          const struct ranking_set *ranking)
{
    const size_t *starts = trace->starts, layers = trace->layers;
    const size_t first = starts[layers] + trace->unrated_rows;
    const struct likeness final = compare_rows(trace, reference, first, starts[layers + 1]);
    struct quality quality = quality_unknown;
    quality.cosine = final.cosine;
    quality.lowest_cosine = final.lowest_cosine;
    quality.magnitude = final.size / final.reference_size;
    quality.ranking = rate_ranking(trace, reference, ranking);
    bound_cosine(&quality, trace, reference, first, starts[layers + 1]);
    double inherited = 0;
    for (size_t layer = 0; layer < layers; layer++) {
        const double error = compare_rows(trace, reference, starts[layer], starts[layer + 1]).error;
        if (error - inherited > quality.worst_layer_growth) {
            quality.worst_layer = layer;
            quality.worst_layer_growth = error - inherited;
        }
        inherited = error;
    }
    if (trace->logits && !trace->scores)
        rate_predictions(&quality, trace, reference);
    return quality;
}

void quality_describe(const struct quality *quality, struct result *result)
{
    result->quality_cosine = quality->cosine;
    result->quality_cosine_low = quality->cosine_low;
    result->quality_cosine_high = quality->cosine_high;
    result->quality_lowest_cosine = quality->lowest_cosine;
    result->quality_magnitude = quality->magnitude;
    result->top1_agreement = quality->top1_agreement;
    result->kl_divergence = quality->kl_divergence;
    result->kl_divergence_low = quality->kl_low;
    result->kl_divergence_high = quality->kl_high;
    result->perplexity = quality->perplexity;
    result->reference_perplexity = quality->reference_perplexity;
    result->kendall_tau = quality->ranking.kendall_tau;
    result->top5_agreement = quality->ranking.top5_agreement;
    if (quality->ranking.tied_queries)
        result->tied_queries = (double)quality->ranking.tied_queries;
    if (quality->worst_layer_growth > 0) {
        result->worst_layer = (double)quality->worst_layer;
        result->worst_layer_growth = quality->worst_layer_growth;
    }
}
