/* The life of a row, whether a runtime or the native pass times it. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/model/model_run.h"
#include "bench/results/statistics.h"

bool model_is_generation(const struct model_row *row)
{
    return row->tokens == 1 && row->run->reference->kind == KIND_DECODER;
}

size_t model_position(const struct model_row *row)
{
    return model_is_generation(row) ? row->run->options.context : 0;
}

static const char *phase_of(const struct model_row *row)
{
    switch (row->run->reference->kind) {
    case KIND_DECODER:
        return model_is_generation(row) ? "generation" : "prompt";
    case KIND_ENCODER:
        return "embedding";
    case KIND_RERANKER:
        return "rerank";
    default:
        return "batch";
    }
}

void model_check_fit(struct model_row *row, uint64_t bytes)
{
    row->too_large = bytes > row->run->options.fit_in;
    lb_key_bool(row->row->self, "fits", !row->too_large);
    if (row->too_large)
        lb_key_integer(row->row->self, "fit_in_bytes", (int64_t)row->run->options.fit_in);
}

static void record_quality(const struct model_row *row)
{
    const struct quality *quality = &row->entrant->quality;
    lb_key_double(row->row->self, "quality_cosine", quality->cosine);
    lb_key_double(row->row->self, "quality_cosine_low", quality->cosine_low);
    lb_key_double(row->row->self, "quality_cosine_high", quality->cosine_high);
    lb_key_double(row->row->self, "quality_lowest_cosine", quality->lowest_cosine);
    lb_key_double(row->row->self, "quality_magnitude", quality->magnitude);
    lb_key_double(row->row->self, "top1_agreement", quality->top1_agreement);
    lb_key_double(row->row->self, "kl_divergence", quality->kl_divergence);
    lb_key_double(row->row->self, "perplexity", quality->perplexity);
    lb_key_double(row->row->self, "reference_perplexity", quality->reference_perplexity);
    lb_key_double(row->row->self, "kendall_tau", quality->ranking.kendall_tau);
    lb_key_double(row->row->self, "top5_agreement", quality->ranking.top5_agreement);
    if (quality->worst_layer_growth > 0) {
        lb_key_integer(row->row->self, "worst_layer", (int64_t)quality->worst_layer);
        lb_key_double(row->row->self, "worst_layer_growth", quality->worst_layer_growth);
    }
}

static bool measure(void *subject, struct turn *turn)
{
    struct model_row *row = subject;
    const struct gate_verdict *entrants = &row->entrant->verdict;
    if (!row->run->prepared)
        model_prepare(row->run);
    lb_counter(turn->state, "tokens_per_second", (double)row->tokens, LB_PER_ITERATION_RATE);
    const bool passed = !gate_has_failed(entrants) &&
                        (entrant_is_in_runtime(row->entrant) ? model_time_in_runtime(row, turn)
                                                             : model_time_natively(row, turn));
    return gate_has_failed(entrants) ? gate_include(&turn->verdict, entrants) : passed;
}

/* The last row of a token count to finish has the answer written into the results. */
static void finish(void *subject, struct gate_verdict *last)
{
    (void)last;
    struct model_row *row = subject;
    struct model_run *run = row->run;
    row->finished = true;
    if (row_is_timed(row->row)) {
        lb_key_double(
            row->row->self, "error_over_bound",
            fmax(row->row->verdict.error_over_bound, row->entrant->verdict.error_over_bound));
        record_quality(row);
        (entrant_is_in_runtime(row->entrant) ? model_record_runtime : model_record_native)(row);
    }
    for (const struct model_row *other = run->rows; other < run->rows + run->row_count; other++)
        if (other->row && other->tokens == row->tokens && !other->finished)
            return;
    if (!lb_interrupted())
        model_record_answer(run, row->tokens);
}

static void describe_case(struct model_row *row)
{
    const struct model_options *options = &row->run->options;
    const struct network *network = row->entrant->instance.network;
    struct lb_case *self = row->row->self;
    lb_key_string(self, "config", row->entrant->config);
    lb_key_string(self, "file", network->name);
    lb_key_string(self, "phase", phase_of(row));
    lb_key_integer(self, "tokens", (int64_t)row->tokens);
    lb_key_integer(self, "context_tokens", (int64_t)model_position(row));
    lb_key_integer(self, "layers", (int64_t)network->layer_count);
    lb_key_double(self, "min_cosine", options->min_cosine);
    lb_key_double(self, "max_kl", options->max_kl);
    if (row->run->ranking.query_count)
        lb_key_double(self, "min_ranking", options->min_ranking);
    lb_key_bool(self, "recommended", false);
    lb_key_bool(self, "recommended_for_backend", false);
    lb_key_bool(self, "in_runtime", entrant_is_in_runtime(row->entrant));
    if (!entrant_is_in_runtime(row->entrant))
        model_describe_native(row);
}

static void add_row(struct model_row *row)
{
    static const struct row_kind kind = {.measure = measure,
                                         .finish = finish,
                                         .needs_more = model_needs_more,
                                         .has_lost = model_has_lost};
    const struct plugin *backend = entrant_backend(row->entrant);
    char name[320], group[32];
    snprintf(name, sizeof name, "model/%s/%s/tokens:%zu/threads:%zu", backend->identity.name,
             row->entrant->config, row->tokens, row->threads);
    snprintf(group, sizeof group, "%zu", row->tokens);
    row->row = rows_add(&row->run->session.rows, name, group,
                        (struct row){&kind, row, backend, .threads = row->threads});
    if (!row->row)
        return;
    row->entrant->selected = true;
    describe_case(row);
}

/* A runtime runs whole files, so that one thread is most of its time and seldom its answer. The
 * default sweep keeps that row only for int8 against f16, and for the user's own files, on the
 * runtime's own kernels. */
static bool is_worth_its_time(const struct model_row *row)
{
    const struct session *session = &row->run->session;
    const struct config *config = row->entrant->instance.config;
    const bool is_compared = row->entrant->is_the_file || config == &configs[CONFIG_F16] ||
                             config == &configs[CONFIG_INT8];
    return row->threads > 1 || flag_given("--threads") || session->threads.count == 1 ||
           !entrant_is_in_runtime(row->entrant) ||
           (is_compared && !*entrant_backend(row->entrant)->inner);
}

void model_add_rows(struct model_run *run)
{
    const struct cli_values *tokens = &run->options.tokens, *threads = &run->session.threads;
    run->row_count = tokens->count * run->entrant_count * threads->count;
    struct model_row *row = run->rows = allocate(run->row_count, sizeof *run->rows);
    for (size_t i = 0; i < tokens->count; i++)
        for (size_t j = 0; j < run->entrant_count; j++)
            for (size_t k = 0; k < threads->count; k++, row++) {
                *row = (struct model_row){run, &run->entrants[j], .tokens = tokens->values[i],
                                          .threads = threads->values[k]};
                if (is_worth_its_time(row))
                    add_row(row);
            }
}

double model_rate(const struct model_row *row)
{
    if (!row_is_timed(row->row))
        return NAN;
    const size_t rounds = lb_case_repetitions(row->row->self);
    double *rates = allocate(rounds, sizeof *rates);
    for (size_t i = 0; i < rounds; i++)
        rates[i] = (double)row->tokens / lb_case_seconds(row->row->self, i);
    const double median = spread_of(rates, rounds).median;
    free(rates);
    return median;
}
