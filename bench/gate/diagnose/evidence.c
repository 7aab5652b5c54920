#include "bench/gate/diagnose/evidence.h"

#include <stdlib.h>
#include <string.h>

#include "bench/gate/oracle.h"
#include "kernels/half.h"
#include "kernels/memory.h"

bool evidence_is_blank(float y)
{
    return y == 0 || qb_float_bits(y) == UINT32_MAX;
}

double evidence_dot(const float *w, const float *x, size_t k)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < k; i++)
        sum += (double)w[i] * x[i];
    return sum;
}

static const uint8_t *row_of(const struct qb_tensor *matrix, size_t row)
{
    return (const uint8_t *)matrix->data + row * qb_tensor_row_bytes(matrix);
}

void evidence_decode(const struct evidence *evidence, const struct qb_tensor *matrix, float *w)
{
    for (size_t c = 0; c < evidence->columns; c++)
        qb_decode(matrix->type, row_of(matrix, evidence->column[c]), evidence->k,
                  w + c * evidence->k);
}

/* One of `count` places out of `total`: one from each stretch, with the ends and `worst`. */
static size_t place(size_t index, size_t count, size_t total, size_t worst)
{
    const size_t first = index * total / count, end = (index + 1) * total / count;
    return worst >= first && worst < end ? worst
           : index + 1 == count          ? end - 1
                                         : first + index % (end - first);
}

static void add_token(struct evidence *evidence, const struct call *call, size_t index,
                      struct extent extent)
{
    const struct candidate *candidate = evidence->subject.weights->candidate;
    const float *y = candidate->y.data;
    const size_t k = evidence->k;
    float *x = evidence->x + evidence->tokens * k;
    memcpy(x, (const float *)candidate->x.data + index * k, k * sizeof *x);
    struct evidence_token *token = &evidence->token[evidence->tokens++];
    *token = (struct evidence_token){call_pass(call, index), index, extent, x,
                                     .expected = call_expected(call, index)};
    for (size_t c = 0; c < evidence->columns; c++) {
        token->y[c] = y[index * evidence->n + evidence->column[c]];
        token->across[c] = y[evidence->column[c] * evidence->m + index];
    }
}

static struct extent extent_of_call(const struct evidence *evidence)
{
    return extent_with((struct extent){0}, evidence->subject.weights->candidate->x.data,
                       evidence->m * evidence->k);
}

static void add_rejected(struct evidence *evidence, struct call call, size_t worst)
{
    const float *y = evidence->subject.weights->candidate->y.data;
    const struct extent extent = extent_of_call(evidence);
    call.subject = &evidence->subject;
    evidence->rejected = qb_min(EVIDENCE_REJECTED, evidence->m);
    for (size_t i = 0; i < evidence->rejected; i++)
        add_token(evidence, &call, place(i, evidence->rejected, evidence->m, worst), extent);
    for (size_t i = 0; i < evidence->m * evidence->n; i++) {
        if (evidence_is_blank(y[i]))
            continue;
        evidence->written_tokens = i / evidence->n + 1;
        evidence->written_columns = qb_max(evidence->written_columns, i % evidence->n + 1);
    }
}

static bool add_passes(struct evidence *evidence)
{
    struct qb_random random = {evidence->key->seed};
    struct gate_verdict verdict = {0};
    for (enum gate_input pass = 0; pass < GATE_INPUT_COUNT; pass++) {
        for (size_t row = 0; row < GATE_ROWS; row += evidence->m) {
            const struct call call = {&evidence->subject, pass, qb_random_next(&random), row};
            if (!candidate_reserve(evidence->subject.weights, evidence->m, &verdict) ||
                !call_make(&call, &(struct candidate_clock){0}, &verdict) ||
                !call_kept_input(&call, &verdict))
                return false;
            const struct extent extent = extent_of_call(evidence);
            for (size_t i = 0; i < qb_min(evidence->m, GATE_ROWS - row); i++)
                add_token(evidence, &call, i, extent);
        }
    }
    return true;
}

/* Evidence without tokens, of these columns. */
static struct evidence *begin(const struct gate_case *subject, const struct arithmetic *declared,
                              const size_t *column, size_t columns)
{
    const struct qb_tensor *matrix = subject->matrix;
    const size_t k = matrix->extents[0], row_bytes = qb_tensor_row_bytes(matrix);
    struct evidence *evidence = malloc(sizeof *evidence);
    if (!evidence)
        return NULL;
    *evidence = (struct evidence){*subject,
                                  *declared,
                                  subject->m,
                                  matrix->extents[1],
                                  k,
                                  columns,
                                  .w = malloc(columns * k * sizeof(float)),
                                  .key = malloc(gate_key_bytes(columns, k)),
                                  .x = malloc(EVIDENCE_TOKENS * k * sizeof(float))};
    evidence->subject.key = evidence->key;
    evidence->declared.w.tensor = oracle_extent((struct extent){0}, matrix);
    memcpy(evidence->column, column, columns * sizeof *column);
    struct qb_error error;
    if (evidence->w && evidence->key && evidence->x &&
        qb_matrix_init(&evidence->rows, matrix->type, QB_LAYOUT_ROWS, columns, k, &error) &&
        qb_tensor_allocate(&evidence->rows, &error)) {
        for (size_t c = 0; c < columns; c++)
            memcpy((uint8_t *)evidence->rows.data + c * row_bytes, row_of(matrix, column[c]),
                   row_bytes);
        evidence_decode(evidence, matrix, evidence->w);
        if (gate_key_make(evidence->key, &evidence->rows, subject->key->seed, &evidence->declared,
                          1, &error))
            return evidence;
    }
    evidence_free(evidence);
    return NULL;
}

static struct evidence *complete(struct evidence *evidence)
{
    if (!evidence || add_passes(evidence))
        return evidence;
    evidence_free(evidence);
    return NULL;
}

struct evidence *evidence_gather(const struct call *rejected, size_t token, size_t column)
{
    const struct gate_key *key = rejected->subject->key;
    size_t places[EVIDENCE_COLUMNS];
    const size_t columns = qb_min(EVIDENCE_COLUMNS, key->n);
    for (size_t c = 0; c < columns; c++)
        places[c] = place(c, columns, key->n, column);
    struct evidence *evidence = begin(rejected->subject, &key->declared, places, columns);
    if (evidence)
        add_rejected(evidence, *rejected, token);
    return complete(evidence);
}

struct evidence *evidence_gather_again(const struct evidence *first,
                                       const struct arithmetic *declared)
{
    return complete(begin(&first->subject, declared, first->column, first->columns));
}

void evidence_free(struct evidence *evidence)
{
    if (!evidence)
        return;
    free(evidence->rows.data);
    free(evidence->w);
    free(evidence->key);
    free(evidence->x);
    free(evidence);
}
