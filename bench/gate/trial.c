#include "bench/gate/trial.h"

#include <stdlib.h>
#include <string.h>

#include "bench/gate/findings.h"
#include "bench/gate/inputs.h"
#include "bench/gate/oracle.h"
#include "kernels/memory.h"

/* Rows repeat after this many, which spares the quantizer and the oracle on a tall matrix. A prime,
 * so that no tile's rows look like another's. */
enum { PERIOD = 2053 };

bool trial_begin(struct trial *trial, size_t m, size_t n, size_t k)
{
    trial_end(trial);
    *trial = (struct trial){trial->candidate, trial->verdict, trial->type, trial->seed, m, n, k,
                            .threads = 1};
    const size_t row_bytes = qb_type_bytes(trial->type, k);
    trial->blocks = malloc(n * row_bytes);
    trial->x = malloc(m * k * sizeof(float));
    if (!trial->blocks || !trial->x)
        return gate_skip(trial->verdict, "no memory for %zux%zu weights", n, k);
    qb_synthesize(trial->type, trial->seed, 0.02F, qb_min(n, PERIOD) * k, trial->blocks);
    for (size_t row = PERIOD; row < n; row++)
        memcpy(trial->blocks + row * row_bytes, trial->blocks + (row - PERIOD) * row_bytes,
               row_bytes);
    for (size_t token = 0; token < m; token++)
        gate_base_row(GATE_EXACT, trial->seed + token, 0, k, trial->x + token * k);
    return true;
}

void trial_end(struct trial *trial)
{
    free(trial->blocks);
    free(trial->x);
    trial->blocks = NULL;
    trial->x = NULL;
}

/* `answers` has room for both tables of one period, and then for both of one whole token. */
static bool compare(const struct trial *trial, const struct candidate_plan *plan, double *answers)
{
    const size_t m = trial->m, n = trial->n, period = qb_min(n, PERIOD);
    struct qb_tensor matrix;
    if (!qb_matrix_init(&matrix, trial->type, QB_LAYOUT_ROWS, period, trial->k,
                        &trial->verdict->reason))
        return gate_skip(trial->verdict, "%s", trial->verdict->reason.message);
    matrix.data = trial->blocks;
    const struct oracle_question question = {
        .x = trial->x,
        .rows = m,
        .x_rounds = trial->x_rounds || rounding_is_coarse(&plan->declared.x),
        .expected = answers,
        .bound = answers + m * period,
        .headroom = 1,
    };
    if (!oracle_answer(&matrix, &plan->declared, &question, 1, 1))
        return gate_skip(trial->verdict, "no memory for the oracle");

    struct findings findings = {0};
    double *value = answers + 2 * m * period, *bound = value + n;
    for (size_t token = 0; token < m; token++) {
        for (size_t j = 0; j < n; j++) {
            value[j] = question.expected[token * period + j % period];
            bound[j] = question.bound[token * period + j % period];
        }
        findings_add_row(&findings, token, (const float *)trial->candidate->y.data + token * n, n,
                         &(struct expected_row){value, bound, NULL, 1});
    }
    if (findings.wrong == 0)
        return true;
    findings_describe(&findings, m, n, &trial->verdict->reason);
    return gate_reject(trial->verdict, "%s", trial->verdict->reason.message);
}

bool trial_prepare(const struct trial *trial, struct candidate_weights *weights,
                   struct candidate_plan *plan)
{
    struct gate_verdict *verdict = trial->verdict;
    struct qb_tensor matrix;
    if (!qb_matrix_init(&matrix, trial->type, QB_LAYOUT_ROWS, trial->n, trial->k, &verdict->reason))
        return gate_skip(verdict, "%s", verdict->reason.message);
    matrix.data = trial->blocks;
    trial->candidate->most_tokens = trial->m;
    return candidate_prepare(trial->candidate, &matrix, 1, trial->skew, weights, verdict) &&
           candidate_describe(weights, trial->m, plan, verdict);
}

bool trial_describe(const struct trial *trial, struct arithmetic *declared)
{
    struct candidate_weights weights = {0};
    struct candidate_plan plan = {0};
    const bool described = trial_prepare(trial, &weights, &plan);
    candidate_release(&weights);
    *declared = plan.declared;
    return described;
}

bool trial_run(const struct trial *trial)
{
    struct gate_verdict *verdict = trial->verdict;
    struct candidate_weights weights = {0};
    struct candidate_plan plan;
    double *answers = calloc(2 * (trial->m * qb_min(trial->n, PERIOD) + trial->n), sizeof(double));
    bool passed = (answers || gate_skip(verdict, "no memory for the oracle")) &&
                  trial_prepare(trial, &weights, &plan) &&
                  candidate_reserve(&weights, trial->m, verdict);
    if (passed) {
        memcpy(trial->candidate->x.data, trial->x, trial->candidate->x.bytes);
        passed = candidate_multiply(&weights, trial->m, trial->threads,
                                    &(struct candidate_clock){0}, verdict) &&
                 compare(trial, &plan, answers);
    }
    candidate_release(&weights);
    free(answers);
    if (verdict->outcome == GATE_REJECTED)
        qb_error_set(&verdict->reason, "M = %zu, N = %zu, K = %zu, %zu thread(s): %s", trial->m,
                     trial->n, trial->k, trial->threads, verdict->reason.message);
    return passed;
}
