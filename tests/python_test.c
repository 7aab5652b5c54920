/* Python plug-ins, under the first interpreter that has numpy. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/python.h"
#include "tests/support/support.h"
#include "tests/support/transformer.h"

#define NUMPY "docs/examples/numpy_f32.py"
#define PREPARE "import numpy as np\ndef prepare(weights): return weights.f32()\n"
#define MULTIPLY "def multiply(w, x, threads): return x @ w.T\n"

static const char *plugin(const char *source)
{
    need_python();
    return scratch_text("it's mine.py", source);
}

#define GEMM(backend, ...)                                                                       \
    RUN("quantbench-gemm", "--backends", backend, UNLESS_GIVEN("--types=f32"),                   \
        UNLESS_GIVEN("--shapes=24x64"), UNLESS_GIVEN("--tokens=3"), UNLESS_GIVEN("--threads=1"), \
        "--benchmark_dry_run", "--benchmark_format=json", __VA_ARGS__)

static json_t *row_of(struct execution run, const char *part)
{
    return find_row(parse_json(run.out), part);
}

static void one_function_offers_attention(void **unused)
{
    (void)unused;
    need_python();
    const struct execution right = RUN("quantbench", "check", "docs/examples/numpy_attention.py",
                                       "--types=f16,q8_0", "--quick");
    assert_status(right, 0);
    assert_contains(right.out, "F16 cache    passed");
    assert_contains(right.err, "Q8_0 cache is skipped");
    const struct execution wrong =
        RUN("quantbench", "check", plugin("def attend(q, k, v, mask, scale, threads): return q\n"),
            "--types=f32", "--quick");
    assert_status(wrong, 1);
    assert_contains(wrong.err, "REJECTED: F32 cache, attention with a causal mask");
}

static void two_functions_pass_check_and_model(void **unused)
{
    (void)unused;
    need_python();
    const struct execution check = RUN("quantbench", "check", NUMPY, "--types=q4_k", "--quick");
    assert_status(check, 0);
    assert_contains(check.out, "Q4_K         passed");

    const char *model =
        write_tiny_model("tiny.gguf", (struct tiny_model){"qwen3", QB_F16, .layers = 2});
    const struct execution run =
        RUN("quantbench-model", "--model", model, "--backends", NUMPY, "--configs=f16",
            "--tokens=1", "--threads=1", "--benchmark_dry_run", "--benchmark_format=json");
    assert_status(run, 0);
    assert_string_equal(text_at(row_of(run, "numpy_f32"), "gate"), "passed");
    assert_true(number_at(row_of(run, "numpy_f32"), "empty_call_seconds") > 0);
}

/* It decodes Q8_0 in every call, from the blocks, so they must outlive prepare(). */
static void arrays_are_shared(void **unused)
{
    (void)unused;
    const char *path =
        plugin("import numpy as np\nversion = 'v7'\n"
               "def prepare(weights):\n"
               "    if weights.type != 'Q8_0': raise NotImplementedError('only Q8_0')\n"
               "    b = weights.blocks\n"
               "    assert b.shape == (weights.n, weights.k // 32 * 34) and b.dtype == np.uint8\n"
               "    assert not b.flags.writeable and not b.flags.owndata\n"
               "    return b.reshape(weights.n, -1, 34)\n"
               "def multiply(b, x, threads, out):\n"
               "    print('hello')\n"
               "    assert x.dtype == np.float32 and not x.flags.owndata and threads == 1\n"
               "    w = b[..., :2].copy().view('f2').astype('f4') * b[..., 2:].view('i1')\n"
               "    np.matmul(x, w.reshape(len(w), -1).T, out=out)\n");
    const struct execution run = GEMM(path, "--types=q8_0,f16");
    assert_status(run, 0);
    assert_string_equal(text_at(row_of(run, "gemm/it's mine/Q8_0"), "gate"), "passed");
    assert_contains(text_at(row_of(run, "/F16/"), "skip_message"), "only Q8_0");
    assert_contains(text_at(json_object_get(parse_json(run.out), "context"), "backend_it's mine"),
                    "v7, numpy");
    assert_contains(run.err, "hello\n");
}

