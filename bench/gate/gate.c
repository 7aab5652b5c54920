#include "bench/gate/gate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/gate/diagnose/diagnosis.h"
#include "kernels/memory.h"
#include "profiles/process.h"

enum { SAMPLES = 256, MIXED_FROM_TOKENS = 256 };

static bool judge(const struct call *call, struct findings *findings, struct gate_verdict *verdict)
{
    const size_t m = call->subject->m, n = call->subject->key->n;
    const float *y = call->subject->weights->candidate->y.data;
    if (!call_kept_input(call, verdict))
        return false;
    struct findings others = {0}; /* of a mixed call, so that cosine is of realistic input alone */
    for (size_t token = 0; token < m; token++) {
        const struct expected_row expected = call_expected(call, token);
        const bool apart =
            call->pass == GATE_INPUT_COUNT && call_pass(call, token) != GATE_REALISTIC;
        findings_add_row(apart ? &others : findings, token, y + token * n, n, &expected);
    }
    const struct findings *worse = others.worst.error > findings->worst.error ? &others : findings;
    verdict->error_over_bound = fmax(verdict->error_over_bound, worse->worst.error);
    if (worse->wrong == 0)
        return true;
    verdict->outcome = GATE_REJECTED;
    findings_describe(worse, m, n, &verdict->reason);
    return false;
}

static bool samples_are_right(const struct call *call, struct qb_random *random)
{
    const size_t m = call->subject->m, n = call->subject->key->n, rows = qb_min(m, SAMPLES / 16);
    const float *y = call->subject->weights->candidate->y.data;
    for (size_t r = 0; r < rows; r++) {
        const size_t token = qb_random_below(random, m);
        const struct expected_row expected = call_expected(call, token);
        for (size_t i = 0; i < SAMPLES / rows; i++) {
            const size_t column = qb_random_below(random, n);
            if (!(findings_error(y[token * n + column], &expected, column) <= 1))
                return false;
        }
    }
    return true;
}

/* As many calls as it takes to use every base row. */
static bool run_pass(const struct gate_case *subject, enum gate_input pass,
                     struct gate_verdict *verdict)
{
    struct qb_random random = qb_random_stream(~subject->key->seed, pass);
    struct findings findings = {0};
    struct candidate_clock unused = {0};
    bool passed = true;
    for (size_t row = 0; passed && row < GATE_ROWS; row += subject->m) {
        const struct call call = {subject, pass, qb_random_next(&random), row};
        passed = candidate_reserve(subject->weights, subject->m, verdict) &&
                 call_make(&call, &unused, verdict) && judge(&call, &findings, verdict);
        if (findings.wrong && pass != GATE_INPUT_COUNT)
            diagnose(&call, findings.worst.row, findings.worst.column, verdict);
    }
    if (findings.seen && (pass == GATE_REALISTIC || pass == GATE_INPUT_COUNT || !passed)) {
        verdict->cosine = findings_cosine(&findings);
        verdict->magnitude = findings_magnitude(&findings);
    }
    return passed;
}

/* `weights` says which they are, for the reason of a rejection. */
static bool check_pass(const struct gate_case *subject, enum gate_input pass, const char *weights,
                       struct gate_verdict *verdict)
{
    if (run_pass(subject, pass, verdict))
        return true;
    if (verdict->outcome != GATE_REJECTED)
        return false;
    qb_error_set(&verdict->reason, "on %s input%s: %s", gate_input_names[pass], weights,
                 verdict->reason.message);
    struct gate_case alone = *subject;
    alone.threads = 1;
    alone.matrix = NULL;
    if (subject->threads > 1 && run_pass(&alone, pass, &(struct gate_verdict){0}))
        qb_error_set(&verdict->reason, "%s; only with %zu threads", verdict->reason.message,
                     subject->threads);
    return false;
}

/* Rows of the largest and the smallest codes, which trained weights rarely put side by side. */
static void fill_extreme_codes(const struct qb_tensor *matrix)
{
    static const uint8_t fills[] = {0xFF, 0x00, 0x80, 0x7F};
    const size_t row_bytes = qb_tensor_row_bytes(matrix);
    for (size_t at = 0; at < matrix->bytes; at += matrix->type->block_bytes)
        qb_fill_block(matrix->type, fills[at / row_bytes % sizeof fills],
                      (uint8_t *)matrix->data + at);
}

