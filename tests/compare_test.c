/* quantbench compare, on result files and on scripts that stand in for builds. */
#include <signal.h>
#include <sys/stat.h>

#include "tests/support/sample_run.h"

static const char *old_run(void)
{
    return write_sample_run("old", (struct sample_run){.thread_counts = 1});
}

static struct execution compare_with(struct sample_run new, const char *flag)
{
    new.thread_counts = new.thread_counts ? new.thread_counts : 1;
    return RUN("quantbench", "compare", old_run(), write_sample_run("new", new), flag);
}

static void rejections_and_vanished_cases_fail(void **unused)
{
    (void)unused;
    struct execution run = compare_with((struct sample_run){.thread_counts = 2}, NULL);
    assert_status(run, 0);
    assert_contains(run.out, "1.000x the time of OLD (geometric mean of 33 cases)");
    assert_lacks(run.out, "Warning");
    run = RUN("quantbench", "compare", scratch_path("new"), old_run());
    assert_status(run, 1);
    assert_contains(run.out, "FAILED: 33 regressions");
    assert_contains(run.out, "vanished");

    run = compare_with((struct sample_run){.rejected = "load/native/f32"}, "--markdown");
    assert_status(run, 1);
    assert_contains(run.out, "| load/native/f32/threads:1 | REJECTED: element 7 is off. Replay: ");
    run = RUN("quantbench", "compare", scratch_path("new"), scratch_path("new"));
    assert_status(run, 0);
    assert_contains(run.out, "still rejected");
}

static void the_heap_may_not_grow(void **unused)
{
    (void)unused;
    assert_status(compare_with((struct sample_run){.heap_growth = 0.015}, NULL), 0);
    assert_status(compare_with((struct sample_run){.heap_growth = -0.5}, NULL), 0);
    struct execution run = compare_with((struct sample_run){.heap_growth = 0.05}, NULL);
    assert_status(run, 1);
    assert_contains(run.out, "peak_ratio grew from 0.200 to 0.210");
    assert_status(compare_with((struct sample_run){.heap_growth = 0.05}, "--max-heap-growth=6%"),
                  0);
}

static void every_model_of_a_run_is_compared(void **unused)
{
    (void)unused;
    const struct sample_run first = {.thread_counts = 1}, second = {1, .model = "b.gguf"};
    const char *old = write_sample_run("two", first), *new = write_sample_run("grown", first);
    write_sample_run("two/model-2", second);
    struct execution run = RUN("quantbench", "compare", old, new);
    assert_status(run, 1);
    assert_contains(run.out, "b.gguf: every case  vanished");
    write_sample_run("grown/model-2", second);
    assert_status(RUN("quantbench", "compare", old, new), 0);
    write_sample_run("grown/model-2", (struct sample_run){1, .model = "b.gguf", .heap_growth = 2});
    run = RUN("quantbench", "compare", old, new);
    assert_status(run, 1);
    assert_contains(run.out, "b.gguf: load/native/f32");
}

/* Of a 100 MiB model. `changes` replace its keys, and then those of its context. */
static const char *profile_with(const char *name, const char *changes, const char *context)
{
    json_t *file =
        parse_json("{\"context\": {\"quantbench_format\": \"1\", \"model_fingerprint\": \"a\"},"
                   "\"benchmarks\": [{\"run_name\": \"load/profile/mine\", \"gate\": \"unchecked\","
                   "\"floor_bytes\": 1e8, \"peak_ratio\": 0.01, \"peak_rss_ratio\": 0.3}]}");
    json_object_update(json_array_get(json_object_get(file, "benchmarks"), 0), parse_json(changes));
    json_object_update(json_object_get(file, "context"), parse_json(context));
    assert_int_equal(json_dump_file(file, scratch_path(name), 0), 0);
    return scratch_path(name);
}

