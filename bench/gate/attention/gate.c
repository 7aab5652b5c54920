#include "bench/gate/attention/gate.h"

#include <string.h>

#include "bench/gate/attention/judge.h"
#include "bench/gate/room.h"
#include "kernels/half.h"
#include "profiles/process.h"

/* Among this many rows, every kind of query is all but sure to be drawn. */
enum { FEWEST_CHECKED_ROWS = 128 };

bool attention_gate_plan(struct candidate *candidate, const struct attention_shape *shape,
                         size_t threads, struct attention_plan *plan, struct gate_verdict *verdict)
{
    static const uint8_t nowhere; /* planning follows no pointer */
    const struct qb_attention attention = attention_of_shape(shape, &nowhere, &nowhere, &nowhere);
    return attention_plan(candidate, &attention, threads, plan, verdict);
}

static bool open_call(const struct attention_case *subject, struct attention_call *call,
                      struct gate_verdict *verdict)
{
    const struct attention_shape *shape = &subject->key->shape;
    const size_t q_bytes = shape->tokens * shape->heads * shape->head_size * sizeof(float);
    const size_t mask_bytes = shape->tokens * shape->depth * sizeof(uint16_t);
    *call = (struct attention_call){subject->cache->candidate, subject->threads,
                                    .held = subject->cache->source};
    if (!gate_has_memory(q_bytes + mask_bytes, verdict))
        return false;
    if (!guarded_open(&call->q, q_bytes, 0) || !guarded_open(&call->mask, mask_bytes, 0))
        return gate_skip(verdict, "no memory for its queries and mask");
    uint16_t *mask = memset(call->mask.data, 0, mask_bytes);
    for (size_t token = 0; token < shape->tokens; token++)
        for (size_t later = token + 1; later < shape->tokens; later++)
            mask[(token + 1) * shape->depth - shape->tokens + later] = qb_f32_to_f16(-INFINITY);
    call->attention = attention_of_shape(shape, call->q.data, call->held.data, mask);
    return (guarded_make_read_only(&call->mask) ||
            gate_skip(verdict, "cannot make the mask read-only")) &&
           attention_call_prepare(call, verdict);
}

/* Each row gets one of the first `queries` base queries of its KV head. */
static bool call_and_judge(const struct attention_case *subject, struct attention_call *call,
                           size_t queries, struct qb_random *random, struct candidate_clock *clock,
                           struct gate_verdict *verdict)
{
    const struct attention_key *key = subject->key;
    const struct attention_shape *shape = &key->shape;
    const size_t rows = shape->tokens * shape->heads, group = shape->heads / shape->kv_heads;
    const size_t width = shape->head_size;
    float *q = call->q.data, *y = memset(call->y.data, 0xFF, call->y.bytes);
    struct qb_random again = *random;
    for (size_t row = 0; row < rows; row++)
        memcpy(
            q + row * width,
            attention_key_query(key, row % shape->heads / group, qb_random_below(random, queries)),
            width * sizeof *q);
    call->attention =
        attention_of_shape(shape, q, candidate_next_held(subject->cache), call->mask.data);
    call->attention.y = y;
    if (!attention_call_make(call, clock, verdict))
        return false;

    struct findings findings = {0};
    for (size_t row = 0; row < rows; row++) {
        const size_t kv_head = row % shape->heads / group, query = qb_random_below(&again, queries);
        if (memcmp(q + row * width, attention_key_query(key, kv_head, query), width * sizeof *q) !=
            0)
            return gate_reject(verdict, "it changed its input: row %zu of q", row);
        const struct expected_row expected =
            attention_key_answer(key, kv_head, query, row / shape->heads);
        findings_add_row(&findings, row, y + row * width, width, &expected);
    }
    return attention_accept(&call->attention, &findings, verdict);
}

bool attention_gate_check(const struct attention_case *subject, struct gate_verdict *verdict)
{
    const struct attention_shape *shape = &subject->key->shape;
    struct qb_random random = {subject->key->seed};
    struct attention_call call;
    bool passed = open_call(subject, &call, verdict);
    for (size_t rows = 0; passed && rows < FEWEST_CHECKED_ROWS;
         rows += shape->tokens * shape->heads)
        passed = call_and_judge(subject, &call, KEY_QUERIES, &random, &(struct candidate_clock){0},
                                verdict);
    attention_call_close(&call);
    return passed;
}

bool attention_gate_time(const struct attention_case *subject, uint64_t seed, size_t warm_ups,
                         uint64_t calls, struct gate_timing *timing, struct gate_verdict *verdict)
{
    const double start = qb_wall_seconds();
    struct qb_random random = {seed};
    struct candidate_clock warming = {0};
    struct attention_call call;
    *timing = (struct gate_timing){0};
    bool passed = open_call(subject, &call, verdict);
    for (size_t i = 0; passed && i < warm_ups; i++)
        passed = call_and_judge(subject, &call, KEY_TIMED_QUERIES, &random, &warming, verdict);
    struct qb_contention_watch watch;
    qb_contention_begin(&watch);
    for (uint64_t i = 0; passed && i < calls; i++)
        passed =
            call_and_judge(subject, &call, KEY_TIMED_QUERIES, &random, &timing->clock, verdict);
    qb_contention_end(&watch, &timing->contention);
    attention_call_close(&call);
    timing->checking_seconds = qb_wall_seconds() - start - timing->clock.wall - warming.wall;
    if (verdict->outcome == GATE_REJECTED)
        qb_error_set(&verdict->reason, "only while timed, on call %zu with this cache: %s",
                     subject->cache->next, verdict->reason.message);
    return passed;
}
