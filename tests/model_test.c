/* quantbench-model, as a user runs it, on tiny models. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/libbench/progress.h"
#include "kernels/cpu.h"
#include "kernels/tier.h"
#include "tests/support/sample_run.h"
#include "tests/support/support.h"
#include "tests/support/transformer.h"

#define RESULT scratch_path("model.json")
#define ONCE \
    "--threads=1", "--benchmark_min_time=1x", "--benchmark_repetitions=1", "--benchmark_out", RESULT
#define BRIEFLY ONCE, "--backends=native", "--tokens=16"
#define MODEL(...) RUN("quantbench-model", BRIEFLY, __VA_ARGS__)

static const char *f16, *q8_0;

static int write_models(void **unused)
{
    (void)unused;
    setenv("OMP_WAIT_POLICY", "passive", 1); /* other tests run meanwhile */
    f16 = write_tiny_model("f16.gguf", (struct tiny_model){"qwen3", QB_F16, .layers = 2});
    q8_0 = write_tiny_model("q8_0.gguf", (struct tiny_model){"qwen3", QB_Q8_0, .layers = 2});
    return 0;
}

static json_t *row_of(const char *part)
{
    return find_row(read_json(RESULT), part);
}

static bool is_true(const char *part, const char *key)
{
    return json_is_true(json_object_get(row_of(part), key));
}

static void every_configuration_is_rated(void **unused)
{
    (void)unused;
    struct execution run = MODEL("-m", f16, "--tokens=1,16", "--context=5", "--min-cosine=0.9999");
    assert_status(run, 0);
    const size_t bf16_rows = qb_tier_best(qb_cpu_features())->bf16 ? 2 : 0;
    assert_int_equal(count_rows(read_json(RESULT), "model/native/"), 18 + bf16_rows);
    assert_int_equal(count_rows(read_json(RESULT), "/bf16-bf16/"), bf16_rows);
    assert_true(!bf16_rows || number_at(row_of("/bf16-bf16/"), "quality_cosine") <
                                  number_at(row_of("/bf16/"), "quality_cosine"));
    const char *const falling[] = {"/f32/", "/bf16/", "/int8-f16/", "/int8/", "/q4_k/", "/q4_0/"};
    assert_true(number_at(row_of("/f32/"), "quality_cosine") == 1);
    assert_true(number_at(row_of("/f32/"), "top1_agreement") == 1);
    for (size_t i = 1; i < QB_COUNT(falling); i++)
        assert_true(number_at(row_of(falling[i]), "quality_cosine") <
                    number_at(row_of(falling[i - 1]), "quality_cosine"));
    assert_true(number_at(row_of("/q4_0/"), "quality_cosine") > 0.9);
    assert_true(number_at(row_of("/q4_0/"), "kl_divergence") > 1e-3);
    assert_true(number_at(row_of("/q4_0/"), "weight_bytes") <
                number_at(row_of("/f32/"), "weight_bytes") / 6);
    assert_false(is_true("/q4_0/tokens:1/", "recommended"));
    assert_true(is_true("/f32/", "qualifies") && !is_true("/q4_0/", "qualifies"));
    assert_string_equal(text_at(row_of("/tokens:1/"), "phase"), "generation");
    assert_string_equal(text_at(row_of("/q4_k/"), "fallback"), "Q5_0 for 13 of 15 matrices");
    assert_contains(unwrapped(run.out), " for generation: ");
    assert_contains(unwrapped(run.out), " for a prompt of 16: ");
    assert_lacks(run.out, "lossless");
}

static void configurations_are_tuned_alike_and_say_how(void **unused)
{
    (void)unused;
    assert_status(RUN("QUANTBENCH_TUNING=float_lead=77", "quantbench-model", BRIEFLY, "-m", f16,
                      "--configs=f16,int8,q4_0,q6_k"),
                  0);
    assert_contains(text_at(row_of("/f16/"), "tuning"), ",lead=77,");
    assert_lacks(text_at(row_of("/int8/"), "tuning"), ",lead=77,");
    assert_string_equal(text_at(row_of("/int8/"), "tuning"), text_at(row_of("/q4_0/"), "tuning"));
    assert_string_equal(text_at(row_of("/int8/"), "tuning"), text_at(row_of("/q6_k/"), "tuning"));
}

