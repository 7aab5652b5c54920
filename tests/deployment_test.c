/* The judge of `tune`, on structs, and what a workload's clients see. */

#include <math.h>

#include "bench/model/tune/workload.h"
#include "bench/results/deployment.h"
#include "tests/support/support.h"

#define MIB 0x1p20

/* Of 4 slots with 2,048 tokens each, whose cache takes 200 MiB, against limits of 0.05 and 408. */
static struct result *server(double kl, double mib, double seconds)
{
    struct result *result = keep_until_exit(result_new("tune/"), (void (*)(void *))result_free);
    result->outcome = OUTCOME_PASSED;
    result->finalist = truth_of(true);
    result->quality_cosine = 0.99;
    result->kl_divergence = kl;
    result->max_kl = 0.05;
    result->precision = 0.04;
    result->slots = 4;
    result->context_size = 8192;
    result->kv_cache_bytes = 200 * MIB;
    result->peak_rss_bytes = mib * MIB;
    result->fit_in_bytes = 408 * MIB;
    result->fits = truth_of(mib <= 400);
    struct round round = round_unknown();
    round.seconds = seconds;
    result_add_round(result, round);
    result_sum_up(result);
    return result;
}

static void a_challenger_needs_the_speed_that_its_merits_ask_for(void **unused)
{
    (void)unused;
    static const struct {
        double kl, mib, leaders_kl, leaders_mib, hurdle;
    } cases[] = {
        {0.045, 300, 0.04, 390, 1.04},    /* both qualify */
        {0.01, 390, 0.04, 300, 1},        /* and it is far more accurate */
        {0.06, 300, 0.04, 390, INFINITY}, /* too inaccurate */
        {0.01, 401, 0.04, 390, INFINITY}, /* too large */
        {0.05, 400, 0.04, 450, 0},        /* only it qualifies */
        {0.04, 420, 0.04, 450, 0},        /* neither fits, and it is nearer */
        {0.04, 449, 0.04, 450, 1.04},     /* or as near */
        {0.06, 300, 0.04, 900, INFINITY}, /* accuracy comes before RAM */
        {0.07, 300, 0.09, 300, 0},        /* neither is accurate enough */
    };
    for (size_t i = 0; i < QB_COUNT(cases); i++)
        if (deployment_hurdle(server(cases[i].kl, cases[i].mib, 1),
                              server(cases[i].leaders_kl, cases[i].leaders_mib, 1)) !=
            cases[i].hurdle)
            fail_msg("case %zu", i);
}

static struct deployment finals_of(struct result *leader, struct result *baseline)
{
    struct result *outsider = server(0.001, 100, 0.001);
    outsider->finalist = truth_of(false);
    baseline->baseline = truth_of(true);
    return deployment_of(&(GPtrArray){(void *[]){leader, baseline, outsider}, 3});
}

static void the_finals_decide_and_the_answer_must_qualify(void **unused)
{
    (void)unused;
    struct result *stock = server(0.05, 380, 10), *fast = server(0.04, 350, 4);
    assert_ptr_equal(finals_of(fast, stock).answer, fast);
    assert_ptr_equal(finals_of(server(0.04, 350, 9.9), stock).answer, stock);
    fast->outcome = OUTCOME_REJECTED;
    assert_ptr_equal(finals_of(fast, stock).answer, stock);

    struct result *large = server(0.04, 460, 4);
    const struct deployment none = finals_of(large, server(0.05, 600, 10));
    assert_null(none.answer);
    assert_ptr_equal(none.nearest, large);
    /* 60 of the cache's 200 MiB must go. */
    const struct remedies remedies = deployment_remedies(large);
    assert_true(remedies.slots == 2 && remedies.tokens_in_a_slot == 1279);
    assert_true(remedies.bytes > large->peak_rss_bytes);
    assert_true(deployment_remedies(server(0.04, 700, 4)).slots == 0);
}

static void an_unrated_baseline_answers_only_if_no_limit_was_given(void **unused)
{
    (void)unused;
    struct result *stock = server(NAN, 380, 10);
    stock->quality_cosine = NAN;
    assert_null(finals_of(server(0.06, 300, 1), stock).answer);
    stock->max_kl = NAN;
    assert_ptr_equal(finals_of(server(0.06, 300, 1), stock).answer, stock);
}

static void clients_wait_for_the_batch_that_holds_their_prompt(void **unused)
{
    (void)unused;
    const struct pace pace = {0.001, 0.02, .batch = 2000};
    /* Prompts end in the batches at 2, 4, 6 and 6 s, and 100 steps take 2 s more. */
    const struct round round = workload_round(&(struct workload){1500, 101, .slots = 4}, pace);
    assert_float_equal(round.requests_per_minute, (4 * 60 / 8.0), 1e-4);
    assert_float_equal(round.seconds_to_first_token, 4.5, 1e-4);
    assert_float_equal(round.tokens_per_second, (100 / 3.5), 1e-4);
}

static void the_server_handles_every_token_of_every_slot(void **unused)
{
    (void)unused;
    const struct pace pace = {.batch = 2000, .handling = 0.001};
    assert_float_equal(workload_seconds(&(struct workload){1500, 101, .slots = 4}, pace), 0.404,
                       1e-6);
    assert_float_equal(workload_seconds(&(struct workload){256, .slots = 4}, pace), 0.004, 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_challenger_needs_the_speed_that_its_merits_ask_for),
        cmocka_unit_test(the_finals_decide_and_the_answer_must_qualify),
        cmocka_unit_test(an_unrated_baseline_answers_only_if_no_limit_was_given),
        cmocka_unit_test(clients_wait_for_the_batch_that_holds_their_prompt),
        cmocka_unit_test(the_server_handles_every_token_of_every_slot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
