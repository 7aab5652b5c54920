/* The judge, on results that are made up. */
#include <math.h>

#include "bench/results/answer.h"
#include "tests/support/support.h"

enum { ROUNDS = 6 };

/* A configuration on one backend. Its speeds are tokens a second; 0 leaves that phase out. */
struct format {
    const char *config;
    double cosine, generation, prompt;
    double scatter; /* each round is this much slower or faster, in turn */
};

static GPtrArray *all;
static struct judgement *judgement;

static struct result *add_case(const char *backend, struct format format, double tokens,
                               double threads)
{
    struct result *result = result_new(
        format_text("model/%s/%s/tokens:%g/threads:%g", backend, format.config, tokens, threads));
    result->outcome = OUTCOME_PASSED;
    result->backend = backend;
    result->config = format.config;
    result->tokens = tokens;
    result->compute_threads = threads;
    result->weight_bytes = 1e6;
    result->quality_cosine = format.cosine;
    result->min_cosine = 0.99;
    result->max_kl = 0.1;
    result->min_ranking = 0.95;
    for (int i = 0; i < ROUNDS; i++) {
        struct round round = round_unknown();
        round.seconds = tokens / (tokens == 1 ? format.generation : format.prompt) *
                        pow(1 + format.scatter, i % 2 ? 1 : -1);
        result_add_round(result, round);
    }
    result_sum_up(result);
    g_ptr_array_add(all, result);
    return result;
}

/* Returns its last case. */
static struct result *add(struct format format)
{
    struct result *generation = add_case("llama.cpp", format, 1, 2);
    return format.prompt > 0 ? add_case("llama.cpp", format, 512, 2) : generation;
}

static const struct choice *choice(void)
{
    g_clear_pointer(&judgement, judgement_free);
    judgement = judge(all);
    return judgement->choices->pdata[0];
}

static const char *advised(void)
{
    const struct entry *best = choice()->best;
    return best ? best->name : "nothing";
}

static int begin(void **unused)
{
    (void)unused;
    all = g_ptr_array_new_with_free_func((GDestroyNotify)result_free);
    return 0;
}

static int end(void **unused)
{
    (void)unused;
    g_clear_pointer(&judgement, judgement_free);
    g_ptr_array_unref(all);
    return 0;
}

static void one_file_is_chosen_for_all_phases_together(void **unused)
{
    (void)unused;
    add((struct format){"f16", 1, 60, .prompt = 600});
    add((struct format){"q5_k_m", 0.994, 110, .prompt = 270});
    assert_string_equal(advised(), "f16");
    add((struct format){"q4_0", 0.96, 130, .prompt = 700});
    struct result *q6_k = add((struct format){"q6_k", 0.998, 95, .prompt = 520});
    assert_string_equal(advised(), "q6_k");
    assert_string_equal(choice()->races[0].winner->config, "q5_k_m");
    assert_string_equal(choice()->races[1].winner->config, "f16");

    add((struct format){"int8", 0.9995, 90, .prompt = 525});
    assert_string_equal(advised(), "int8");
    assert_int_equal(choice()->tied->len, 1);
    /* Rounds that only one had, once the machine was twice as fast, count for nothing. */
    for (int i = 0; i < 2 * ROUNDS; i++)
        result_add_round(q6_k, (struct round){.seconds = q6_k->rounds->seconds / 2});
    result_sum_up(q6_k);
    assert_string_equal(advised(), "int8");
}

static void a_lead_must_be_sure_to_beat_accuracy(void **unused)
{
    static const struct {
        double lead, scatter;
        const char *advised;
        enum clarity clarity;
    } cases[] = {{0.95, 0, "int8", CLARITY_TIE},
                 {1.05, 0, "int8", CLARITY_TIE},
                 {1.10, 0.08, "int8", CLARITY_TIE},
                 {1.10, 0, "q6_k", CLARITY_FASTEST},
                 {1.30, 0.9, "q6_k", CLARITY_UNDECIDED}};
    for (size_t i = 0; i < QB_COUNT(cases); i++) {
        add((struct format){"q6_k", 0.998, 100 * cases[i].lead, 500 * cases[i].lead,
                            cases[i].scatter});
        add((struct format){"int8", 0.9995, 100, .prompt = 500});
        assert_string_equal(advised(), cases[i].advised);
        assert_int_equal(choice()->races[0].clarity, cases[i].clarity);
        assert_int_equal(choice()->is_unsure, cases[i].clarity == CLARITY_UNDECIDED);
        end(unused);
        begin(unused);
    }
}

static void a_rejection_rules_out_all_phases(void **unused)
{
    (void)unused;
    const struct result *safe = add_case("mine", (struct format){"f16", 1, .generation = 50}, 1, 1);
    const struct format fast = {"int8", 0.9995, 100, .prompt = 500};
    const struct result *generation = add_case("mine", fast, 1, 1);
    add_case("mine", fast, 512, 2)->outcome = OUTCOME_REJECTED;
    assert_int_equal(defect_of(all, generation), DEFECT_WRONG);
    assert_string_equal(advised(), "f16");
    assert_false(answer_mark(all));
    assert_true(generation->qualifies.no && generation->recommended.no && safe->recommended.yes);
}