/* A parent is told at once of a one-off activity, during which the bar stands still. */
static void the_bar_moves_while_quality_is_rated(void **unused)
{
    (void)unused;
    const char *said =
        RUN((LB_PARENT_VARIABLE "=1"), "quantbench-model", ONCE, "--backends=native", "-m", f16)
            .err;
    assert_lacks(said, " 1 measuring the quality");
    assert_lacks(said, " 1 running the f32 reference");
}

static void the_layer_that_loses_most_is_named(void **unused)
{
    (void)unused;
    const char *path = write_tiny_model(
        "loud.gguf", (struct tiny_model){"llama", QB_F32, 4, .loud = "blk.2.attn_q.weight"});
    const char *sound =
        write_tiny_model("sound.gguf", (struct tiny_model){"llama", QB_F32, .layers = 4});
    assert_status(MODEL("-m", path, "--reference", sound, "--configs=as-stored", "--resident=1"),
                  1);
    assert_true(number_at(row_of("as-stored"), "worst_layer") == 2);
    assert_contains(text_at(row_of("as-stored"), "label"), "scaled from 1 of 4 layers");
    assert_contains(MODEL("-m", path, "--configs=f32", "--layers=3").out, "first 3 of 4 layers");
}

static void files_compete_against_the_most_precise(void **unused)
{
    (void)unused;
    assert_status(MODEL("-m", q8_0, "--model", f16, "-m", q8_0), 0);
    assert_int_equal(count_rows(read_json(RESULT), "model/"), 2);
    assert_string_equal(text_at(json_object_get(read_json(RESULT), "context"), "reference"),
                        "f16.gguf");
    const double against_f16 = number_at(row_of("/as-stored:q8_0.gguf/"), "quality_cosine");

    struct execution run = MODEL("-m", q8_0, "--configs=as-stored");
    assert_contains(unwrapped(run.out), "itself quantized");
    assert_true(number_at(row_of("/as-stored/"), "quality_cosine") > against_f16);
    run = MODEL("-m", q8_0, "--configs=as-stored", "--reference", f16, "--min-cosine=1");
    assert_status(run, 1);
    assert_contains(unwrapped(run.out), "none qualifies");
    assert_true(number_at(row_of("/as-stored/"), "quality_cosine") == against_f16);
}

static struct execution with_fault(const char *fault, const char *speed, const char *flag)
{
    return RUN(format_text("FAULT=%s", fault), speed, "quantbench-model", ONCE, "--tokens=16", "-m",
               f16, "--configs=f16,bf16", "--min-cosine=-1", "--backends",
               build_path("tests/faulty_backend.so"), flag);
}

static void a_corrupted_bf16_backend_is_never_recommended(void **unused)
{
    (void)unused;
    assert_status(with_fault("none", "SLOW=1", "--benchmark_repetitions=3"), 0);
    assert_true(is_true("/bf16/", "recommended"));

    struct execution run = with_fault("corrupt", "SLOW=1", NULL);
    assert_status(run, 1);
    assert_contains(unwrapped(run.out),
                    "Fastest that qualifies for a prompt of 16: f16 on 1 thread");
    assert_false(is_true("/bf16/tokens:16/threads:1/REJECTED", "recommended"));
    assert_true(number_at(row_of("/bf16/"), "real_time") == 0);
    assert_null(json_object_get(row_of("/bf16/"), "tokens_per_second"));
}

static void what_a_backend_sets_up_for_a_prompt_is_off_the_clock(void **unused)
{
    (void)unused;
    assert_status(with_fault("sets-up", "FAST=1", "--tokens=40"), 0);
    assert_string_equal(text_at(row_of("/bf16/"), "time_unit"), "ms");
    assert_true(number_at(row_of("/bf16/tokens:40/"), "cpu_time") < 50); /* less than one set-up */
}