static void what_could_not_be_compared_has_not_passed(void **unused)
{
    (void)unused;
    static const struct {
        const char *changes, *context;
        int status, status_if_old;
        const char *cause;
    } cases[] = {
        {"{\"peak_rss_ratio\": 0.31}", "{}", 0, 0, "No regression"},
        {"{\"peak_rss_ratio\": 0.9}", "{}", 1, 0, "peak_rss_ratio grew from 0.300 to 0.900"},
        {"{\"peak_ratio\": null}", "{}", 2, 2, "peak_ratio is no longer measured"},
        {"{\"peak_ratio\": \"3\"}", "{}", 2, 2, "not a number"},
        {"{\"warning\": \"static\", \"peak_ratio\": 0}", "{}", 2, 2, "its heap is incomplete"},
        {"{\"ended_by\": \"timeout\", \"peak_ratio\": 0}", "{}", 2, 2, "it timed out"},
        {"{\"ended_by\": \"timeout\", \"peak_ratio\": 1}", "{}", 1, 0, "peak_ratio grew"},
        {"{\"ended_by\": \"signal\"}", "{\"interrupted\": \"true\"}", 2, 2, "cut short"},
        {"{\"peak_ratio\": 3}", "{\"model_fingerprint\": \"b\"}", 2, 2, "the models differ"},
    };
    const char *plain = profile_with("plain.json", "{}", "{}");
    for (size_t i = 0; i < QB_COUNT(cases); i++) {
        const char *changed = profile_with("changed.json", cases[i].changes, cases[i].context);
        const struct execution run = RUN("quantbench", "compare", plain, changed);
        assert_status(run, cases[i].status);
        assert_contains(format_text("%s%s", run.out, run.err), cases[i].cause);
        assert_status(RUN("quantbench", "compare", changed, plain), cases[i].status_if_old);
    }
}

static void stored_times_advise_unless_there_is_a_limit(void **unused)
{
    (void)unused;
    const struct sample_run slower = {.slowdown = 0.2};
    struct execution run = compare_with(slower, NULL);
    assert_status(run, 0);
    assert_contains(run.out, "slower by 20%");
    assert_status(compare_with(slower, "--max-slowdown=0.1"), 1);
    assert_status(compare_with(slower, "--max-slowdown=10%"), 1);
    assert_status(compare_with(slower, "--max-slowdown=25%"), 0);
}

static void another_kernel_or_page_setting_gives_a_warning(void **unused)
{
    (void)unused;
    const char *const keys[] = {"kernel_release", "page_size", "transparent_hugepages"};
    const char *old = scratch_path("here.json"), *new = scratch_path("there.json");
    assert_status(RUN("quantbench-load", "-m", "tests/data/ordinary/plain.gguf", "-t", "1", "-p",
                      "mmap", "--backends=native", "--benchmark_dry_run", "--benchmark_out", old),
                  0);
    for (size_t i = 0; i < QB_COUNT(keys); i++) {
        json_t *results = read_json(old), *context = json_object_get(results, "context");
        const char *warning = format_text("differ: '%s', then 'other'", text_at(context, keys[i]));
        json_object_set_new(context, keys[i], json_string("other"));
        json_dump_file(results, new, 0);
        assert_contains(RUN("quantbench", "compare", old, new).out, warning);
        json_object_del(context, keys[i]); /* as in an older file */
        json_dump_file(results, new, 0);
        assert_lacks(RUN("quantbench", "compare", old, new).out, "Warning");
    }
}

static void a_resaved_file_gives_the_same_answer(void **unused)
{
    (void)unused;
    const char *old = format_text("%s/gemm.json", old_run());
    write_sample_run("new", (struct sample_run){.thread_counts = 1, .slowdown = 0.2});
    const char *new = scratch_path("new/gemm.json");
    struct execution before = RUN("quantbench", "compare", old, new, "--max-slowdown=0.1");
    assert_status(RUN("sed", "-i", "s/^ */\\t/; s/$/\\r/; 1s/^/\\xEF\\xBB\\xBF/", new), 0);
    struct execution after = RUN("quantbench", "compare", old, new, "--max-slowdown=0.1");
    assert_status(after, 1);
    assert_string_equal(after.out, before.out);
    assert_refused(RUN("quantbench", "compare", old, scratch_text("cut.json", "{\"a")), "damaged");
    assert_refused(RUN("quantbench", "compare", old, scratch_path("none")), "No such file");
    assert_refused(RUN("quantbench", "compare", old, build_path(".")), "give two builds");
    assert_refused(RUN("quantbench", "compare", old, old, "--max-slowdown=x%"), "--max-slowdown");
}

