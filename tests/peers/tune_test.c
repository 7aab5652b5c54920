/* quantbench tune on tiny models, with a stand-in for llama-server. */
#include <string.h>
#include <sys/stat.h>

#include "tests/support/sample_run.h"
#include "tests/support/transformer.h"

#define TUNE(...)                                                                                \
    RUN(path, tune, "-o", folder, "--threads=1", "--precision=50%", UNLESS_GIVEN("--prompt=96"), \
        UNLESS_GIVEN("--configs=q8_0,q4_k_m,q4_0"), __VA_ARGS__)

/* It takes `BALLAST` MiB, and `DELAY` seconds for a request. It logs their bodies, and fails them
 * if `REFUSES` is set. */
static const char stand_in[] =
    "#!/usr/bin/python3\n"
    "import http.server, os, sys, time\n"
    "ballast = bytearray(b'x') * (int(os.environ.get('BALLAST', 0)) << 20)\n"
    "log = open(os.path.dirname(sys.argv[0]) + '/requests', 'wb', 0)\n"
    "log.write(' '.join(sys.argv).encode())\n"
    "class Handler(http.server.BaseHTTPRequestHandler):\n"
    "    def do_GET(self, status=200): self.send_response(status); self.end_headers()\n"
    "    def do_POST(self):\n"
    "        log.write(self.rfile.read(int(self.headers['Content-Length'])))\n"
    "        time.sleep(float(os.environ.get('DELAY', 0)))\n"
    "        self.do_GET(500 if 'REFUSES' in os.environ else 200)\n"
    "http.server.HTTPServer(('127.0.0.1', int(sys.argv[-1])), Handler).serve_forever()\n";

static const char *decoder, *reranker, *tune, *path, *folder;

/* The programs are copied, so that no real server lies beside them. */
static int prepare(void **unused)
{
    (void)unused;
    struct tiny_model model = {"qwen3", QB_F32, .layers = 2, .has_tokenizer = true};
    decoder = write_tiny_model("it's mine.gguf", model);
    model.pooling = 4;
    reranker = write_tiny_model("reranker.gguf", model);
    assert_status(RUN("sh", "-c", "cp \"$1\"/bin/quantbench* \"$2\" && ln -s \"$1\"/lib \"$2\"/..",
                      "sh", build_path(""), scratch_directory("copy/bin")),
                  0);
    tune = scratch_path("copy/bin/quantbench-tune");
    chmod(scratch_text("server/llama-server", stand_in), 0755);
    return 0;
}

static int start_afresh(void **unused)
{
    (void)unused;
    static int count;
    folder = scratch_path(format_text("out %d", ++count));
    path = format_text("PATH=%s", scratch_path("server"));
    return 0;
}

static json_t *results(void)
{
    return read_json(format_text("%s/tune.json", folder));
}

/* NULL if no row has that flag. */
static const json_t *row_that_is(const char *flag)
{
    size_t i;
    json_t *row;
    json_array_foreach(json_object_get(results(), "benchmarks"), i, row)
        if (json_is_true(json_object_get(row, flag)))
            return row;
    return NULL;
}

static void it_ends_with_one_file_and_a_command_that_was_tried(void **unused)
{
    (void)unused;
    const struct execution run = TUNE("-m", decoder, "--answer=40", "--slots=3");
    assert_status(run, 0);
    const json_t *best = row_that_is("recommended"), *stock = row_that_is("baseline");
    assert_string_equal(text_at(stock, "config"), "q4_k_m");
    assert_true(json_is_false(json_object_get(stock, "imatrix")));
    assert_true(number_at(best, "kl_divergence") <= number_at(stock, "kl_divergence"));
    assert_true(number_at(best, "kl_divergence_high") > number_at(best, "kl_divergence"));
    assert_true(number_at(best, "quality_depth") == 96 + 40);
    assert_true(number_at(find_row(results(), "/int8/"), "quality_cosine") > 0.99);
    assert_true(number_at(best, "requests_per_minute") > 0);
    assert_true(json_is_true(json_object_get(best, "served")));
    assert_true(number_at(best, "handling_seconds") >= 0); /* though the stand-in is the quicker */
    assert_true(count_rows(results(), "tune/llama.cpp+native/q4_k_m-imatrix/") > 0);
    assert_true(count_rows(results(), "/cache:q8_0/") > 0);
    assert_true(count_rows(results(), "depth/baseline/generation/") > 0);

    const char *command = text_at(best, "serve_command");
    const char *requests = read_file(scratch_path("server/requests"), NULL);
    assert_contains(command, " -np 3 --cache-ram 0 ");
    assert_contains(requests, strstr(command, " -c 768 "));
    assert_contains(requests, "\"n_predict\":40");
    assert_contains(requests, "{\"content\":\""); /* text, or the peak would lack the tokenizer */
    assert_true(file_exists(format_text("%s/%s", folder, text_at(best, "file"))));
    assert_int_equal(count_entries(folder), 4 + json_is_true(json_object_get(best, "imatrix")));
    assert_lacks(read_file(format_text("%s/tune.json", folder), NULL), scratch_path(""));
    assert_contains(unwrapped(run.out),
                    "For 3 clients, with prompts of 96 tokens and answers of 40");

    const struct execution again = RUN("quantbench", "report", folder);
    assert_contains(unwrapped(again.out), "For 3 clients");
    assert_true(file_exists(format_text("%s/requests.svg", folder)));
    assert_true(file_exists(format_text("%s/speed-by-depth.svg", folder)));
}