static void each_kind_of_fault_costs_only_its_rows(void **unused)
{
    (void)unused;
    const char *const cases[][3] = {
        {"subtle", NULL, "on exact input"},
        {"second-layer", NULL, "on the model's activations, blk.1.attn_k.weight"},
        {"late", "--benchmark_min_time=200x", "on the model's activations"},
        {"late-nan", "--benchmark_min_time=200x", "NaN"},
        {"hang", "--timeout=1", "it hung"},
        {"crash", "--tokens=1,16", "it crashed"},
    };
    for (size_t i = 0; i < QB_COUNT(cases); i++) {
        assert_status(with_fault(cases[i][0], "FAST=1", cases[i][1]), 1);
        assert_contains(text_at(row_of("/bf16/"), "error_message"), cases[i][2]);
        assert_true(is_true("/f16/", "recommended"));
    }
}

static void other_models_are_replayed(void **unused)
{
    (void)unused;
    const struct tiny_model models[] = {{"gemma", QB_F16, .layers = 2},
                                        {"llama", QB_F16, 2, .experts = 5},
                                        {"qwen3", QB_F16, 2, .extra = "blk.1.gain.weight"}};
    const char *const reasons[] = {"'gemma'", "mixture of experts", "'blk.1.gain.weight'"};
    const char *const matrices[] = {"15", "21", "15"};
    for (size_t i = 0; i < QB_COUNT(models); i++) {
        const char *path = write_tiny_model("other.gguf", models[i]);
        struct execution run = MODEL("-m", path, "--configs=q4_k", "--tokens=1,16");
        assert_status(run, 0);
        assert_contains(run.out, reasons[i]);
        assert_contains(run.out, format_text("of %s matrices", matrices[i]));
        assert_contains(text_at(row_of("q4_k"), "label"), "matrix time only");
        assert_null(json_object_get(row_of("q4_k"), "quality_cosine"));
        assert_string_equal(text_at(row_of("q4_k"), "unrated"), "replayed");
        assert_false(is_true("q4_k", "recommended"));
        assert_contains(unwrapped(run.out),
                        "without a forward pass, no lossy conversion is recommended");
    }
}

static void a_replay_recommends_only_what_loses_nothing(void **unused)
{
    (void)unused;
    const char *path =
        write_tiny_model("other.gguf", (struct tiny_model){"gemma", QB_F16, .layers = 2});
    const struct execution run = MODEL("-m", path, "--configs=f16,q4_0", "--min-cosine=0.5");
    assert_true(is_true("/f16/", "recommended"));
    assert_contains(unwrapped(run.out), "in matrix time only; no other qualifies");
    assert_lacks(run.out, "cosine");
}

static void embedders_and_rerankers_do_not_generate(void **unused)
{
    (void)unused;
    const char *const phases[] = {"embedding", "rerank"};
    for (uint32_t i = 0; i < QB_COUNT(phases); i++) {
        const char *path = write_tiny_model(
            "pooled.gguf", (struct tiny_model){"qwen3", QB_F16, .layers = 2, .pooling = 3 + i});
        const struct execution run = MODEL("-m", path, "--configs=f32,q4_0", "--tokens=1,16");
        assert_status(run, 0);
        assert_string_equal(text_at(row_of("/q4_0/tokens:1/"), "phase"), phases[i]);
        assert_false(is_true("/q4_0/", "matrix_time_only"));
        assert_in_range((uint64_t)(1e3 * number_at(row_of("/q4_0/"), "quality_cosine")), 900, 998);
        assert_contains(unwrapped(run.out), "ing 16 tokens: ");
        assert_lacks(run.out, "generation");
    }
}

/* Its int8 activations cost the file as it is a little, which its f32 conversion does not lose. */
static void a_larger_conversion_is_never_advised_as_more_accurate(void **unused)
{
    (void)unused;
    assert_status(MODEL("-m", q8_0, "--configs=as-stored,f32", "--min-cosine=0.9999999"), 1);
    assert_true(number_at(row_of("/f32/"), "quality_cosine") == 1);
    assert_false(is_true("/f32/", "recommended"));
}

static void each_limit_stands_until_it_is_changed(void **unused)
{
    (void)unused;
    assert_status(MODEL("-m", f16, "--configs=int8"), 0);
    assert_true(number_at(row_of("/int8/"), "max_kl") == 0.1);
    assert_status(MODEL("-m", f16, "--configs=int8", "--max-kl=1e-12"), 1);
    assert_status(MODEL("-m", f16, "--configs=int8", "--min-cosine=0.995"), 0);
    assert_true(number_at(row_of("/int8/"), "max_kl") == 0.1);
}