/* A build that copies `usual`'s results, but `odd`'s where `when` holds for its run number $n. */
static const char *fake_build(const char *name, struct sample_run usual, const char *when,
                              struct sample_run odd)
{
    usual.thread_counts = odd.thread_counts = 1;
    const char *script = format_text(
        "#!/bin/sh\necho \"%s $*\" >>'%s'\necho >>\"$0.runs\"\nn=$(wc -l <\"$0.runs\")\nfrom='%s'\n"
        "if %s; then from='%s'; fi\nuntil [ \"$1\" = --benchmark_out ]; do shift; done\n"
        "cp \"$from/gemm.json\" \"$2\"\n",
        name, scratch_path("calls"), write_sample_run(format_text("%s/usual", name), usual), when,
        write_sample_run(format_text("%s/odd", name), odd));
    const char *program = scratch_text(format_text("%s/bin/quantbench-gemm", name), script);
    assert_int_equal(chmod(program, 0755), 0);
    return scratch_path(name);
}

static struct execution race(const char *new)
{
    const char *old = fake_build("base", (struct sample_run){0}, "false", (struct sample_run){0});
    scratch_text("calls", "");
    return RUN("quantbench", "compare", old, new, "--", "--threads", "1");
}

static void builds_fail_on_a_steady_slowdown_but_not_on_noise(void **unused)
{
    (void)unused;
    const struct sample_run same = {0}, slow = {.slowdown = 0.15}, wild = {.slowdown = 3};
    struct execution run = race(fake_build("noisy", same, "[ $n -le 2 ]", wild));
    assert_status(run, 0);
    assert_contains(run.err, "round 8 of at most 40: 0 of 28");
    assert_string_equal(
        RUN("sh", "-c", "head -4 \"$0\" | cut -c1 | xargs", scratch_path("calls")).out,
        "b n n b\n");
    assert_contains(read_file(scratch_path("calls"), NULL), "--threads 1 ");

    run = race(fake_build("slow", slow, "[ $n = 2 ]", same));
    assert_status(run, 1);
    assert_contains(run.out, "slower after 10 rounds: time 1.13x");

    run = race(fake_build("moody", same, "[ $((n % 2)) = 0 ]", slow));
    assert_status(run, 0);
    assert_contains(run.out, "undecided after 40 rounds");
}

static void builds_that_go_wrong_late_are_caught(void **unused)
{
    (void)unused;
    const struct sample_run same = {0}, wrong = {.rejected = "F32/act:f32/M:1/N:1024"};
    struct execution run = race(fake_build("late", same, "[ $n = 3 ]", wrong));
    assert_status(run, 1);
    assert_contains(run.out, "NEW passed at first, but not in round 3: element 7 is off");
    assert_contains(read_file(scratch_path("calls"), NULL), "filter=^(gemm/native/Q4_0/");
    run =
        RUN("quantbench", "compare", fake_build("late-old", same, "[ $n = 3 ]", wrong),
            fake_build("steady", same, "[ -z \"$QUANTBENCH_TUNING\" ]", wrong), "--programs=gemm");
    assert_status(run, 0);
    assert_contains(run.out, "OLD passed at first, but not in round 3: element 7 is off");

    assert_refused(race(fake_build("broken", same, "echo no such type; exit 2", same)),
                   "failed: no such type");
    assert_status(race(fake_build("stopped", same, "kill $PPID; exec sleep 60", same)),
                  128 + SIGTERM);
}

static void disturbed_times_never_fail(void **unused)
{
    (void)unused;
    const struct sample_run crowded = {.slowdown = 1, .disturbed = true};
    struct execution run = compare_with(crowded, "--max-slowdown=10%");
    assert_status(run, 0);
    assert_contains(run.out, "but disturbed");
    run = race(fake_build("crowded", crowded, "false", crowded));
    assert_status(run, 0);
    assert_contains(run.out, "undecided after 0 rounds, not counting the disturbed");
    assert_contains(run.out, "some times could not be judged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rejections_and_vanished_cases_fail),
        cmocka_unit_test(the_heap_may_not_grow),
        cmocka_unit_test(every_model_of_a_run_is_compared),
        cmocka_unit_test(what_could_not_be_compared_has_not_passed),
        cmocka_unit_test(stored_times_advise_unless_there_is_a_limit),
        cmocka_unit_test(another_kernel_or_page_setting_gives_a_warning),
        cmocka_unit_test(a_resaved_file_gives_the_same_answer),
        cmocka_unit_test(builds_fail_on_a_steady_slowdown_but_not_on_noise),
        cmocka_unit_test(builds_that_go_wrong_late_are_caught),
        cmocka_unit_test(disturbed_times_never_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
