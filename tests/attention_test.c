/* Our attention kernels, on seeded problems whose inputs end at guard pages. The gate's own tests
 * are in attention_gate_test.c. */
#include <stdlib.h>
#include <string.h>

#include "bench/gate/attention/judge.h"
#include "bench/gate/attention/key.h"
#include "bench/gate/attention/trial.h"
#include "kernels/attention/attention.h"
#include "kernels/cpu.h"
#include "kernels/half.h"
#include "tests/support/support.h"

static const uint32_t cache_types[] = {QB_F16, QB_Q8_0, QB_BF16, QB_Q4_0, QB_F32};

static void require(bool passed, const struct attention_call *call,
                    const struct gate_verdict *verdict)
{
    const struct qb_attention *a = &call->attention;
    if (!passed)
        fail_msg("%s, %zu/%zu heads of %zu, %zu tokens, depth %zu, %zu threads: %s",
                 call->plan.kernel, a->q.heads, a->k.heads, a->k.width, a->q.rows, a->depth,
                 call->threads, verdict->reason.message);
}

static void attend_on(struct attention_call *call, size_t threads)
{
    struct gate_verdict verdict = {0};
    call->threads = threads;
    require(attention_call_prepare(call, &verdict) &&
                attention_call_make(call, &(struct candidate_clock){0}, &verdict),
            call, &verdict);
}

static void check_problem(struct candidate *native, struct problem problem,
                          struct qb_random *random)
{
    struct attention_call call = {.candidate = native};
    struct gate_verdict verdict = {0};
    problem_make(problem, random, &call);
    assert_true(attention_call_seal(&call, &verdict));
    attend_on(&call, 1);
    require(attention_judge(&call.attention, &call.plan.declared, &verdict), &call, &verdict);

    void *alone = memcpy(malloc(call.y.bytes), call.y.data, call.y.bytes);
    attend_on(&call, 2 + qb_random_below(random, 8));
    require(memcmp(call.y.data, alone, call.y.bytes) == 0 ||
                gate_reject(&verdict, "the bits are not those of one thread"),
            &call, &verdict);
    free(alone);
    attention_call_close(&call);
}

/* The trials take turns on the types and on the counts of tokens, which choose the kernel. */
static void check_tier(const struct qb_tier *tier, uint64_t seed)
{
    static const size_t token_ranges[][2] = {{1, 1}, {2, 4}, {1, 1}, {6, 20}, {1, 1}, {64, 30}};
    struct candidate native = {0};
    struct qb_random random = {seed};
    assert_true(candidate_open(&native, qb_backend_entry(), format_text("isa=%s", tier->name),
                               &(struct gate_verdict){0}));
    for (size_t t = 0, turn = seed; t < attention_trial_count; t++) {
        const struct attention_trial *trial = &attention_trials[t];
        for (size_t r = 0; r < QB_COUNT(token_ranges) - trial->is_slow; r++, turn++)
            check_problem(
                &native,
                (struct problem){qb_type_by_id(cache_types[turn % QB_COUNT(cache_types)]),
                                 token_ranges[r][0] + qb_random_below(&random, token_ranges[r][1]),
                                 trial->features, trial->queries},
                &random);
    }
    candidate_close(&native);
}

static struct qb_heads dense(const void *data, uint32_t type, size_t width, size_t rows,
                             size_t heads)
{
    const size_t bytes = qb_type_bytes(qb_type_by_id(type), width);
    return (struct qb_heads){data, type, width, rows, heads, 1, heads * bytes, bytes, 0};
}

static struct qb_attention_job job_of(struct attention_shape shape)
{
    const struct qb_heads cache =
        dense(NULL, shape.type, shape.head_size, shape.depth, shape.kv_heads);
    return (struct qb_attention_job){
        dense(NULL, QB_F32, shape.head_size, shape.tokens, shape.heads), cache, cache,
        .depth = shape.depth, .scale = 0.25F};
}

static struct qb_attention_schedule schedule_on(const struct qb_tier *tier,
                                                const struct qb_attention_job *job, size_t threads)
{
    struct qb_attention_schedule schedule;
    struct qb_error error;
    if (!qb_attention_schedule(&schedule, job, tier, threads, &error))
        fail_msg("%s", error.message);
    return schedule;
}

static struct qb_attention_schedule schedule_of(struct attention_shape shape, size_t threads)
{
    const struct qb_attention_job job = job_of(shape);
    return schedule_on(qb_tier_best(qb_cpu_features()), &job, threads);
}

/* Tiers that differ only in their products share their attention. $SEEDS makes a longer search. */
static void odd_problems_are_right_and_the_same_on_any_threads(void **unused)
{
    (void)unused;
    const struct qb_attention_job job = job_of((struct attention_shape){QB_F16, 1, 1, 32, 1, 1});
    const char *seeds = getenv("SEEDS"), *last = NULL;
    for (size_t i = 0; i < qb_tier_count; i++) {
        const char *isa = schedule_on(&qb_tiers[i], &job, 1).isa;
        if (isa == last || !qb_tier_runs_on(&qb_tiers[i], qb_cpu_features()))
            continue;
        last = isa;
        for (uint64_t seed = seeds ? strtoull(seeds, NULL, 10) : 1; seed > 0; seed--)
            check_tier(&qb_tiers[i], seed * qb_tier_count + i);
    }
}

