/* quantbench-load, as a user runs it. */
#include <string.h>

#include "loaders/load.h"
#include "profiles/heap.h"
#include "tests/support/models.h"
#include "tests/support/support.h"

#define JSON_ONCE "--benchmark_format=json", "--benchmark_repetitions=1"
#define LOAD(model, ...) RUN("quantbench-load", JSON_ONCE, "-t", "1", "--model", model, __VA_ARGS__)
#define LOAD_FAULTY(fault, model, ...)                                                         \
    RUN(format_text("QB_FAULT=%s", fault), "quantbench-load", JSON_ONCE, "-t", "1", "--model", \
        model, "--backends", format_text("%s,native", build_path("tests/faulty_loader.so")),   \
        __VA_ARGS__)

static const char *small_model, *float_model, *larger_model;

static int write_models(void **state)
{
    (void)state;
    const struct test_tensor small[] = {{QB_Q4_0, 64, 35, 1}, {QB_Q8_0, 96, 16, 2}};
    const struct test_tensor floats[] = {{QB_F32, 100, 7, 1}, {QB_F32, 50000, 1, 1}};
    const struct test_tensor larger[] = {
        {QB_Q8_0, 1024, 3072, 1}, {QB_F16, 1024, 1024, 1}, {QB_F32, 1024, 1, 1}};
    small_model = write_test_model("small.gguf", small, QB_COUNT(small));
    float_model = write_test_model("floats.gguf", floats, QB_COUNT(floats));
    larger_model = write_test_model("larger.gguf", larger, QB_COUNT(larger));
    return 0;
}

static json_t *results_of(struct execution run, int status)
{
    assert_status(run, status);
    return parse_json(run.out);
}

static void assert_gate(const json_t *results, const char *name, const char *gate)
{
    assert_string_equal(text_at(find_row(results, name), "gate"), gate);
}

/* Stacks of matrices with a partial panel, an empty tensor, and one of several pieces. */
static void every_policy_passes_the_gate_on_every_type(void **state)
{
    (void)state;
    struct test_tensor tensors[64] = {{QB_Q4_0, 32, 0, 1}, {QB_Q6_K, 1024, 200, 1}};
    for (size_t i = 0; i < qb_type_count; i++) {
        uint32_t type = qb_types[i].id == QB_Q1_0_TENCENT ? QB_Q1_0 : qb_types[i].id;
        tensors[2 + i] = (struct test_tensor){type, 3 * qb_types[i].block_elements, 19, 2};
    }
    const char *model = write_test_model("types.gguf", tensors, 2 + qb_type_count);
    json_t *results = results_of(LOAD(model, "--threads=1,5", "--backends=native"), 0);
    for (size_t i = 0; i < qb_policy_count; i++) {
        const char *name = format_text("load/native/%s/page_cache:warm/", qb_policies[i].name);
        assert_int_equal(count_rows(results, name), qb_policies[i].baseline ? 1 : 2);
        assert_gate(results, name, "passed");
        assert_null(json_object_get(find_row(results, name), "warning"));
        assert_int_equal(json_is_true(json_object_get(find_row(results, name), "baseline")),
                         qb_policies[i].baseline);
    }
    assert_int_equal(count_rows(results, "/SKIPPED"), 0);
    const json_t *threads =
        json_object_get(find_row(results, "f32/page_cache:warm/threads:5"), "per_thread");
    assert_true(json_array_size(threads) >= 5);
    assert_true(number_at(json_array_get(threads, 0), "cpu_seconds") > 0);
    assert_string_equal(text_at(json_object_get(results, "context"), "model"), "types.gguf");
}

static void the_target_reaches_the_loader(void **state)
{
    (void)state;
    json_t *results = results_of(LOAD(small_model, "-p", "repack", "--target", "cpu,device"), 0);
#ifdef __x86_64__
    const bool repacks = __builtin_cpu_supports("avx2");
#else
    const bool repacks = true; /* every 64-bit Arm has NEON */
#endif
    assert_true(number_at(find_row(results, "/target:cpu"), "repacked_tensors") == 2 * repacks);
    assert_true(number_at(find_row(results, "/target:device"), "repacked_tensors") == 0);
}

