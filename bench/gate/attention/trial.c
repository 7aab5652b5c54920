#include "bench/gate/attention/trial.h"

#include <stdlib.h>
#include <string.h>

#include "bench/base/fail.h"
#include "bench/gate/attention/judge.h"
#include "kernels/memory.h"

const struct attention_trial attention_trials[] = {
    {"a causal mask", .features = 0},
    {"one score dominates", .queries = QUERY_DOMINANT},
    {"equal scores", .queries = QUERY_EQUAL},
    {"large scores", .queries = QUERY_LARGE},
    {"no mask", .features = WITH_NO_MASK},
    {"windows and holes", .features = WITH_HOLES},
    {"rows that are all masked", .features = WITH_BLIND_ROWS},
    {"a soft cap", .features = WITH_SOFT_CAP},
    {"ALiBi and other biases", .features = WITH_BIAS},
    {"sinks", .features = WITH_SINKS},
    {"row lists", .features = WITH_ROW_LISTS},
    {"several streams", .features = WITH_STREAMS},
    {"gaps and odd addresses", .features = WITH_STRIDES},
    {"k and v unlike", .features = WITH_UNLIKE_V},
    {"several of those at once", .features = WITH_ANY_OF_THOSE},
    {"NaN in hidden cells", .features = WITH_HOLES | WITH_NAN, .is_advisory = true},
    {"a latent cache", .features = WITH_LATENT, .is_slow = true},
    {"a deep cache", WITH_DEPTH | WITH_HOLES | WITH_SINKS, QUERY_DOMINANT, .is_slow = true},
};

const size_t attention_trial_count = QB_COUNT(attention_trials);

bool attention_takes_type(const struct qb_type *type)
{
    static const uint32_t types[] = {QB_F32,  QB_F16,  QB_BF16, QB_Q8_0,  QB_Q5_1,
                                     QB_Q5_0, QB_Q4_1, QB_Q4_0, QB_IQ4_NL};
    for (size_t i = 0; i < QB_COUNT(types); i++)
        if (type->id == types[i])
            return true;
    return false;
}

static bool attend(struct attention_call *call, struct gate_verdict *verdict)
{
    return attention_call_prepare(call, verdict) &&
           attention_call_make(call, &(struct candidate_clock){0}, verdict);
}

static bool judge(const struct attention_call *call, struct gate_verdict *verdict)
{
    return attention_judge(&call->attention, &call->plan.declared, verdict);
}

/* `right` is the output that the call has passed with. */
static bool repeat(struct attention_call *call, const void *right, struct gate_verdict *verdict)
{
    if (call->candidate->backend.attend_in_team) {
        call->in_team = true;
        if (!attend(call, verdict))
            return false;
        call->in_team = false;
        if (memcmp(call->y.data, right, call->y.bytes) != 0)
            return gate_reject(verdict, "attend_in_team does not give the bits of attend");
    }
    const size_t threads = call->threads;
    if (threads == 1)
        return true;
    call->threads = 1;
    if (!attend(call, verdict))
        return false;
    if (memcmp(call->y.data, right, call->y.bytes) == 0)
        return true;
    if (!judge(call, verdict))
        return false;
    gate_warn(verdict, "the bits differ between 1 and %zu threads, though both are right", threads);
    return true;
}

static void name_problem(const struct attention_call *call, struct qb_error *reason)
{
    const struct qb_attention *a = &call->attention;
    qb_error_set(reason, "%zu/%zu heads of %zu, %zu token(s), depth %zu, %zu thread(s): %s",
                 a->q.heads, a->k.heads, a->k.width, a->q.rows, a->depth, call->threads,
                 reason->message);
}

static void run_problem(struct problem problem, struct candidate *candidate,
                        struct qb_random *random, struct gate_verdict *verdict)
{
    static const size_t thread_counts[] = {1, 2, 2, 3, 7};
    struct attention_call call = {
        candidate, .threads = thread_counts[qb_random_below(random, QB_COUNT(thread_counts))]};
    problem_make(problem, random, &call);
    bool passed =
        attention_call_seal(&call, verdict) && attend(&call, verdict) && judge(&call, verdict);
    if (passed) {
        void *right = memcpy(allocate(call.y.bytes, 1), call.y.data, call.y.bytes);
        passed = repeat(&call, right, verdict);
        free(right);
    }
    if (!gate_conclude(verdict, passed) && verdict->outcome == GATE_REJECTED)
        name_problem(&call, &verdict->reason);
    attention_call_close(&call);
}

bool attention_trial_run(const struct attention_trial *trial, struct candidate *candidate,
                         const struct qb_type *type, uint64_t seed, bool is_quick,
                         struct gate_verdict *verdict)
{
    /* The least count of tokens, and how many more there may be. Each is another kernel. */
    static const size_t token_ranges[][2] = {{1, 1}, {1, 1}, {2, 7}, {9, 55}, {64, 40}};
    struct qb_random random =
        qb_random_stream(seed, (uint64_t)(trial - attention_trials) << 32 | type->id);
    struct qb_error why_declined = {""};
    size_t passed = 0;
    const size_t turn = (seed + (size_t)(trial - attention_trials)) % QB_COUNT(token_ranges);
    for (size_t i = is_quick ? turn : 0; i < (is_quick ? turn + 1 : QB_COUNT(token_ranges)); i++) {
        const size_t tokens = token_ranges[i][0] + qb_random_below(&random, token_ranges[i][1]);
        struct gate_verdict part = {0};
        run_problem((struct problem){type, tokens, trial->features, trial->queries}, candidate,
                    &random, &part);
        if (part.outcome == GATE_SKIPPED) {
            why_declined = part.reason;
            continue;
        }
        if (!gate_include(verdict, &part))
            return false;
        if (part.warns)
            gate_warn(verdict, "%s", part.reason.message);
        passed++;
    }
    return passed || gate_skip(verdict, "%s", why_declined.message);
}