/* A copy of the programs that has no peer beside it, whatever is built. */
static void without_llama_cpp_the_answer_says_how_to_get_it(void **unused)
{
    (void)unused;
    assert_status(RUN("cp", build_path("bin/quantbench-model"), build_path("bin/quantbench-worker"),
                      scratch_directory("bare/bin")),
                  0);
    assert_status(
        RUN("cp", build_path("lib/quantbench/native.so"), scratch_directory("bare/lib/quantbench")),
        0);
    const char *program = scratch_path("bare/bin/quantbench-model");
    assert_contains(RUN(program, BRIEFLY, "-m", f16, "--configs=f16").out,
                    "run `make peers` first");
    assert_refused(RUN(program, "-m", f16, "--text=README.md"), "`make peers`");
    assert_refused(RUN(program, "-m", f16, "--configs=q4_k_m"), "`make peers`");
    assert_refused(RUN(program, "-m", f16, "--keep", scratch_path("kept")), "`make peers`");
    assert_refused(RUN(program, "-m", f16, "--backends=llama.cpp"), "`make peers`");
    assert_refused(RUN(program, "-m", f16, "--min-ranking=1"), "is for embedders and rerankers");
}

static void token_files_are_read_as_people_save_them(void **unused)
{
    (void)unused;
    const char *const files[] = {scratch_text("list.txt", "\xEF\xBB\xBF[7, 1499,\r\n 0]\r\n"),
                                 scratch_file("wide.txt",
                                              "\xFF\xFE"
                                              "7\0 \0"
                                              "1\0"
                                              "4\0"
                                              "9\0"
                                              "9\0\n\0"
                                              "0",
                                              18)};
    for (size_t i = 0; i < QB_COUNT(files); i++) {
        assert_status(MODEL("-m", f16, "--configs=f32", "--quality-tokens=3", "--token-file",
                            files[i], "--save-tokens", scratch_path("out.txt")),
                      0);
        assert_string_equal(read_file(scratch_path("out.txt"), NULL), "7\n1499\n0\n");
    }
    assert_refused(MODEL("-m", f16, "--token-file", scratch_text("t", "1 1500")), "1500 is beyond");
    assert_refused(MODEL("-m", f16, "--token-file", scratch_text("t", "Once upon")), "'Once'");
    assert_refused(MODEL("-m", f16, "--token-file", scratch_text("t", "[]")), "no token");
    assert_refused(MODEL("-m", f16, "--quality-tokens=8", "--token-file", scratch_text("t", "1 2")),
                   "only 2 ids");
}

static void memory_is_bounded(void **unused)
{
    (void)unused;
    assert_status(MODEL("-m", f16, "--max-memory=1M"), 2);
    assert_contains(text_at(row_of("/f32/"), "skip_message"), "--max-memory is 1 MiB");
    assert_status(
        MODEL("-m", f16, "--configs=f32,int8", "--max-memory=60M", "--benchmark_repetitions=2"), 0);
    assert_true(is_true("/f32/", "qualifies") && is_true("/int8/", "qualifies")); /* in turns */
}

static void what_does_not_fit_is_not_recommended(void **unused)
{
    (void)unused;
    struct execution run = MODEL("-m", f16, "--configs=f32,q4_0", "--min-cosine=0.9999");
    assert_true(is_true("/f32/", "fits") && is_true("/f32/", "recommended"));
    assert_lacks(run.out, "does not fit");
    const double needed =
        number_at(row_of("/f32/"), "weight_bytes") + number_at(row_of("/f32/"), "kv_cache_bytes");
    const char *less = format_text("--fit-in=%.0f", needed - 1);

    run = MODEL("-m", f16, "--configs=f32,q4_0", "--min-cosine=0.9999", less);
    assert_status(run, 1);
    assert_false(is_true("/f32/", "fits") || is_true("/f32/", "recommended"));
    assert_contains(unwrapped(run.out), "The model does not fit in ");
    assert_contains(unwrapped(run.out), " of memory (f32): ");
    assert_status(MODEL("-m", f16, "--configs=f32,q4_0", "--min-cosine=0.9", "--max-kl=99", less),
                  0);
    assert_true(is_true("/q4_0/", "recommended"));
}