static void a_file_beats_what_was_inflated_from_it(void **unused)
{
    (void)unused;
    add((struct format){"f16", 1, 100, .prompt = 520});
    add((struct format){"as-stored", 0.9995, 115, .prompt = 500});
    FOR_EACH_IN(struct result *, result, all) {
        result->inflated = truth_of(result->quality_cosine == 1);
        result->is_the_file = truth_of(result->inflated.no);
        result->weight_bytes *= 1 + result->inflated.yes;
    }
    assert_string_equal(advised(), "as-stored");
    FOR_EACH_IN(struct result *, result, all)
        result->min_cosine = 0.9999;
    assert_string_equal(advised(), "nothing");
}

static void each_limit_stands_by_itself(void **unused)
{
    (void)unused;
    add((struct format){"f16", 1, .generation = 50});
    struct result *small = add((struct format){"q4_0", 0.999, .generation = 100});
    assert_string_equal(advised(), "q4_0");
    double *const figures[] = {&small->quality_cosine, &small->kl_divergence, &small->kendall_tau};
    for (size_t i = 0; i < QB_COUNT(figures); i++) {
        const double kept = *figures[i];
        *figures[i] = 0.944;
        assert_int_equal(defect_of(all, small), DEFECT_INACCURATE);
        assert_string_equal(advised(), "f16");
        *figures[i] = kept;
    }
    small->fits = truth_of(false);
    assert_int_equal(defect_of(all, small), DEFECT_TOO_LARGE);
    assert_string_equal(advised(), "f16");
}

static void without_a_rating_there_are_speeds_and_no_verdict(void **unused)
{
    (void)unused;
    add((struct format){"f16", 1, .generation = 50})->unrated = UNRATED_PARTIAL;
    struct result *small = add((struct format){"q4_0", 0.9, .generation = 100});
    small->unrated = UNRATED_PARTIAL;
    assert_string_equal(advised(), "nothing");
    assert_ptr_equal(choice()->races[0].leader, small);
    assert_int_equal(defect_of(all, small), DEFECT_UNRATED);
    assert_true(answer_mark(all));
    assert_true(small->recommended.no && small->qualifies.no);
}

static void the_keys_say_what_was_decided(void **unused)
{
    (void)unused;
    const struct format format = {"int8", 0.9995, .generation = 100};
    const struct result *one = add_case("native", format, 1, 1),
                        *two = add_case("native", format, 1, 2);
    struct result *runtime = add((struct format){"int8", 0.9995, .generation = 50});
    runtime->in_runtime = truth_of(true);
    assert_string_equal(choice()->backend, "llama.cpp");
    assert_true(answer_mark(all));
    assert_true(one->recommended.yes && two->qualifies.yes && two->recommended_for_backend.no);
    assert_true(runtime->recommended.no && runtime->recommended_for_backend.yes);
    assert_int_equal(one->answer, CLARITY_TIE);
    assert_contains(one->recommendation, "in a tie with native/int8 on 2 threads");
    assert_contains(one->recommendation, "against llama.cpp/int8: 2.00x");
}

static void only_contenders_get_more_rounds(void **unused)
{
    (void)unused;
    struct result *leader = add((struct format){"int8", 0.9995, .generation = 100});
    struct result *slow = add((struct format){"f16", 1, 50, .scatter = 0.1});
    struct result *wrong = add((struct format){"q4_0", 0.9, 100, .scatter = 0.1});
    leader->is_running = slow->is_running = wrong->is_running = true;
    assert_false(race_needs_more(all, leader));
    assert_true(race_is_lost(all, slow) && race_is_lost(all, wrong) && !race_is_lost(all, leader));

    struct result *close = add((struct format){"q6_k", 0.998, 98, .scatter = 0.1});
    close->is_running = true;
    assert_true(race_needs_more(all, leader) && race_needs_more(all, close));
    assert_false(race_needs_more(all, slow));
    close->precision = leader->precision = 0.2;
    assert_false(race_needs_more(all, close));
}

#define JUDGE_TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        JUDGE_TEST(one_file_is_chosen_for_all_phases_together),
        JUDGE_TEST(a_lead_must_be_sure_to_beat_accuracy),
        JUDGE_TEST(a_rejection_rules_out_all_phases),
        JUDGE_TEST(a_file_beats_what_was_inflated_from_it),
        JUDGE_TEST(each_limit_stands_by_itself),
        JUDGE_TEST(without_a_rating_there_are_speeds_and_no_verdict),
        JUDGE_TEST(the_keys_say_what_was_decided),
        JUDGE_TEST(only_contenders_get_more_rounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