static void the_real_servers_ram_decides_what_fits(void **unused)
{
    (void)unused;
    const struct execution run = RUN("BALLAST=200", path, tune, "-o", folder, "-m", decoder,
                                     "--threads=1", "--configs=as-stored", "--fit-in=150M");
    assert_status(run, 1);
    assert_null(row_that_is("recommended"));
    assert_contains(unwrapped(run.out), "Nothing that is accurate enough fits in 150 MiB");
    assert_lacks(unwrapped(run.out), "The model does not fit"); /* a candidate is not the model */
    assert_contains(unwrapped(run.out), "assumes a chat");
    assert_int_equal(count_entries(folder), 3);
}

static void the_real_servers_own_time_is_in_the_promise(void **unused)
{
    (void)unused;
    const struct execution run =
        RUN("DELAY=0.1", path, tune, "-o", folder, "-m", decoder, "--threads=1",
            "--configs=as-stored", "--precision=50%", "--prompt=16", "--answer=4", "--slots=2",
            "--timeout=3" /* for each reply, not for all */);
    const json_t *best = row_that_is("recommended");
    assert_true(number_at(best, "handling_seconds") > 0.05 / 4);
    assert_true(number_at(best, "requests_per_minute") < 60 / 0.05);
    assert_true(number_at(row_that_is("baseline"), "requests_per_minute") < 60 / 0.05);
    assert_contains(unwrapped(run.out), "of its time, and are in the rate");
}

static void without_a_working_server_the_ram_is_an_estimate(void **unused)
{
    (void)unused;
    struct execution run = RUN("REFUSES=1", path, tune, "-o", folder, "-m", decoder, "--threads=1",
                               "--configs=as-stored", "--prompt=16", "--answer=8");
    assert_contains(unwrapped(run.out), "an estimate with a margin, as llama-server did not serve");
    path = "PATH=/nonexistent";
    run = TUNE("-m", reranker, "--slots=2");
    assert_status(run, 0);
    assert_contains(unwrapped(run.out), "an estimate with a margin, as there is no llama-server");
    assert_contains(unwrapped(run.out), "The rate is the model's alone");
    const json_t *best = row_that_is("recommended");
    assert_contains(text_at(best, "serve_command"), " --reranking ");
    assert_true(number_at(best, "kendall_tau") >=
                number_at(row_that_is("baseline"), "kendall_tau"));
}

static void a_strict_limit_is_kept_and_the_users_file_can_win(void **unused)
{
    (void)unused;
    assert_status(TUNE("-m", decoder, "--answer=8", "--configs=q4_0", "--max-kl=0"), 0);
    assert_string_equal(text_at(row_that_is("recommended"), "file"), "it's mine.gguf");
    assert_int_equal(count_entries(folder), 3);
}

static void any_time_limit_ends_with_an_answer_or_a_reason(void **unused)
{
    (void)unused;
    for (int tenths = 20; tenths < 30; tenths += 2) {
        const struct execution run =
            TUNE("-m", decoder, "--answer=8", format_text("--max-time=%.1f", tenths / 10.0));
        assert_true(run.status == 0 || run.status == 2);
        assert_contains(run.status ? run.err : run.out,
                        run.status ? "nothing was measured" : "Serve ");
    }
}

static void a_wrong_runtime_gets_no_time_and_no_file(void **unused)
{
    (void)unused;
    const char *plugins = scratch_directory("wrong/lib/quantbench");
    assert_status(RUN("sh", "-c",
                      ("cp -r \"$1\" \"$2/../..\" && ln -s \"$3\"/lib/quantbench/* \"$2\" && "
                       "ln -sf \"$3/tests/corrupted_runtime.so\" \"$2/llama.cpp.so\""),
                      "sh", scratch_path("copy/bin"), plugins, build_path("")),
                  0);
    const char *const faults[] = {"FAULT=product", "FAULT=unwatched"};
    for (size_t i = 0; i < QB_COUNT(faults); i++) {
        assert_status(
            RUN(faults[i], format_text("RUNTIME=%s", build_path("lib/quantbench/llama.cpp.so")),
                path, scratch_path("wrong/bin/quantbench-tune"), "-m", decoder, "-o", folder),
            1);
        assert_int_equal(count_rows(results(), "/REJECTED"), 1);
        assert_null(row_that_is("recommended"));
        assert_int_equal(count_entries(folder), 3);
    }
}

static void bad_input_is_refused_before_any_work(void **unused)
{
    (void)unused;
    assert_refused(TUNE("-m", decoder, "--answer=100000"), "is too long for");
    assert_refused(TUNE("-m", reranker, "--answer=8"), "--answer is for models that generate");
    assert_refused(TUNE("-m", reranker, "--max-kl=1"), "give --min-ranking");
    assert_refused(TUNE("--slots=2"), "--model");
    const char *mine = format_text("%s/it's mine-Q8_0.gguf", strrchr(folder, '/') + 1);
    scratch_text(mine, "the user's");
    assert_refused(TUNE("-m", decoder), "is there already");
    assert_string_equal(read_file(scratch_path(mine), NULL), "the user's");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(it_ends_with_one_file_and_a_command_that_was_tried, start_afresh),
        cmocka_unit_test_setup(the_real_servers_ram_decides_what_fits, start_afresh),
        cmocka_unit_test_setup(the_real_servers_own_time_is_in_the_promise, start_afresh),
        cmocka_unit_test_setup(without_a_working_server_the_ram_is_an_estimate, start_afresh),
        cmocka_unit_test_setup(a_strict_limit_is_kept_and_the_users_file_can_win, start_afresh),
        cmocka_unit_test_setup(any_time_limit_ends_with_an_answer_or_a_reason, start_afresh),
        cmocka_unit_test_setup(a_wrong_runtime_gets_no_time_and_no_file, start_afresh),
        cmocka_unit_test_setup(bad_input_is_refused_before_any_work, start_afresh),
    };
    return cmocka_run_group_tests(tests, prepare, NULL);
}