static void bad_input_is_refused(void **unused)
{
    (void)unused;
    const char *deeper =
        write_tiny_model("deeper.gguf", (struct tiny_model){"qwen3", QB_F16, .layers = 3});
    assert_refused(MODEL("-m", f16, "-m", deeper), "one has 2 layers and the other 3");
    assert_refused(MODEL("-m", f16, "--configs=q4k"), "q4_k");
    assert_refused(MODEL("-m", f16, "--min-cosine=99"), "--min-cosine");
    assert_refused(MODEL("-m", f16, "--save-logits", f16), "the same file as the input");
    assert_refused(MODEL("-m", "tests/data/ordinary/metadata-only.gguf"), "no weight matrix");
}

static void a_configuration_that_is_wrong_on_some_threads_has_no_speed(void **unused)
{
    (void)unused;
    const struct execution run = with_fault("two-threads", "SLOW=1", "--threads=1,2");
    assert_status(run, 1);
    const char *line = strstr(run.out, "\n  bf16 ");
    assert_non_null(line);
    assert_contains(format_text("%.*s", (int)strcspn(line + 1, "\n") + 1, line), "REJECTED");
    assert_contains(unwrapped(run.out), " for a prompt of 16: f16");
}

static void every_token_count_gets_its_answer(void **unused)
{
    (void)unused;
    assert_contains(MODEL("-m", f16, "--configs=f16", "--tokens=1,2,3,4,5,6,7,8,9,10").out,
                    " for a prompt of 10: f16");
}

/* The tiny model has a token for each byte, after three special ones. */
static void the_ids_are_those_of_our_text_whatever_the_arithmetic(void **unused)
{
    (void)unused;
    const char *path = scratch_path("text.txt");
    assert_status(MODEL("-m", q8_0, "--configs=f16", "--quality-tokens=4", "--save-tokens", path),
                  0);
    assert_string_equal(read_file(path, NULL),
                        format_text("%d\n%d\n%d\n%d\n", 3 + 'T', 3 + 'h', 3 + 'e', 3 + ' '));
}

static void a_part_of_the_model_or_a_few_tokens_give_no_verdict(void **unused)
{
    (void)unused;
    const char *const flags[] = {"--layers=1", "--quality-tokens=16"};
    for (size_t i = 0; i < QB_COUNT(flags); i++) {
        assert_status(MODEL("-m", f16, "--configs=q8_0,f32", flags[i]), 0);
        assert_string_equal(text_at(row_of("/int8/"), "unrated"), "partial");
        assert_true(number_at(row_of("/int8/"), "tokens_per_second") > 0);
        assert_lacks(read_file(RESULT, NULL), "\"recommendation\"");
    }
}

static void a_cosine_near_the_limit_is_called_borderline(void **unused)
{
    (void)unused;
    assert_lacks(MODEL("-m", f16, "--configs=q4_0", "--min-cosine=0.5").out, "Borderline");
    const double low = number_at(row_of("q4_0"), "quality_cosine_low"),
                 cosine = number_at(row_of("q4_0"), "quality_cosine");
    assert_true(low < cosine && cosine < number_at(row_of("q4_0"), "quality_cosine_high"));
    assert_contains(MODEL("-m", f16, "--configs=q4_0", "--max-kl=99",
                          format_text("--min-cosine=%.9f", (low + cosine) / 2))
                        .out,
                    "Borderline: q4_0");
}

static void few_layers_are_copied_so_that_they_come_from_memory(void **unused)
{
    (void)unused;
    const char *deep =
        write_tiny_model("deep.gguf", (struct tiny_model){"llama", QB_F16, .layers = 10});
    const char *const memory[] = {"--max-memory=1G", "--max-memory=51M"};
    for (size_t is_short = 0; is_short < 2; is_short++) {
        assert_status(RUN("HWLOC_SYNTHETIC=l3:1(size=32MiB) pu:1", "quantbench-model", BRIEFLY,
                          "-m", deep, "--configs=f32", "--layers=1", "--tokens=1",
                          "--quality-tokens=8", memory[is_short]),
                      0);
        assert_int_equal(number_at(row_of("/f32/"), "weight_copies") < 10, is_short);
        assert_int_equal(strstr(read_file(RESULT, NULL), "fit in the caches") != NULL, is_short);
    }
}

