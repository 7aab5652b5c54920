#include "tests/faults/attention.h"

#include <stdlib.h>
#include <string.h>

#include "bench/base/fail.h"
#include "bench/gate/attention/trial.h"
#include "kernels/half.h"
#include "kernels/memory.h"

enum { BLOCK = 32, TIMED_CALLS = 8 };

const char *const attention_fault_names[ATTENTION_FAULTS] = {
    [MASK_OFF_BY_ONE] = "a mask off by one",
    [WRONG_KV_HEAD] = "the wrong KV head",
    [MISSED_RESCALING] = "a missed rescaling",
    [DROPPED_LAST_BLOCK] = "a dropped last block",
    [DOUBLED_SINK] = "a doubled sink",
    [UNDECLARED_F16_QUERIES] = "queries in f16, undeclared",
};

/* One head of one token, and its softmax so far. */
struct head {
    const struct qb_attention *a;
    enum attention_fault fault;
    struct attention_rounding rounding;
    size_t stream, token, index;
    float q[ATTENTION_MAX_WIDTH], *y, top, total;
};

static const uint8_t *row_at(const struct qb_rows *rows, size_t stream, size_t head, size_t row)
{
    return (const uint8_t *)rows->data + stream * rows->stream_stride + head * rows->head_stride +
           row * rows->row_stride;
}

static ptrdiff_t row_for(const struct head *head, size_t column)
{
    const struct qb_attention *a = head->a;
    return a->row_lists ? a->row_lists[head->stream * a->depth + column] : (ptrdiff_t)column;
}

static void read_cache(const struct head *head, const struct qb_rows *rows, size_t column,
                       float *values)
{
    const struct qb_rows *q = &head->a->q;
    const size_t kv_head = head->fault == WRONG_KV_HEAD ? head->index % rows->heads
                                                        : head->index * rows->heads / q->heads;
    qb_decode(qb_type_by_id(rows->type),
              row_at(rows, head->stream * rows->streams / q->streams, kv_head,
                     (size_t)row_for(head, column)),
              rows->width, values);
}

static float bias_at(const struct head *head, size_t column)
{
    const struct qb_attention *a = head->a;
    if (!a->mask.data)
        return 0;
    uint16_t half;
    column -= head->fault == MASK_OFF_BY_ONE && column > 0;
    memcpy(
        &half,
        row_at(&a->mask, head->stream % a->mask.streams, head->index % a->mask.heads, head->token) +
            column * sizeof half,
        sizeof half);
    const float n = exp2f(floorf(log2f((float)a->q.heads))), h = (float)head->index;
    return qb_f16_to_f32(half) * exp2f(-a->max_bias * (h < n ? h + 1 : h - n + 0.5F) / n);
}

static float score_at(const struct head *head, size_t column)
{
    const struct qb_attention *a = head->a;
    const float bias = bias_at(head, column);
    if (bias == -INFINITY || row_for(head, column) < 0)
        return -INFINITY;
    float k[ATTENTION_MAX_WIDTH], score = 0;
    read_cache(head, &a->k, column, k);
    for (size_t i = 0; i < a->k.width; i++)
        score += head->q[i] * k[i];
    score *= a->scale;
    return (a->soft_cap != 0 ? a->soft_cap * tanhf(score / a->soft_cap) : score) + bias;
}

/* The fault leaves y alone when the top has hardly moved. */
static void raise_top(struct head *head, float score)
{
    if (!(score > head->top))
        return;
    const float shrink = expf(head->top - score);
    head->top = score;
    head->total *= shrink;
    for (size_t i = 0; i < head->a->v.width; i++)
        head->y[i] *= head->fault == MISSED_RESCALING && shrink > 0.95F ? 1 : shrink;
}

static void add_block(struct head *head, size_t first, size_t count)
{
    float scores[BLOCK], v[ATTENTION_MAX_WIDTH], top = -INFINITY;
    for (size_t c = 0; c < count; c++)
        top = fmaxf(top, scores[c] = score_at(head, first + c));
    raise_top(head, top);
    for (size_t c = 0; c < count; c++) {
        if (scores[c] == -INFINITY)
            continue;
        const float weight = expf(scores[c] - head->top);
        const float rounded = number_formats[head->rounding.p].nearest(weight);
        head->total += weight;
        read_cache(head, &head->a->v, first + c, v);
        for (size_t i = 0; i < head->a->v.width; i++)
            head->y[i] += rounded * v[i];
    }
}