static void assert_between(const json_t *row, const char *key, double low, double high)
{
    double value = number_at(row, key);
    if (!(value >= low && value <= high))
        fail_msg("%s has %s %g, outside [%g, %g]", text_at(row, "name"), key, value, low, high);
}

static void f32_stays_at_the_floor_and_the_baselines_do_not(void **state)
{
    (void)state;
    json_t *results = results_of(LOAD(larger_model, "-p", "mmap,f32,whole-file,copy"), 0);
    const json_t *f32 = find_row(results, "native/f32"), *mapped = find_row(results, "/mmap/");
    const double floor = 4.0 * 1024 * (3072 + 1024 + 1), file = number_at(f32, "file_bytes");
    assert_between(f32, "floor_bytes", floor, floor);
    assert_true(number_at(f32, "time_over_fill") > 0);
    assert_between(mapped, "rss_file_bytes", 0.8 * file, 1.5 * file);
    if (!qb_heap_is_possible()) {
        assert_contains(text_at(f32, "heap"), "not measured");
        assert_null(json_object_get(f32, "peak_ratio"));
        return;
    }
    assert_between(f32, "allocated_ratio", 1, 1.02);
    assert_between(f32, "peak_ratio", 1, 1.02);
    assert_between(f32, "peak_rss_ratio", 0.9, 1.2);
    assert_between(f32, "transient_bytes", 1, 512 << 10);
    assert_between(f32, "leaked_bytes", 0, 0);
    assert_between(mapped, "peak_ratio", 0, 0.01);
    assert_between(find_row(results, "whole-file"), "transient_bytes", file, file);
    assert_between(find_row(results, "/copy/"), "allocated_ratio", 2.3, 2.7);
    assert_string_equal(text_at(find_row(results, "/copy/"), "peak_tensor"), "t0");
    assert_in_range(json_array_size(json_object_get(f32, "heap_timeline")), 3, 100);
}

static void the_copy_baselines_two_mistakes_are_two_sites(void **state)
{
    (void)state;
    if (!qb_heap_is_possible())
        skip();
    struct execution run = LOAD(larger_model, "-p", "copy");
    const json_t *row = find_row(results_of(run, 0), "/copy/");
    const json_t *scratch = find_site(row, "decode_by_blocks");
    const double floor = number_at(row, "floor_bytes"), blocks = 1024 * 3072 / 32.0;
    assert_true(number_at(scratch, "allocations") == blocks);
    assert_true(number_at(scratch, "allocated_bytes") == 34 * blocks);
    assert_true(number_at(find_site(row, "copy_defensively"), "allocated_bytes") == floor);
    assert_true(number_at(find_site(row, "copy_defensively"), "bytes_at_peak") ==
                4.0 * 1024 * 3072);
    assert_contains(run.err, "decode_by_blocks");
    assert_contains(run.err, "copy_defensively");

    const json_t *thread = json_array_get(json_object_get(row, "per_thread"), 0);
    assert_true(number_at(thread, "jemalloc_allocated_bytes") ==
                number_at(row, "size_class_allocated_bytes"));
    assert_true(number_at(json_object_get(row, "jemalloc"), "allocated") >= floor);
}

static void the_figures_hold_on_huge_pages(void **state)
{
    (void)state;
    if (!qb_heap_is_possible())
        skip();
    const char *const settings[] = {"MALLOC_CONF=thp:never", "MALLOC_CONF=thp:always"};
    double allocated[QB_COUNT(settings)];
    for (size_t i = 0; i < QB_COUNT(settings); i++) {
        struct execution run =
            RUN(settings[i], "quantbench-load", JSON_ONCE, "-t", "1", "-m", larger_model, "-p",
                "f32", "--backends=native", "--max-peak-ratio=1.02", "--max-rss-ratio=1.05");
        allocated[i] = number_at(find_row(results_of(run, 0), "/f32/"), "allocated_bytes");
        assert_true(allocated[i] == allocated[0]);
    }
}