static void the_synthetic_model_is_cold_whatever_the_caches(void **unused)
{
    (void)unused;
    const char *path = scratch_path("synthetic.gguf");
    assert_status(RUN("quantbench", "synth", path, "--layers=1", "--vocabulary=64", "--types=q8_0"),
                  0);
    for (int mebibytes = 32; mebibytes <= 96; mebibytes *= 3) {
        assert_status(RUN(format_text("HWLOC_SYNTHETIC=l3:1(size=%dMiB) pu:1", mebibytes),
                          "quantbench-model", BRIEFLY, "-m", path, "--configs=int8",
                          "--benchmark_filter=tokens:1/", "--tokens=1", "--quality-tokens=8"),
                      0);
        const json_t *row = row_of("/int8/");
        const double ring = number_at(row, "weight_copies") * number_at(row, "weight_bytes");
        assert_in_range((uint64_t)ring >> 20, 4 * mebibytes, 4 * mebibytes + 17);
        assert_lacks(read_file(RESULT, NULL), "the caches");
        assert_string_equal(text_at(row, "unrated"), "synthetic");
    }
}

static void a_model_that_the_caches_hold_is_noted(void **unused)
{
    (void)unused;
    const char *const caches[] = {"HWLOC_SYNTHETIC=l3:1(size=64KiB) pu:1",
                                  "HWLOC_SYNTHETIC=l3:1(size=32MiB) pu:1"};
    for (size_t holds = 0; holds < 2; holds++) {
        const struct execution run = RUN(caches[holds], "quantbench-model", BRIEFLY, "-m", f16,
                                         "--configs=f16", "--tokens=1");
        assert_status(run, 0);
        assert_int_equal(strstr(read_file(RESULT, NULL), "smaller than the caches") != NULL, holds);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_configuration_is_rated),
        cmocka_unit_test(configurations_are_tuned_alike_and_say_how),
        cmocka_unit_test(the_synthetic_model_is_cold_whatever_the_caches),
        cmocka_unit_test(a_model_that_the_caches_hold_is_noted),
        cmocka_unit_test(the_bar_moves_while_quality_is_rated),
        cmocka_unit_test(the_layer_that_loses_most_is_named),
        cmocka_unit_test(files_compete_against_the_most_precise),
        cmocka_unit_test(a_corrupted_bf16_backend_is_never_recommended),
        cmocka_unit_test(what_a_backend_sets_up_for_a_prompt_is_off_the_clock),
        cmocka_unit_test(each_kind_of_fault_costs_only_its_rows),
        cmocka_unit_test(other_models_are_replayed),
        cmocka_unit_test(a_replay_recommends_only_what_loses_nothing),
        cmocka_unit_test(embedders_and_rerankers_do_not_generate),
        cmocka_unit_test(a_larger_conversion_is_never_advised_as_more_accurate),
        cmocka_unit_test(each_limit_stands_until_it_is_changed),
        cmocka_unit_test(without_llama_cpp_the_answer_says_how_to_get_it),
        cmocka_unit_test(token_files_are_read_as_people_save_them),
        cmocka_unit_test(memory_is_bounded),
        cmocka_unit_test(what_does_not_fit_is_not_recommended),
        cmocka_unit_test(bad_input_is_refused),
        cmocka_unit_test(a_configuration_that_is_wrong_on_some_threads_has_no_speed),
        cmocka_unit_test(every_token_count_gets_its_answer),
        cmocka_unit_test(the_ids_are_those_of_our_text_whatever_the_arithmetic),
        cmocka_unit_test(a_part_of_the_model_or_a_few_tokens_give_no_verdict),
        cmocka_unit_test(a_cosine_near_the_limit_is_called_borderline),
        cmocka_unit_test(few_layers_are_copied_so_that_they_come_from_memory),
    };
    return cmocka_run_group_tests(tests, write_models, NULL);
}
