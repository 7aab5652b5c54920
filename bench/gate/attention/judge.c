#include "bench/gate/attention/judge.h"

#include <stdlib.h>

#include "bench/base/fail.h"

static size_t rows_of_y(const struct qb_attention *attention)
{
    return attention->q.streams * attention->q.rows * attention->q.heads;
}

/* `count` rows of y from `first`, which share their heads of k and of v. */
static void judge_rows(const struct qb_attention *attention,
                       const struct attention_rounding *declared, size_t first, size_t count,
                       struct findings *findings)
{
    const struct qb_rows *q = &attention->q;
    const size_t width = attention->v.width;
    double *expected = allocate(2 * count * width, sizeof *expected);
    double *bound = expected + count * width;
    attention_answer(attention, declared,
                     &(struct attention_question){first / q->heads / q->rows,
                                                  first / q->heads % q->rows, first % q->heads,
                                                  count, 1, expected, bound});
    for (size_t i = 0; i < count; i++)
        findings_add_row(findings, first + i, attention->y + (first + i) * width, width,
                         &(struct expected_row){expected + i * width, bound + i * width, NULL, 1});
    free(expected);
}

bool attention_accept(const struct qb_attention *attention, const struct findings *findings,
                      struct gate_verdict *verdict)
{
    const struct qb_rows *q = &attention->q;
    const size_t row = findings->worst.row;
    verdict->error_over_bound = fmax(verdict->error_over_bound, findings->worst.error);
    if (findings->wrong == 0)
        return true;
    struct qb_error stream = {""}, wrong;
    if (q->streams > 1)
        qb_error_set(&stream, "stream %zu, ", row / q->heads / q->rows);
    findings_describe(findings, rows_of_y(attention), attention->v.width, &wrong);
    return gate_reject(verdict, "at %stoken %zu, head %zu, %s", stream.message,
                       row / q->heads % q->rows, row % q->heads, wrong.message);
}

struct findings attention_findings(const struct qb_attention *attention,
                                   const struct attention_rounding *declared)
{
    const size_t of_k = attention->q.heads / attention->k.heads;
    const size_t sharing = attention->k.heads == attention->v.heads ? of_k : 1;
    struct findings findings = {0};
    for (size_t row = 0; row < rows_of_y(attention); row += sharing)
        judge_rows(attention, declared, row, sharing, &findings);
    return findings;
}

bool attention_judge(const struct qb_attention *attention,
                     const struct attention_rounding *declared, struct gate_verdict *verdict)
{
    const struct findings findings = attention_findings(attention, declared);
    return attention_accept(attention, &findings, verdict);
}

bool attention_judge_samples(const struct qb_attention *attention,
                             const struct attention_rounding *declared, size_t count,
                             struct qb_random *random, struct gate_verdict *verdict)
{
    const size_t rows = rows_of_y(attention);
    struct findings findings = {0};
    for (size_t i = 0; rows && i < count; i++)
        judge_rows(attention, declared, i ? qb_random_below(random, rows) : rows - 1, 1, &findings);
    return attention_accept(attention, &findings, verdict);
}