static void memory_that_is_not_malloced_is_counted_or_fails_its_budget(void **state)
{
    (void)state;
    if (!qb_heap_is_possible())
        skip();
    const double payload = 34 * 32 * 3072 + 2 * 1024 * 1024 + 4 * 1024;
    const char *const kinds[] = {"memfd", "zero", "sbrk", "arena"};
    for (size_t i = 0; i < QB_COUNT(kinds); i++) {
        const bool is_seen = strcmp(kinds[i], "arena") != 0;
        struct execution run =
            RUN(format_text("QB_MEMORY=%s", kinds[i]), "quantbench-load", JSON_ONCE, "-t", "1",
                "-m", larger_model, "-p", "packed", "--max-peak-ratio=0.1", "--backends",
                build_path("tests/unusual_loader.so"));
        const json_t *row = find_row(results_of(run, is_seen ? 1 : 2), "/packed/");
        assert_string_equal(text_at(row, "budget"), is_seen ? "broken" : "not measured");
        if (is_seen) {
            assert_between(row, "mapped_bytes", payload, payload + 2 * 65536);
            assert_null(json_object_get(row, "warning"));
        } else {
            assert_contains(text_at(row, "warning"), "the heap and RSS disagree");
            assert_contains(run.err, "Warning: example packed: the heap and RSS disagree");
        }
    }
}

static void a_faulty_load_costs_its_row_and_no_other(void **state)
{
    (void)state;
    const struct {
        const char *fault, *model, *policy, *flag, *reason;
    } faults[] = {
        {"flip", small_model, "packed", "--", "tensor 't1': byte 33 of Q8_0 block 95"},
        {"flip", float_model, "f32", "--", "tensor 't1': element 49999 is"},
        {"flip-third", small_model, "packed", "--benchmark_min_time=3x", "block 95"},
        {"none", small_model, "f32", "--", "calls for 8960 bytes of F32"},
        {"blocks", small_model, "repack", "--", "Q4_0 block 1 is"},
        {"panels", small_model, "repack", "--", "in layout 'panels'"},
        {"panels", small_model, "repack", "--target=device", "the device reads layout 'rows'"},
        {"crash", small_model, "packed", "--", "crashed in load()"},
        {"exit", small_model, "packed", "--", "exited in load()"},
        {"hang", small_model, "packed", "--timeout=1", "hung in load()"},
    };
    for (size_t i = 0; i < QB_COUNT(faults); i++) {
        json_t *results = results_of(
            LOAD_FAULTY(faults[i].fault, faults[i].model, "-p", faults[i].policy, faults[i].flag),
            1);
        const json_t *row = find_row(results, "/REJECTED");
        assert_string_equal(text_at(row, "backend"), "faulty");
        assert_contains(text_at(row, "error_message"), faults[i].reason);
        assert_true(number_at(row, "real_time") == 0);
        assert_null(json_object_get(row, "bytes_per_second"));
        assert_null(json_object_get(row, "peak_ratio"));
        assert_gate(results, "load/native/", "passed");
    }
}

static void a_plugin_is_profiled_like_our_own(void **state)
{
    (void)state;
    json_t *results = results_of(
        LOAD(small_model, "--backends", build_path("tests/example_loader.so"), "-p", "packed,f16"),
        0);
    assert_gate(results, "load/example/packed/", "passed");
    assert_gate(results, "load/example/f16/", "skipped");

    results = results_of(LOAD_FAULTY("waste", small_model, "-p", "packed"), 0);
    const json_t *row = find_row(results, "load/faulty/");
    if (qb_heap_is_possible()) {
        assert_between(row, "leaked_bytes", 1234, 1234);
        assert_between(row, "transient_bytes", 1 << 20, 1 << 20);
        assert_string_equal(text_at(row, "peak_tensor"), "t1");
    }
}

static void budgets_fail_the_run_but_spare_the_baselines(void **state)
{
    (void)state;
    struct execution run =
        LOAD(larger_model, "-p", "packed,f32", "--max-rss-ratio", "f32=0.5,packed=9");
    json_t *results = results_of(run, 1);
    assert_contains(run.err, "budget broken: the peak RSS of f32 on ");
    assert_string_equal(text_at(find_row(results, "native/f32"), "budget"), "broken");
    assert_string_equal(text_at(find_row(results, "native/packed"), "budget"), "met");

    run =
        LOAD(larger_model, "-p", "f32,copy", "--max-peak-ratio=1.02", "--max-transient-bytes=512K");
    assert_status(run, qb_heap_is_possible() ? 0 : 2);
    run = LOAD(small_model, "-p", "f32", "--max-transient-bytes=f32=100");
    assert_status(run, qb_heap_is_possible() ? 1 : 2);
}