/* The token count picks the fault, so that one run shows them all, and that each costs one row. */
static void a_fault_is_a_rejection_with_its_cause(void **unused)
{
    (void)unused;
    static const char *const causes[] = {
        "multiply failed: ValueError: two lines",
        "it returned shape (24, 2), not [m, n] = (2, 24): is it transposed?",
        "it returned shape (24,), not [m, n] = (3, 24)",
        "it returned None",
        "it returned complex64 values",
        "SystemExit: 0",
        "it changed its input",
        "it crashed: Aborted",
        "in describe: its rounding has 'x': 'fp8'",
        "outputs are wrong",
    };
    const char *path = plugin(
        PREPARE "import os, sys\n"
                "def describe(w, m): return {'x': 'fp8'} if m == 9 else None\n"
                "def multiply(w, x, threads):\n"
                "    m, y = len(x), x @ w.T\n"
                "    if m == 1: raise ValueError('two\\nlines')\n"
                "    if m == 6: sys.exit(0)\n"
                "    if m == 7: x += 1\n"
                "    if m == 8: os.abort()\n"
                "    return {2: y.T, 3: y[0], 4: None, 5: y * 1j, 10: -y}.get(m, y.tolist())\n");
    const struct execution run = GEMM(path, "--tokens=1,2,3,4,5,6,7,8,9,10,11", "--cache=hot");
    assert_status(run, 1);
    for (size_t i = 0; i < QB_COUNT(causes); i++) {
        const json_t *row = row_of(run, format_text("/M:%zu/", i + 1));
        assert_contains(text_at(row, "error_message"), causes[i]);
        assert_null(json_object_get(row, "empty_call_seconds"));
    }
    assert_string_equal(text_at(row_of(run, "/M:11/"), "gate"), "passed");
    assert_contains(run.err, "Traceback (most recent call last):\n");
    assert_contains(run.err, "it's mine.py\", line 7, in multiply");
    assert_lacks(run.err, "quantbench_calls");
}

#define CHECK(...) RUN(__VA_ARGS__, "--quick", "--types=f32")

static void what_cannot_start_is_refused(void **unused)
{
    (void)unused;
    assert_refused(CHECK("quantbench", "check", "missing.py"), "no such file");
    const struct execution lost =
        CHECK("QUANTBENCH_PYTHON=/no/python", "quantbench", "check", NUMPY);
    assert_status(lost, 2);
    assert_contains(lost.err, "its interpreter is '/no/python'");
    assert_contains(lost.err, "QUANTBENCH_PYTHON");
    static const char *const ways[][2] = {
        {"import no_such_module\n", "has no module named 'no_such_module': install it there"},
        {PREPARE, "defines no function multiply(prepared, x, threads)"},
        {PREPARE MULTIPLY "rounding = {'z': 1}\n", "has no use for 'z': the keys are x, w"},
        {PREPARE MULTIPLY "rounding = {'x_group': 0.5}\n", "not a count of values, 'row'"},
    };
    for (size_t i = 0; i < QB_COUNT(ways); i++)
        assert_refused(CHECK("quantbench", "check", plugin(ways[i][0])), ways[i][1]);
    const struct execution broken = CHECK("quantbench", "check", plugin("def prepare(:\n"));
    assert_status(broken, 2);
    assert_contains(broken.err, "mine.py: SyntaxError: ");
}

/* As saved on Windows, named after a module that it imports, and beside another. */
static void a_file_works_as_people_save_it(void **unused)
{
    (void)unused;
    need_python();
    scratch_text("saved/kernel.py", PREPARE MULTIPLY);
    const char *path = scratch_text("saved/fractions.py",
                                    "\xEF\xBB\xBF"
                                    "from fractions import Fraction\r\nfrom kernel import *\r\n"
                                    "if __name__ == '__main__': raise SystemExit\r\n");
    assert_status(GEMM(path, NULL), 0);
}

