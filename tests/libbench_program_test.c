/* A libbench program as its users see it. With SAMPLE set, this test is that program. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/libbench/libbench.h"
#include "tests/support/support.h"

#define SAMPLE(kind, ...) RUN(format_text("SAMPLE=%s", kind), __VA_ARGS__)
static const char *self;

static void fixed(struct lb_state *state)
{
    while (lb_keep_running(state))
        lb_add_manual_time(state, 1e-6 * (double)state->args[0]);
    lb_bytes_processed(state, 2048 * (double)state->iterations);
}

static void sleeps_off_the_clock(struct lb_state *state)
{
    while (lb_keep_running(state)) {
        lb_do_not_optimize(state->seed);
        lb_pause(state);
        usleep(200000);
        lb_resume(state);
    }
}

static void late_counter(struct lb_state *state)
{
    lb_report_batch(state, 1, 1);
    lb_counter(state, "late", 1500, 0);
    lb_counter(state, "quiet", 3, LB_FILES_ONLY);
}

static void interrupted_in_round_2(struct lb_state *state)
{
    lb_report_batch(state, 1, 1);
    if (state->repetition == 2) {
        raise(SIGTERM);
        lb_reject(state->self, "the worker died");
    }
}

static int sample(const char *kind, int argc, char **argv)
{
    struct lb_suite *suite = lb_suite_new(&(struct lb_defaults){.iterations = 10, .unit = LB_US});
    for (int64_t size = 8; size <= 16; size *= 2)
        lb_add(suite, &(struct lb_spec){"copy", fixed, .args = &(struct lb_arg){"size", size},
                                        .arg_count = 1, .clock = LB_MANUAL_TIME});
    struct lb_spec extra = {kind, late_counter, .clock = LB_MANUAL_TIME, .exact_name = true};
    if (strcmp(kind, "pause") == 0)
        extra =
            (struct lb_spec){kind, sleeps_off_the_clock, .iterations = 1, .clock = LB_REAL_TIME};
    if (strcmp(kind, "signal") == 0)
        extra.body = interrupted_in_round_2;
    lb_add(suite, &extra);
    return lb_main(suite, argc, argv);
}

static void names_and_fields_are_googles(void **unused)
{
    (void)unused;
    struct execution run =
        SAMPLE("pause", self, "--benchmark_format=json", "--benchmark_context=a=1,a=2");
    assert_status(run, 0);
    json_t *results = parse_json(run.out), *value;
    assert_string_equal(text_at(json_object_get(results, "context"), "a"), "1");
    json_t *row = find_row(results, "copy/size:16/manual_time");
    const char *key, *keys = "";
    json_object_foreach(row, key, value)
        keys = format_text("%s %s", keys, key);
    assert_string_equal(keys, " name family_index per_family_instance_index run_name run_type "
                              "repetitions repetition_index threads iterations real_time cpu_time "
                              "time_unit bytes_per_second");
    assert_true(number_at(row, "per_family_instance_index") == 1);
    row = find_row(results, "pause/iterations:1/real_time");
    assert_true(number_at(row, "family_index") == 1);
    assert_true(number_at(row, "real_time") < 200000); /* the sleep alone takes no less */
}

static void flags_beat_the_environment_which_beats_defaults(void **unused)
{
    (void)unused;
    struct execution run = SAMPLE("x", "BENCHMARK_MIN_TIME=3x", "BENCHMARK_TIME_UNIT=s", self,
                                  "--benchmark_time_unit", "MS", "--benchmark_format", "json");
    const json_t *row = find_row(parse_json(run.out), "copy");
    assert_true(number_at(row, "iterations") == 3);
    assert_string_equal(text_at(row, "time_unit"), "ms");

    run = SAMPLE("x", self, "--benchmark_dry_run", "--benchmark_repetitions=5",
                 "--benchmark_format=json");
    assert_int_equal(count_rows(parse_json(run.out), "size:8"), 1);
    assert_true(number_at(find_row(parse_json(run.out), "copy"), "iterations") == 1);
    run = SAMPLE("x", self, "--benchmark_list_tests", "--benchmark_filter=16|x");
    assert_string_equal(run.out, "copy/size:16/manual_time\nx\n");
}