static void a_budget_that_was_not_measured_is_an_error(void **state)
{
    (void)state;
    assert_refused(LOAD(small_model, "-p", "packed", "--max-peak-ratio=f32=2"), "leaves it out");
    const char *const causes[] = {"--benchmark_filter=packed", "--max-memory=8K"};
    for (size_t i = 0; i < QB_COUNT(causes); i++) {
        struct execution run =
            LOAD(small_model, "-p", "packed,f32", "--max-rss-ratio=f32=1e6", causes[i]);
        assert_status(run, 2);
        assert_contains(run.err, i ? "not checked" : "cannot be checked");
    }
}

static void a_load_that_cannot_fit_gets_an_answer(void **state)
{
    (void)state;
    json_t *results = results_of(LOAD(larger_model, "-p", "packed,f32", "--max-memory=10M"), 0);
    const json_t *row = find_row(results, "native/f32");
    assert_contains(text_at(row, "skip_message"), "needs 16781312 bytes");
    assert_true(number_at(row, "needed_bytes") == 16781312);
    assert_gate(results, "native/packed", "passed");
}

static void a_cold_cache_is_verified(void **state)
{
    (void)state;
    json_t *results = results_of(LOAD(small_model, "-p", "mmap", "--page-cache=cold,warm"), 0);
    const json_t *cold = find_row(results, "page_cache:cold");
    if (json_object_get(cold, "skipped"))
        assert_contains(text_at(cold, "skip_message"), "tmpfs");
    else
        assert_between(cold, "page_cache_share", 0, 0);
    assert_between(find_row(results, "page_cache:warm"), "page_cache_share", 1, 1);
}

static void bad_input_is_refused_with_its_cause(void **state)
{
    (void)state;
    const char *absent = scratch_path("absent.gguf"), *text = scratch_text("text.so", "hello");
    assert_refused(LOAD(absent, "-p", "raw"), "the choices are packed, mmap");
    assert_refused(LOAD(absent, "--"), "absent.gguf");
    assert_refused(LOAD(write_test_model("none.gguf", NULL, 0), "--"), "no tensors");
    assert_refused(LOAD(small_model, "--polices=f32"), "did you mean '--policies'?");
    assert_refused(LOAD(small_model, "--threads=0"), "--threads: '0'");
    assert_refused(LOAD(small_model, "--max-peak-ratio=1,02"), "two limits");
    assert_refused(LOAD(small_model, "--backends=nope"), "no loader 'nope'");
    assert_refused(LOAD(small_model, "--backends", text), "is not a quantbench loader");
    assert_refused(LOAD_FAULTY("incomplete", small_model, "--"), "lacks one of");
}

static void a_file_that_shrinks_is_not_the_loaders_fault(void **state)
{
    (void)state;
    const char *model =
        write_test_model("doomed.gguf", &(struct test_tensor){QB_F32, 999, 9, 1}, 1);
    struct execution run = LOAD_FAULTY("shrink", model, "-p", "packed");
    assert_int_equal(count_rows(results_of(run, 2), "/REJECTED"), 0);
    assert_contains(run.err, "doomed.gguf");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_policy_passes_the_gate_on_every_type),
        cmocka_unit_test(the_target_reaches_the_loader),
        cmocka_unit_test(f32_stays_at_the_floor_and_the_baselines_do_not),
        cmocka_unit_test(the_copy_baselines_two_mistakes_are_two_sites),
        cmocka_unit_test(the_figures_hold_on_huge_pages),
        cmocka_unit_test(memory_that_is_not_malloced_is_counted_or_fails_its_budget),
        cmocka_unit_test(a_faulty_load_costs_its_row_and_no_other),
        cmocka_unit_test(a_plugin_is_profiled_like_our_own),
        cmocka_unit_test(budgets_fail_the_run_but_spare_the_baselines),
        cmocka_unit_test(a_budget_that_was_not_measured_is_an_error),
        cmocka_unit_test(a_load_that_cannot_fit_gets_an_answer),
        cmocka_unit_test(a_cold_cache_is_verified),
        cmocka_unit_test(bad_input_is_refused_with_its_cause),
        cmocka_unit_test(a_file_that_shrinks_is_not_the_loaders_fault),
    };
    return cmocka_run_group_tests(tests, write_models, NULL);
}