/* docs/plugins.md's worked example, and its cure. */
static void raw_bf16_is_rejected_and_diagnosed(void **unused)
{
    (void)unused;
    need_python();
    static const char raw[] = "docs/examples/numpy_raw_bf16.py";
    const char *cured =
        scratch_text("cured.py", RUN("sed", "s/return y /return widen(y, kind)/", raw).out);
    const struct execution run = GEMM(format_text("%s,%s", raw, cured), "--types=bf16,f16,f32",
                                      "--shapes=1024x512", "--tokens=64");
    assert_status(run, 1);
    const json_t *results = parse_json(run.out), *row = find_row(results, "/REJECTED");
    assert_int_equal(count_rows(results, "gemm/"), 6);
    assert_int_equal(count_rows(results, "/REJECTED") + count_rows(results, "/SKIPPED"), 1);
    assert_contains(text_at(row, "name"), "numpy_raw_bf16/BF16/");
    assert_contains(text_at(row, "diagnosis"), "bf16 bits read as f16");
    assert_true(number_at(row, "real_time") == 0);
}

/* Each field is where the header has it. */
static void every_declaration_reaches_the_row(void **unused)
{
    (void)unused;
    const char *path = plugin(
        PREPARE MULTIPLY
        "def describe(w, m):\n"
        "    if m == 2: return {'y': 'bf16', 'sums': 'f16', 'kernel': 'k', 'isa': 'i', 'warning': "
        "'w'}\n"
        "    return {'x': 'int8', 'x_group': np.int64(64), 'x_asymmetric': True, 'x_levels': 128,\n"
        "            'w': 'int8', 'w_group': 'row'}\n");
    const struct execution run = GEMM(path, "--tokens=2,3");
    const json_t *floats = row_of(run, "/M:2/"), *integers = row_of(run, "/M:3/");
    assert_string_equal(text_at(floats, "rounding"), "y=bf16 sums=f16");
    assert_string_equal(format_text("%s%s%s", text_at(floats, "kernel"), text_at(floats, "isa"),
                                    text_at(floats, "warning")),
                        "kiw");
    assert_string_equal(text_at(integers, "rounding"),
                        "x=int8 x_group=64 x_asymmetric=true x_levels=128 w=int8 w_group=row");
}

static void the_empty_call_is_stated_and_flagged(void **unused)
{
    (void)unused;
    const char *path = plugin(PREPARE "import time\n"
                                      "def multiply(w, x, threads):\n"
                                      "    if len(x) == 8: time.sleep(0.05)\n"
                                      "    return x.dot(w.T)\n");
    const struct execution run =
        RUN("quantbench-gemm", "--backends", format_text("native,%s", path), "--types=f32",
            "--shapes=2x32", "--tokens=2,8", "--threads=1", "--benchmark_min_time=1x",
            "--benchmark_format=json");
    const json_t *quick = row_of(run, "mine/F32/act:f32/M:2/"),
                 *slow = row_of(run, "mine/F32/act:f32/M:8/");
    assert_true(number_at(slow, "empty_call_seconds") > 0);
    assert_true(number_at(slow, "empty_call_share") < 0.05);
    assert_contains(text_at(slow, "label"), "empty call");
    assert_null(json_object_get(slow, "warning"));
    const bool is_over = number_at(quick, "empty_call_share") > 0.05; /* as it is, unless busy */
    assert_int_equal(json_object_get(quick, "warning") != NULL, is_over);
    assert_int_equal(strstr(text_at(quick, "label"), "% of this time") != NULL, is_over);
    assert_null(json_object_get(row_of(run, "native"), "empty_call_seconds"));
}