/* Skips unless the backend takes n rows, and multiplies them with the real matrix's kernel. */
static bool check_extreme_rows(const struct gate_case *subject, size_t n,
                               struct gate_verdict *verdict)
{
    const size_t k = subject->key->k;
    struct qb_tensor matrix = {0};
    struct candidate_weights weights = {0};
    struct candidate_plan plan, real;
    struct gate_key *key = malloc(gate_key_bytes(n, k));
    bool passed = (key &&
                   qb_matrix_init(&matrix, subject->weights->matrix.type, QB_LAYOUT_ROWS, n, k,
                                  &verdict->reason) &&
                   qb_tensor_allocate(&matrix, &verdict->reason)) ||
                  gate_skip(verdict, "no memory for the weights with extreme codes");
    if (passed) {
        fill_extreme_codes(&matrix);
        subject->weights->candidate->most_tokens = subject->m;
        passed = candidate_describe(subject->weights, subject->m, &real, verdict) &&
                 candidate_prepare(subject->weights->candidate, &matrix, 1, 0, &weights, verdict) &&
                 candidate_describe(&weights, subject->m, &plan, verdict) &&
                 (n == subject->key->n || strcmp(plan.kernel, real.kernel) == 0 ||
                  gate_skip(verdict, "it has another kernel for %zu rows", n));
    }
    if (passed &&
        !gate_key_make(key, &matrix, subject->key->seed, &plan.declared, 1, &verdict->reason))
        passed = gate_skip(verdict, "%s", verdict->reason.message);
    passed = passed && check_pass(&(struct gate_case){&weights, key, subject->m, subject->threads,
                                                      subject->matrix ? &matrix : NULL},
                                  GATE_EXTREME, " and weights with extreme codes", verdict);
    candidate_release(&weights);
    free(matrix.data);
    free(key);
    return passed;
}

/* A few rows do, with the real count's remainder, if the backend agrees. Else it gets more. */
static bool check_extreme_codes(const struct gate_case *subject, struct gate_verdict *verdict)
{
    const size_t real = subject->key->n;
    for (size_t step = 32;; step *= 8) {
        const size_t n = qb_min(real, step + real % step);
        struct gate_verdict attempt = *verdict;
        const bool passed = check_extreme_rows(subject, n, &attempt);
        if (attempt.outcome != GATE_SKIPPED || n == real) {
            *verdict = attempt;
            return passed;
        }
    }
}

/* With many tokens one call has room for every pass. If it fails, they run apart to say why. */
static bool check_passes(const struct gate_case *subject, struct gate_verdict *verdict)
{
    struct gate_verdict mixed = *verdict;
    const bool mixes =
        subject->m >= MIXED_FROM_TOKENS && subject->key->declared.x.group != QB_GROUP_TENSOR;
    if (!mixes || !run_pass(subject, GATE_INPUT_COUNT, &mixed))
        for (enum gate_input pass = 0; pass < GATE_INPUT_COUNT; pass++)
            if (!check_pass(subject, pass, "", verdict))
                return false;
    if (mixes)
        *verdict = mixed;
    return !gate_has_failed(verdict);
}

bool gate_check(const struct gate_case *subject, struct gate_verdict *verdict)
{
    if (!check_passes(subject, verdict))
        return false;
    return !qb_type_is_packed(subject->weights->matrix.type) ||
           check_extreme_codes(subject, verdict);
}

bool gate_time(const struct gate_case *subject, uint64_t seed, size_t warm_ups, uint64_t calls,
               struct gate_timing *timing, struct gate_verdict *verdict)
{
    const double start = qb_wall_seconds();
    struct qb_random random = {seed};
    struct candidate_clock warming = {0};
    struct call call = {subject, GATE_EXACT, 0, qb_random_below(&random, GATE_ROWS)};
    *timing = (struct gate_timing){0};
    if (!candidate_reserve(subject->weights, subject->m, verdict))
        return false;
    struct qb_contention_watch watch;
    for (uint64_t i = 0; i < warm_ups + calls; i++) {
        if (i == warm_ups)
            qb_contention_begin(&watch);
        call.seed = qb_random_next(&random);
        call.first_row++;
        if (!call_make(&call, i < warm_ups ? &warming : &timing->clock, verdict))
            return false;
        const bool is_last = i + 1 == warm_ups + calls;
        if (is_last)
            qb_contention_end(&watch, &timing->contention);
        const bool in_full = is_last || !samples_are_right(&call, &random);
        if (in_full && !judge(&call, &(struct findings){0}, verdict))
            return gate_reject(verdict, "only while timed, on call %zu with these weights: %s",
                               subject->weights->next, verdict->reason.message);
    }
    timing->checking_seconds = qb_wall_seconds() - start - timing->clock.wall - warming.wall;
    return true;
}