static void *noise(uint32_t type, size_t count)
{
    void *values = keep_until_exit(malloc(qb_type_bytes(qb_type_by_id(type), count)), free);
    qb_synthesize(qb_type_by_id(type), count, 1, count, values);
    return values;
}

/* The shares run in turn, the last first. */
static const float *attend_in_turns(struct qb_attention_job job, size_t threads)
{
    job.y = noise(QB_F32, job.q.rows * job.q.heads * job.v.width);
    const struct qb_attention_schedule schedule =
        schedule_on(qb_tier_best(qb_cpu_features()), &job, threads);
    void *scratch = memset(qb_allocate(schedule.scratch_bytes), 0xFF, schedule.scratch_bytes);
    qb_attention_begin(&schedule, scratch);
    for (size_t share = threads; share-- > 0;)
        qb_attention_work(&schedule, scratch, share);
    for (size_t share = threads; share-- > 0;)
        qb_attention_merge(&schedule, scratch, share);
    free(scratch);
    return job.y;
}

/* The native pass has no mask. Nor does the gate draw heads as narrow as a tiny model's. */
static void a_causal_job_has_the_bits_of_its_mask(void **unused)
{
    (void)unused;
    static const struct attention_shape shapes[] = {{QB_F32, 4, 2, 2, 9, 9},
                                                    {QB_F32, 6, 2, 48, 700, 1},
                                                    {QB_F16, 3, 3, 17, 130, 3},
                                                    {QB_Q8_0, 9, 3, 64, 1100, 70}};
    for (const struct attention_shape *s = shapes; s < shapes + QB_COUNT(shapes); s++) {
        struct qb_attention_job job = job_of(*s);
        const size_t outputs = s->tokens * s->heads * s->head_size;
        const uint8_t *cache = noise(s->type, 2 * s->depth * s->kv_heads * s->head_size);
        uint16_t *mask = noise(QB_F16, s->tokens * s->depth);
        for (size_t i = 0; i < s->tokens * s->depth; i++)
            mask[i] =
                qb_f32_to_f16(i % s->depth > s->depth - s->tokens + i / s->depth ? -INFINITY : 0);
        job.q.data = noise(QB_F32, outputs);
        job.k.data = cache;
        job.v.data = cache + s->depth * job.k.row_stride;
        job.is_causal = true;
        struct qb_attention masked = attention_of_shape(s, job.q.data, cache, mask);
        masked.scale = job.scale;
        masked.y = (float *)attend_in_turns(job, 1);

        job.is_causal = false;
        job.mask = dense(mask, QB_F16, s->depth, s->tokens, 1);
        assert_memory_equal(attend_in_turns(job, 96), masked.y, outputs * sizeof(float));
        const struct attention_rounding int16 = {QB_ROUND_INT8, 0, 16, QB_GROUP_ROW}, none = {0};
        assert_true(attention_judge_samples(&masked, s->type == QB_Q8_0 ? &int16 : &none, 40,
                                            &(struct qb_random){1}, &(struct gate_verdict){0}));
    }
}

static void one_head_keeps_many_threads_busy(void **unused)
{
    (void)unused;
    assert_true(schedule_of((struct attention_shape){QB_F16, 4, 1, 128, 4096, 1}, 16).pieces >= 16);
}

static void scratch_does_not_grow_with_tokens_times_depth(void **unused)
{
    (void)unused;
    for (size_t tokens = 1; tokens <= 4096; tokens *= 2) {
        struct attention_shape shape = {QB_F16, 32, 8, 128, 1 << 15, tokens};
        const size_t bytes = schedule_of(shape, 2).scratch_bytes;
        shape.depth = 1 << 20;
        assert_int_equal(schedule_of(shape, 2).scratch_bytes, bytes);
        assert_in_range(bytes, 1, 2 << 20);
    }
}

static void assert_malformed(struct qb_attention_job job, const char *why)
{
    struct qb_error error;
    assert_false(
        qb_attention_schedule(&(struct qb_attention_schedule){0}, &job, &qb_tiers[0], 1, &error));
    assert_contains(error.message, why);
}

static void a_malformed_job_is_refused_by_its_cause(void **unused)
{
    (void)unused;
    assert_malformed(job_of((struct attention_shape){QB_Q5_0, 4, 2, 64, 8, 1}), "keys are Q5_0");
    assert_malformed(job_of((struct attention_shape){QB_F16, 4, 3, 64, 8, 1}), "do not divide");
    assert_malformed(job_of((struct attention_shape){QB_F16, 4, 2, 1025, 8, 1}), "1025 wide");
    struct qb_attention_job job = job_of((struct attention_shape){QB_F16, 4, 2, 64, 8, 9});
    job.mask = dense(&job, QB_F16, 8, 8, 1);
    assert_malformed(job, "the mask has 8 rows");
    job.is_causal = true;
    assert_malformed(job, "9 tokens cannot be the last of 8");
    job.depth = 9;
    assert_malformed(job, "8 rows, for a depth of 9");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(odd_problems_are_right_and_the_same_on_any_threads),
        cmocka_unit_test(a_causal_job_has_the_bits_of_its_mask),
        cmocka_unit_test(one_head_keeps_many_threads_busy),
        cmocka_unit_test(scratch_does_not_grow_with_tokens_times_depth),
        cmocka_unit_test(a_malformed_job_is_refused_by_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