static void a_pool_of_new_processes_finds_the_plugins_functions(void **unused)
{
    (void)unused;
    assert_status(
        GEMM(plugin("import multiprocessing\n"
                    "def pack(values): return values.copy()\n"
                    "def prepare(weights):\n"
                    "    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
                    "        return pool.apply_async(pack, [weights.f32()]).get(30)\n" MULTIPLY),
             NULL),
        0);
}

/* `cat` ends only when all that have the pipe have. */
static const char *output_until_all_have_ended(const char *last_words)
{
    const char *path =
        plugin(format_text("import atexit, os, subprocess\n"
                           "subprocess.Popen(['sh', '-c', 'sleep 30; echo outlived'])\n"
                           "atexit.register(print, 'handled by', os.getpid())\n"
                           "print('started', os.getpid())\n%s\n" PREPARE MULTIPLY,
                           last_words));
    return RUN("sh", "-c", "\"$@\" 2>&1 | cat", "sh", build_path("bin/quantbench-gemm"),
               "--backends", path, "--types=f32", "--shapes=24x64", "--tokens=3", "-t", "1",
               "--benchmark_dry_run")
        .out;
}

static void its_processes_end_with_it_and_its_exit_handlers_run(void **unused)
{
    (void)unused;
    const char *out = output_until_all_have_ended("");
    assert_contains(out, "started ");
    assert_lacks(out, "outlived");
    for (const char *at = out; (at = strstr(at, "started ")); at++)
        assert_contains(out,
                        format_text("handled by %ld\n", strtol(at + strlen("started "), NULL, 10)));
    out = output_until_all_have_ended("os.kill(os.getppid(), 9); os.read(os.pipe()[0], 1)");
    assert_contains(out, "started ");
    assert_lacks(out, "outlived");
}

static void our_allocator_settings_go_before_the_users(void **unused)
{
    (void)unused;
    const char *path = plugin("import os\nprint(os.environ['MALLOC_CONF'])\n" PREPARE MULTIPLY);
    assert_contains(RUN("MALLOC_CONF=narenas:2", "quantbench-gemm", "--backends", path,
                        "--types=f32", "--shapes=8x8", "--benchmark_list_tests")
                        .err,
                    "oversize_threshold:0,narenas:2");
}

static void the_onnx_example_switches_telemetry_off_first(void **unused)
{
    (void)unused;
    scratch_text("stand-in/onnxruntime.py",
                 "import os, sys\nsys.exit(40 + int(os.environ['ORT_DISABLE_TELEMETRY']))\n");
    assert_status(RUN(format_text("PYTHONPATH=%s", scratch_path("stand-in")),
                      "ORT_DISABLE_TELEMETRY=0", need_python(), "docs/examples/onnx_nbits.py"),
                  41);
}

int main(void)
{
    /* A small cache spares each run a gigabyte for its bandwidth probe. */
    setenv("HWLOC_SYNTHETIC", "l3:1(size=8MiB) pu:1", true);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_functions_pass_check_and_model),
        cmocka_unit_test(one_function_offers_attention),
        cmocka_unit_test(arrays_are_shared),
        cmocka_unit_test(a_fault_is_a_rejection_with_its_cause),
        cmocka_unit_test(what_cannot_start_is_refused),
        cmocka_unit_test(a_file_works_as_people_save_it),
        cmocka_unit_test(raw_bf16_is_rejected_and_diagnosed),
        cmocka_unit_test(every_declaration_reaches_the_row),
        cmocka_unit_test(the_empty_call_is_stated_and_flagged),
        cmocka_unit_test(a_pool_of_new_processes_finds_the_plugins_functions),
        cmocka_unit_test(its_processes_end_with_it_and_its_exit_handlers_run),
        cmocka_unit_test(our_allocator_settings_go_before_the_users),
        cmocka_unit_test(the_onnx_example_switches_telemetry_off_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
