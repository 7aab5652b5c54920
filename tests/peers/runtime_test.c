/* llama.cpp as a backend of quantbench-model, on tiny models. */
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/sample_run.h"
#include "tests/support/support.h"
#include "tests/support/transformer.h"

#define RESULT scratch_path("model.json")
#define BRIEFLY                                                                     \
    "--threads=1", "--tokens=16", "--quality-tokens=64", "--benchmark_min_time=1x", \
        "--benchmark_repetitions=1", "--benchmark_out", RESULT
#define MODEL(...) RUN("quantbench-model", BRIEFLY, __VA_ARGS__)
#define LLAMA(...) MODEL("--backends=llama.cpp", __VA_ARGS__)

static const char *decoder, *mixture, *embedder, *reranker;

static int write_models(void **unused)
{
    (void)unused;
    setenv("OMP_WAIT_POLICY", "passive", 1); /* other tests run meanwhile */
    setenv("TMPDIR", scratch_directory("scratch"), 1);
    struct tiny_model model = {"qwen3", QB_F32, .layers = 2, .has_tokenizer = true};
    decoder = write_tiny_model("it's mine.gguf", model);
    model.pooling = 3;
    embedder = write_tiny_model("embedder.gguf", model);
    model.pooling = 4;
    reranker = write_tiny_model("reranker.gguf", model);
    mixture = write_tiny_model("mixture.gguf", (struct tiny_model){"llama", QB_F32, 2, .experts = 5,
                                                                   .has_tokenizer = true});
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

static void assert_near(const char *key, const char *part, const char *other, double tolerance)
{
    const double value = number_at(row_of(part), key), wanted = number_at(row_of(other), key);
    if (fabs(value / wanted - 1) > tolerance)
        fail_msg("%s is %g for %s, and %g for %s", key, value, part, wanted, other);
}

static void it_joins_by_default_and_answers_first(void **unused)
{
    (void)unused;
    const struct execution run =
        MODEL("-m", decoder, "--tokens=1,16", "--configs=int8,q4_0,q4_k_m,int8-f16");
    assert_status(run, 0);
    assert_int_equal(count_rows(read_json(RESULT), "model/llama.cpp/"), 6);
    assert_int_equal(count_rows(read_json(RESULT), "model/native/"), 6);
    assert_contains(unwrapped(run.out), "What to use In llama.cpp, use ");
    assert_contains(unwrapped(run.out), "llama-quantize ");
    assert_contains(unwrapped(run.out), "-m 'it'\\''s mine-Q");
    assert_lacks(run.out, "make peers");

    const json_t *row = row_of("llama.cpp/int8/tokens:1/");
    assert_string_equal(text_at(row, "phase"), "generation");
    assert_contains(text_at(row, "command"), " Q8_0 && llama-server -m ");
    assert_in_range((uint64_t)number_at(row, "peak_rss_bytes") >> 20, 5, 500);
    const double layer =
        TINY_HIDDEN * (2.0 * TINY_HEAD * (TINY_HEADS + TINY_KV_HEADS) + 3 * TINY_WIDE);
    assert_true(number_at(row, "multiply_adds_per_token") ==
                2 * layer + TINY_HIDDEN * TINY_VOCABULARY);
    assert_true(number_at(row, "kl_divergence") > 0);
    assert_true(number_at(row, "kl_divergence") <
                number_at(row_of("llama.cpp/q4_0/"), "kl_divergence") / 10);
    assert_int_equal(count_entries(scratch_path("scratch")), 0);
}

static void each_backend_has_its_own_winner(void **unused)
{
    (void)unused;
    assert_status(MODEL("-m", decoder, "--configs=f32"), 0);
    assert_true(is_true("llama.cpp/", "recommended_for_backend") &&
                is_true("/native/", "recommended_for_backend"));
    assert_int_equal(is_true("llama.cpp/", "recommended") + is_true("+native/", "recommended") +
                         is_true("/native/", "recommended"),
                     1);
}

static struct execution with_fault(const char *fault, const char *model)
{
    return RUN(format_text("FAULT=%s", fault),
               format_text("RUNTIME=%s", build_path("lib/quantbench/llama.cpp.so")),
               "quantbench-model", BRIEFLY, "-m", model, "--configs=int8", "--min-cosine=0",
               "--max-kl=99", "--backends", build_path("tests/corrupted_runtime.so"));
}

static void a_corrupted_runtime_is_rejected(void **unused)
{
    (void)unused;
    const char *const cases[][3] = {
        {"product", decoder, "blk.1.attn_v.weight: y["},
        {"last-token", decoder, "on the model's activations"},
        {"expert", mixture, "_exps.weight: y["},
        {"blind", decoder, "no weight product"},
        {"unwatched", decoder, "another output than the pass that was checked"},
        {"idle", decoder, "NaN"},
        {"crash", decoder, "it crashed"},
        {"tokenizer", embedder, "it crashed"},
    };
    assert_status(with_fault("none", decoder), 0);
    assert_status(with_fault("none", mixture), 0);
    for (size_t i = 0; i < QB_COUNT(cases); i++) {
        const struct execution run = with_fault(cases[i][0], cases[i][1]);
        assert_status(run, 1);
        assert_contains(text_at(row_of("/REJECTED"), "error_message"), cases[i][2]);
        assert_true(number_at(row_of("/REJECTED"), "real_time") == 0);
        assert_lacks(run.out, "llama-server");
    }
}

static void our_kernels_join_on_one_file(void **unused)
{
    (void)unused;
    const struct execution run = MODEL("-m", mixture, "--min-cosine=0", "--max-kl=99");
    assert_status(run, 0);
    assert_int_equal(count_rows(read_json(RESULT), "model/llama.cpp+native/"), 1);
    const json_t *row = row_of("llama.cpp+native/int8/");
    assert_in_range((uint64_t)(100 * number_at(row, "accelerated_share")), 95, 99); /* no router */
    assert_string_equal(text_at(row, "inner_backend"), "native");
    assert_near("weight_bytes", "llama.cpp+native/int8/", "llama.cpp/int8/", 0);
    assert_contains(text_at(row, "command"), " && quantbench accelerate -- llama-server -m ");
    assert_true(json_is_true(json_object_get(row, "flash_attention")));
}

static struct execution with_modest(const char *fault, const char *model, const char *configs)
{
    return RUN(format_text("FAULT=%s", fault),
               format_text("NATIVE=%s", build_path("lib/quantbench/native.so")), "quantbench-model",
               BRIEFLY, "-m", model, "--min-cosine=0", "--max-kl=99", configs,
               format_text("--backends=llama.cpp+%s", build_path("tests/modest_backend.so")));
}

static void a_backend_inside_it_is_gated(void **unused)
{
    (void)unused;
    assert_contains(with_modest("none", mixture, "--configs=int8").out,
                    "/tests/modest_backend.so ");
    assert_lacks(read_file(RESULT, NULL), build_path(""));
    assert_status(with_modest("product", decoder, "--configs=int8"), 1);
    assert_contains(text_at(row_of("llama.cpp+modest/int8/"), "error_message"), ".weight: y[");
    assert_status(with_modest("attention", decoder, "--configs=int8"), 1);
    assert_contains(text_at(row_of("llama.cpp+modest/int8/"), "error_message"), ": at token ");
    assert_status(with_modest("rounds", decoder, "--configs=f32"), 1);
    assert_status(with_modest("declares", decoder, "--configs=f32"), 0);
    assert_true(number_at(row_of("llama.cpp+modest/"), "kl_divergence") > 0);
    with_modest("declines", decoder, "--configs=int8");
    assert_contains(text_at(row_of("llama.cpp+modest/"), "skip_message"), "declines all");

    assert_refused(MODEL("-m", decoder, "--backends=llama.cpp+./nothing.so"),
                   "./nothing.so: no such");
    assert_refused(MODEL("-m", decoder, "--backends=llama.cpp+llama.cpp"), "qb_backend_entry");
    RUN(format_text("GGML_BACKEND_PATH=%s", build_path("lib/quantbench/libggml-quantbench.so")),
        "quantbench-model", BRIEFLY, "-m", decoder, "--configs=f32", "--backends=llama.cpp");
    assert_int_equal(count_rows(read_json(RESULT), "model/llama.cpp/"), 1);
}

static void both_passes_agree_on_a_text(void **unused)
{
    (void)unused;
    const char *lines = scratch_text("lf.txt", "Rain fell all day.\n\nThe river rose, slowly.\n");
    assert_status(MODEL("-m", decoder, "--configs=f32", "--text", lines), 0);
    assert_near("perplexity", "/native/", "llama.cpp/", 0.05);
    const double perplexity = number_at(row_of("/native/"), "perplexity");

    const char *saved = scratch_text(
        "crlf.txt", "\xEF\xBB\xBFRain fell all day.\r\n\r\nThe river rose, slowly.\r\n");
    assert_status(MODEL("-m", decoder, "--configs=f32", "--backends=native", "--text", saved), 0);
    assert_true(number_at(row_of("/native/"), "perplexity") == perplexity);
    assert_contains(LLAMA("-m", decoder, "--configs=f32", "--text=README.md").out,
                    "the text's first 64 tokens");
}

static void ranking_is_measured_and_can_be_required(void **unused)
{
    (void)unused;
    const char *set = "";
    for (int q = 0; q < 4; q++) {
        set = format_text("%s{\"query\": \"q%d\", \"documents\": [", set, q);
        for (int d = 0; d < 12; d++)
            set = format_text("%s\"item %d\"%s", set, 37 * d + q, d < 11 ? ", " : "]}\n");
    }
    const char *path = scratch_text("ranking.jsonl", set);
    const char *const models[] = {embedder, reranker}, *const flags[] = {" --embeddings ",
                                                                         " --reranking "};
    for (size_t i = 0; i < QB_COUNT(models); i++) {
        const struct execution run = MODEL("-m", models[i], "--configs=f32,q4_0", "--ranking", path,
                                           "--min-cosine=0", "--max-kl=99", "--min-ranking=0.99");
        assert_status(run, 0);
        assert_contains(unwrapped(run.out), "In llama.cpp, use f32");
        assert_contains(run.out, flags[i]);
        assert_true(is_true("/native/f32/", "recommended_for_backend"));
        assert_true(number_at(row_of("llama.cpp/f32/"), "top5_agreement") == 1);
        assert_in_range((uint64_t)(100 * number_at(row_of("llama.cpp/q4_0/"), "kendall_tau")), 40,
                        98);
        assert_near("kendall_tau", "/native/q4_0/", "llama.cpp/q4_0/", 0.25);
    }
    LLAMA("-m", reranker, "--configs=q4_0", "--ranking", path);
    assert_true(number_at(row_of("/q4_0/"), "min_ranking") == 0.95);
    assert_refused(LLAMA("-m", reranker, "--text=README.md"), "--ranking");
    assert_refused(
        LLAMA("-m", embedder, "--ranking", scratch_text("bad", "\n{\"query\": \"q\"}\n")),
        "line 2");
}

static void the_server_has_room_for_an_answer_and_cannot_grow(void **unused)
{
    (void)unused;
    const struct execution run = LLAMA("-m", decoder, "--configs=f16", "--tokens=512");
    const json_t *row = row_of("/f16/tokens:512/");
    assert_contains(text_at(row, "serve_command"),
                    " -c 768 -np 1 --cache-ram 0 -ctxcp 0 -dev none");
    const double peak = number_at(row, "peak_rss_bytes");
    assert_true(number_at(row, "server_rss_bytes") > peak + 0x1p23);
    assert_contains(unwrapped(run.out), format_text("llama.cpp takes up to %.1f MiB to serve f16",
                                                    number_at(row, "server_rss_bytes") / 0x1p20));
    assert_contains(run.out, scratch_path("it"));
    assert_lacks(read_file(RESULT, NULL), scratch_path(""));
    assert_status(LLAMA("-m", decoder, "--configs=f16", "--tokens=512",
                        format_text("--fit-in=%.0f", peak + 0x1p23)),
                  1);
}

static void texts_are_cut_before_they_are_framed(void **unused)
{
    (void)unused;
    const char *path = write_tiny_model(
        "templated.gguf",
        (struct tiny_model){"qwen3", QB_F32, 1, .pooling = 4, .has_tokenizer = true,
                            .rerank_template = "{query}:{document}END"});
    const char *set = scratch_text(
        "long.jsonl",
        format_text("{\"query\": \"%0900d\", \"documents\": [\"ab\", \"cd\", \"%0700d\"]}\n"
                    "{\"query\": \"q\", \"documents\": [\"same\", \"same\"]}\n"
                    "{\"query\": \"%0900d\", \"documents\": [\"x\", \"yz\"]}\n",
                    1, 2, 3));
    const char *saved = scratch_path("ids.txt");
    const struct execution run =
        LLAMA("-m", path, "--configs=f32", "--ranking", set, "--save-tokens", saved);
    assert_contains(read_file(saved, NULL),
                    format_text("\n%d\n%d\n%d\n%d\n%d\n%d\n%d\n", 3 + '0', 3 + ':', 3 + 'y',
                                3 + 'z', 3 + 'E', 3 + 'N', 3 + 'D'));
    assert_true(number_at(row_of("/f32/"), "cut_texts") == 5);
    assert_true(number_at(row_of("/f32/"), "tied_queries") == 1);
    assert_contains(unwrapped(run.out), "leaves out 1 of the queries");

    set = scratch_text("tied.jsonl",
                       format_text("{\"query\": \"%090d\", \"documents\": [\"a\", \"a\"]}", 1));
    assert_status(LLAMA("-m", path, "--configs=f32", "--ranking", set), 0);
    assert_null(json_object_get(row_of("/f32/"), "kendall_tau"));
    assert_false(is_true("/f32/", "recommended"));
}

static void a_text_is_read_as_a_server_reads_it_and_only_as_far_as_needed(void **unused)
{
    (void)unused;
    const char *saved = scratch_path("ids.txt");
    const char *text = scratch_text("markup.txt", format_text("a</s>b%09000d", 1));
    assert_status(
        RUN("FAULT=long-text", format_text("RUNTIME=%s", build_path("lib/quantbench/llama.cpp.so")),
            "quantbench-model", BRIEFLY, "-m", decoder, "--configs=f32", "--text", text,
            "--save-tokens", saved, "--backends", build_path("tests/corrupted_runtime.so")),
        0);
    assert_contains(read_file(saved, NULL), format_text("\n%d\n2\n", 3 + 'a'));
}

static void a_batch_beyond_the_context_is_split_and_a_prompt_skipped(void **unused)
{
    (void)unused;
    assert_status(LLAMA("-m", embedder, "--configs=as-stored", "--tokens=1100"), 0);
    assert_contains(text_at(row_of("/tokens:1100/"), "command"), "-c 2304 -b 2304 -ub 2304 -np 3 ");
    LLAMA("-m", decoder, "--configs=as-stored", "--tokens=1100");
    assert_contains(text_at(row_of("/tokens:1100/"), "skip_message"), "only 1024 tokens");
}

static void files_are_kept_only_on_request(void **unused)
{
    (void)unused;
    const char *folder = scratch_path("kept");
    assert_lacks(
        LLAMA("-m", mixture, "--configs=int8", "--min-cosine=0", "--max-kl=99", "--keep", folder)
            .out,
        "llama-quantize");
    const char *kept = scratch_path("kept/mixture-Q8_0.gguf");
    assert_refused(LLAMA("-m", mixture, "--configs=int8", "--keep", folder), "is there already");

    const struct execution run = LLAMA("-m", kept, "--configs=int8,q4_0");
    assert_null(json_object_get(row_of("/int8/"), "convert_command"));
    assert_contains(text_at(row_of("/q4_0/"), "convert_command"), "--allow-requantize");
    assert_contains(unwrapped(run.out), format_text(" -m %s ", kept));

    const pid_t process =
        start_program((const char *[]){"quantbench-model", "-m", decoder, "--backends=llama.cpp",
                                       "--benchmark_min_time=60s", NULL});
    const char *descriptors = format_text("ls -l /proc/%d/fd", (int)process);
    for (int tries = 0; !strstr(RUN("sh", "-c", descriptors).out, "/scratch/"); tries++) {
        assert_true(tries < 1000);
        usleep(20000);
    }
    kill(process, SIGKILL);
    finish_program(process);
    assert_int_equal(count_entries(scratch_path("scratch")), 0);
}

static void an_importance_matrix_makes_better_files(void **unused)
{
    (void)unused;
    const char *path = scratch_path("imatrix.gguf"), *const flags[] = {"--save-imatrix",
                                                                       "--imatrix"};
    LLAMA("-m", mixture, "--configs=q4_0");
    const double stock = number_at(row_of("/q4_0/"), "kl_divergence");
    double better[2];
    for (size_t i = 0; i < QB_COUNT(flags); i++) {
        LLAMA("-m", mixture, "--configs=q4_0,int8", flags[i], path);
        better[i] = number_at(row_of("/q4_0/"), "kl_divergence");
        assert_string_equal(
            text_at(row_of("/q4_0/"), "convert_command"),
            "llama-quantize --imatrix imatrix.gguf mixture.gguf mixture-Q4_0-imatrix.gguf Q4_0");
        assert_true(is_true("/q4_0/", "imatrix") && !is_true("/int8/", "imatrix"));
    }
    assert_true(better[0] < stock && better[0] == better[1]);
    assert_refused(LLAMA("-m", decoder, "--imatrix", mixture), "no importance matrix");
    assert_refused(LLAMA("-m", decoder, "--save-imatrix", mixture), "is there already");

    LLAMA("-m", decoder, "--configs=q5_0,q4_k_s,iq4_nl,iq4_xs,q3_k_m", "--imatrix", path);
    assert_int_equal(count_rows(read_json(RESULT), "/threads:1/"),
                     0); /* neither skipped nor wrong */
    assert_true(number_at(row_of("/q3_k_m/"), "weight_bytes") <
                number_at(row_of("/q5_0/"), "weight_bytes"));
}

static void what_does_not_fit_is_skipped_or_takes_turns(void **unused)
{
    (void)unused;
    LLAMA("-m", decoder, "--configs=int8", "--max-memory=100M");
    assert_contains(text_at(row_of("/int8/"), "skip_message"), "--max-memory is 100 MiB");
    assert_status(LLAMA("-m", decoder, "--configs=f16,int8", "--max-memory=140M",
                        "--benchmark_repetitions=2"),
                  0);
    assert_string_equal(text_at(row_of("/int8/"), "gate"), "passed");
    assert_status(LLAMA("-m", decoder, "--configs=int8", "--fit-in=1M"), 1);
    assert_refused(
        RUN("TMPDIR=/nowhere", "quantbench-model", BRIEFLY, "-m", decoder, "--configs=f32,int8"),
        "/nowhere");
}

static void a_file_that_it_cannot_load_costs_only_its_rows(void **unused)
{
    (void)unused;
    const char *path =
        write_tiny_model("new.gguf", (struct tiny_model){"brand-new", QB_F16, .layers = 1});
    const struct execution run = MODEL("-m", path, "--configs=f16");
    assert_status(run, 0);
    assert_contains(unwrapped(run.out), "Not tried in llama.cpp: f16 (llama.cpp cannot load it");
    assert_refused(MODEL("-m", path, "--text=README.md"), "--text needs a tokenizer");
    assert_refused(RUN("quantbench", "check", "llama.cpp"), "it runs whole models");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_joins_by_default_and_answers_first),
        cmocka_unit_test(each_backend_has_its_own_winner),
        cmocka_unit_test(a_corrupted_runtime_is_rejected),
        cmocka_unit_test(our_kernels_join_on_one_file),
        cmocka_unit_test(a_backend_inside_it_is_gated),
        cmocka_unit_test(both_passes_agree_on_a_text),
        cmocka_unit_test(ranking_is_measured_and_can_be_required),
        cmocka_unit_test(the_server_has_room_for_an_answer_and_cannot_grow),
        cmocka_unit_test(texts_are_cut_before_they_are_framed),
        cmocka_unit_test(a_text_is_read_as_a_server_reads_it_and_only_as_far_as_needed),
        cmocka_unit_test(a_batch_beyond_the_context_is_split_and_a_prompt_skipped),
        cmocka_unit_test(files_are_kept_only_on_request),
        cmocka_unit_test(an_importance_matrix_makes_better_files),
        cmocka_unit_test(what_does_not_fit_is_skipped_or_takes_turns),
        cmocka_unit_test(a_file_that_it_cannot_load_costs_only_its_rows),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, write_models, NULL);
}
