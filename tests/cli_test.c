#include <stdlib.h>
#include <string.h>

#include "bench/cli/flags.h"
#include "bench/host/plugins.h"
#include "tests/support/support.h"

static void flags_take_both_forms_and_operands_move_up(void **state)
{
    (void)state;
    char *argv[] = {"x",  "--max_slowdown=5%", "first", "--rounds",
                    "20", "--markdown",        "--",    "--help"};
    assert_int_equal(flags_parse("compare", QB_COUNT(argv), argv), 2);
    assert_string_equal(argv[1], "first");
    assert_string_equal(argv[2], "--help");
    assert_true(flag_number("--max-slowdown") == 0.05 && flag_given("--markdown"));
    assert_int_equal(flag_integer("--rounds"), 20);
    assert_true(flag_number("--max-heap-growth") == 0.02 && !flag_given("--max-heap-growth"));
    assert_null(flag_text("--threads"));
}

static void a_repeated_list_is_joined(void **state)
{
    (void)state;
    char *argv[] = {"x",   "-t", "1,2", "--threads=4,2", "-m",
                    "a,b", "-m", "c",   "--seed=3",      "--seed=3"};
    flags_parse("model", QB_COUNT(argv), argv);
    const struct cli_values threads = flag_integers("--threads");
    assert_true(threads.count == 3 && threads.values[0] == 1 && threads.values[2] == 4);
    assert_int_equal(flag_list("--model")->count, 2);
    assert_string_equal(flag_list("--model")->items[0], "a,b");
    if (HEAP_IS_PROFILED)
        assert_status(RUN("quantbench", "load", "-m", "tests/data/ordinary/q4_k_m.gguf", "-t", "1",
                          "-p", "f32", "-p", "packed", "--max-peak-ratio", "f32=0.5",
                          "--max-peak-ratio", "packed=90", "--benchmark_dry_run"),
                      1);
}

static void any_other_repeat_with_a_new_value_is_refused(void **state)
{
    (void)state;
    assert_refused(RUN("quantbench", "load", "-m", "a", "--model=b"), "but got 'a' and 'b'");
    assert_refused(RUN("quantbench", "profile", "-m", "a", "-m", "b", "--", "true"), "one value");
    assert_refused(RUN("quantbench", "bench", "--max-peak-ratio=f32=1", "--max-peak-ratio=F32=2"),
                   "has both 'f32=1' and 'F32=2'");
}

static void a_backends_name_has_two_parts(void **state)
{
    (void)state;
    const struct backend_name inside = backend_name_parse("Llama.cpp+./c++.so"),
                              alone = backend_name_parse("llama.cpp"),
                              other = backend_name_parse("./c++.so");
    assert_string_equal(inside.runtime, PLUGIN_LLAMA);
    assert_string_equal(inside.inner, other.inner);
    assert_true(alone.runtime && !alone.inner && !other.runtime);
}

static void lists_drop_spaces_and_repeats(void **state)
{
    (void)state;
    const char *const types[] = {"Q4_0", "Q8_0", "F16"};
    struct cli_values chosen = cli_choices("--types", " f16, q4_0 ,F16,", types, 3);
    assert_int_equal(chosen.count, 2);
    assert_int_equal(chosen.values[0], 2);
    assert_int_equal(chosen.values[1], 0);
    struct cli_values counts = cli_integers("--threads", "8,08,010", 1, 64);
    assert_int_equal(counts.count, 2);
    assert_int_equal(counts.values[1], 10);
}

static void sizes_have_binary_and_decimal_units(void **state)
{
    (void)state;
    assert_int_equal(cli_bytes("--size", "4096"), 4096);
    assert_int_equal(cli_bytes("--size", "512k"), 512 << 10);
    assert_int_equal(cli_bytes("--size", "1.5 GiB"), 3 << 29);
    assert_int_equal(cli_bytes("--size", "4.1MB"), 4100000);
}

static void only_near_misses_get_a_suggestion(void **state)
{
    (void)state;
    const char *const flags[] = {"--threads", "--policies", "--max-peak-ratio"};
    assert_string_equal(cli_nearest("--thraeds", flags, 3), "--threads");
    assert_string_equal(cli_nearest("--policy", flags, 3), "--policies");
    assert_string_equal(cli_nearest("-peak", flags, 3), "--max-peak-ratio");
    assert_null(cli_nearest("--colour", flags, 3));
}

static void plugins_are_found_by_name_or_path(void **state)
{
    (void)state;
    char path[PATH_MAX];
    assert_false(plugin_path("Absent", path));
    assert_true(plugin_path("Native", path));
    assert_contains(path, "/../lib/quantbench/native.so");
    assert_false(plugin_path("Mine.so", path));
    assert_string_equal(path, "./Mine.so");
    assert_true(plugin_path(scratch_text("mine", ""), path));
}

static void the_program_explains_itself(void **state)
{
    (void)state;
    struct execution help = RUN("quantbench", "--help");
    assert_status(help, 0);
    assert_contains(help.out, "\n  load ");
    assert_contains(help.out, "Examples:");
    assert_string_equal(RUN("quantbench", "--version").out, "quantbench " QB_VERSION "\n");
    assert_contains(read_file("docs/changelog.md", NULL), "# Changelog\n\n## " QB_VERSION "\n");
    assert_refused(RUN("quantbench"), "a command is missing");
    assert_refused(RUN("quantbench", "laod"), "did you mean 'load'?");
    assert_refused(RUN("quantbench", "--verison"), "did you mean '--version'?");
    assert_refused(RUN("quantbench", "a\n\033[2J"), "a\\x0A\\x1B[2J");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_take_both_forms_and_operands_move_up),
        cmocka_unit_test(a_repeated_list_is_joined),
        cmocka_unit_test(any_other_repeat_with_a_new_value_is_refused),
        cmocka_unit_test(a_backends_name_has_two_parts),
        cmocka_unit_test(lists_drop_spaces_and_repeats),
        cmocka_unit_test(sizes_have_binary_and_decimal_units),
        cmocka_unit_test(only_near_misses_get_a_suggestion),
        cmocka_unit_test(plugins_are_found_by_name_or_path),
        cmocka_unit_test(the_program_explains_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