static void read_query(struct head *head)
{
    const struct qb_rows *q = &head->a->q;
    const struct attention_rounding *rounding = &head->rounding;
    memcpy(head->q, row_at(q, head->stream, head->index, head->token), q->width * sizeof(float));
    const struct rounding applied = {.to = head->fault == UNDECLARED_F16_QUERIES ? QB_ROUND_F16
                                                                                 : rounding->q,
                                     .group = rounding->q_group,
                                     .levels = (1U << rounding->q_bits) - 1};
    rounding_apply(&applied, head->q, q->width, head->q);
}

static void attend_head(struct head *head)
{
    const struct qb_attention *a = head->a;
    const size_t dropped = head->fault == DROPPED_LAST_BLOCK ? a->depth % BLOCK : 0;
    read_query(head);
    memset(head->y, 0, a->v.width * sizeof *head->y);
    for (size_t first = 0; first < a->depth - dropped; first += BLOCK)
        add_block(head, first, qb_min(BLOCK, a->depth - first));
    if (a->sinks) {
        raise_top(head, a->sinks[head->index]);
        head->total +=
            (head->fault == DOUBLED_SINK ? 2.0F : 1.0F) * expf(a->sinks[head->index] - head->top);
    }
    for (size_t i = 0; head->total != 0 && i < a->v.width; i++)
        head->y[i] /= head->total;
}

static enum qb_status attend(void *context, const struct qb_attention *a, void *scratch,
                             int threads)
{
    (void)scratch, (void)threads;
    struct attender *attender = context;
    struct head head = {a, attender->right_calls ? NO_FAULT : attender->fault,
                        .rounding = attender->rounding};
    attender->right_calls -= attender->right_calls > 0;
    for (size_t row = 0; row < a->q.streams * a->q.rows * a->q.heads; row++) {
        head.stream = row / a->q.heads / a->q.rows;
        head.token = row / a->q.heads % a->q.rows;
        head.index = row % a->q.heads;
        head.y = a->y + row * a->v.width;
        head.top = -INFINITY;
        head.total = 0;
        attend_head(&head);
    }
    return QB_OK;
}

static enum qb_status plan_attention(void *context, const struct qb_attention *attention,
                                     int threads, struct qb_attention_plan *plan)
{
    (void)attention, (void)threads;
    const struct attention_rounding *rounding = &((const struct attender *)context)->rounding;
    plan->q = rounding->q;
    plan->p = rounding->p;
    plan->q_bits = rounding->q_bits;
    plan->q_group = rounding->q_group;
    return QB_OK;
}

void attender_open(struct attender *attender, struct candidate *candidate)
{
    static const struct qb_backend backend = {sizeof backend, "faulty",
                                              .plan_attention = plan_attention, .attend = attend};
    *candidate = (struct candidate){0};
    candidate_open(candidate, &backend, "", &(struct gate_verdict){0});
    candidate->context = attender;
}

struct gate_verdict attender_try(struct attender attender, uint32_t type, uint64_t seed)
{
    struct candidate candidate;
    struct gate_verdict verdict = {0};
    bool passed = true;
    attender_open(&attender, &candidate);
    for (size_t i = 0; passed && i < attention_trial_count; i++) {
        const struct attention_trial *trial = &attention_trials[i];
        passed = trial->is_slow ||
                 attention_trial_run(trial, &candidate, qb_type_by_id(type), seed, false, &verdict);
        if (!passed)
            qb_error_set(&verdict.reason, "with %s: %s", trial->name, verdict.reason.message);
    }
    gate_conclude(&verdict, passed);
    candidate_close(&candidate);
    return verdict;
}

struct gate_verdict attender_time(struct attender attender, const struct attention_shape *shape)
{
    struct gate_verdict verdict = {0};
    struct qb_tensor matrix;
    if (!qb_matrix_init(&matrix, qb_type_by_id(shape->type), QB_LAYOUT_ROWS, 2 * shape->depth,
                        shape->kv_heads * shape->head_size, &verdict.reason) ||
        !qb_tensor_allocate(&matrix, &verdict.reason))
        die("%s", verdict.reason.message);
    qb_synthesize(matrix.type, 1, 0.02F, matrix.elements, matrix.data);
    struct attention_key *key = allocate(1, attention_key_bytes(shape));
    *key = (struct attention_key){*shape, 1, attender.rounding};
    attention_key_make(key, matrix.data, 1);

    struct candidate candidate;
    struct candidate_weights cache;
    const struct attention_case subject = {&cache, key, 1};
    attender_open(&attender, &candidate);
    gate_conclude(&verdict, candidate_hold(&candidate, &matrix, 2, &cache, &verdict) &&
                                attention_gate_check(&subject, &verdict) &&
                                attention_gate_time(&subject, 1, 0, TIMED_CALLS,
                                                    &(struct gate_timing){0}, &verdict));
    candidate_release(&cache);
    candidate_close(&candidate);
    free(matrix.data);
    free(key);
    return verdict;
}