static void the_console_can_hide_what_the_file_keeps(void **unused)
{
    (void)unused;
    const char *path = scratch_text("old.json", ""), *link = scratch_path("link.json");
    assert_int_equal(symlink(path, link), 0);
    struct execution run = SAMPLE("x", self, "--benchmark_repetitions=2", "--benchmark_out", link,
                                  "--benchmark_display_aggregates_only");
    assert_contains(run.out, "copy/size:8/manual_time_mean          8.00 us");
    assert_contains(run.out, "bytes_per_second=244.1Mi/s");
    assert_contains(run.out, "late=1.5k");
    assert_lacks(run.out, "quiet");
    assert_lacks(run.out, "manual_time ");
    assert_contains(run.err, "Run on (");
    assert_int_equal(count_rows(read_json(path), "size:8"), 6);
    assert_contains(SAMPLE("x", self, "--benchmark_counters_tabular").out,
                    "Iterations       late\n");
}

static void hostile_names_stay_text(void **unused)
{
    (void)unused;
#define HOSTILE "=\"a\",\033[2J\xff"
    struct execution run = SAMPLE(HOSTILE, self, "--benchmark_format=csv");
    assert_contains(run.out, "error_message,\"late\",\"quiet\"\n");
    assert_contains(run.out, "\n\"'=\"\"a\"\",?[2J\uFFFD\",10,100000,100000,us,,,,,,1500,3\n");
    find_row(parse_json(SAMPLE(HOSTILE, self, "--benchmark_format=json").out), "\033[2J\uFFFD");
    assert_lacks(SAMPLE(HOSTILE, self).out, "\033");
}

static void bad_input_is_refused_and_the_old_file_stays(void **unused)
{
    (void)unused;
    static const char *const mistakes[][2] = {
        {"--benchmark_min_time=fast", "fast"},
        {"--benchmark_min_time=0x0x", "0x0x"},
        {"--benchmark_min_time=nan", "nan"},
        {"--benchmark_repetitions=-1", "-1"},
        {"--benchmark_format=xml", "console, json or csv"},
        {"--benchmark_dry_run=flase", "flase"},
        {"--benchmark_filter=(", "regular expression"},
        {"--benchmark_filter=nothing", "no case matches"},
        {"--benchmark_context=a", "key=value"},
        {"--benchmark_time_unit", "needs a value"},
        {"--benchmark_out=/", "Is a directory"},
        {"--benchmark_out=missing/x.json", "No such file"},
        {"--other", "unknown argument"},
    };
    const char *path = scratch_text("kept/old.json", "old");
    for (size_t i = 0; i < QB_COUNT(mistakes); i++) {
        struct execution run = SAMPLE("x", self, "--benchmark_out", path, mistakes[i][0]);
        assert_refused(run, mistakes[i][1]);
        assert_string_equal(run.out, "");
    }
    assert_refused(SAMPLE("x", "BENCHMARK_REPETITIONS=many", self), "BENCHMARK_REPETITIONS");
    assert_string_equal(read_file(path, NULL), "old");
    assert_int_equal(count_entries(scratch_path("kept")), 1);
}

static void devices_are_written_in_place(void **unused)
{
    (void)unused;
    struct execution run = SAMPLE("x", self, "--benchmark_out=/dev/stdout");
    assert_contains(run.out, "Iterations");
    assert_int_equal(count_rows(parse_json(strchr(run.out, '{')), "copy"), 2);
    run = SAMPLE("x", self, "--benchmark_out=/dev/full");
    assert_status(run, 2);
    assert_contains(run.err, "No space left");
}

static void a_signal_saves_the_finished_repetitions(void **unused)
{
    (void)unused;
    const char *path = scratch_path("interrupted.json");
    assert_status(SAMPLE("signal", self, "--benchmark_repetitions=5", "--benchmark_out", path),
                  128 + SIGTERM);
    json_t *results = read_json(path);
    assert_string_equal(text_at(json_object_get(results, "context"), "interrupted"), "true");
    assert_int_equal(count_rows(results, "size:16"), 5 + 4);
    assert_int_equal(count_rows(results, "signal"), 2 + 4);
}

int main(int argc, char **argv)
{
    const char *kind = getenv("SAMPLE");
    if (kind)
        return sample(kind, argc, argv);
    self = build_path("tests/libbench_program_test");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_and_fields_are_googles),
        cmocka_unit_test(flags_beat_the_environment_which_beats_defaults),
        cmocka_unit_test(the_console_can_hide_what_the_file_keeps),
        cmocka_unit_test(hostile_names_stay_text),
        cmocka_unit_test(bad_input_is_refused_and_the_old_file_stays),
        cmocka_unit_test(devices_are_written_in_place),
        cmocka_unit_test(a_signal_saves_the_finished_repetitions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
