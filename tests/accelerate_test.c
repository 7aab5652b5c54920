/* `quantbench accelerate`, and what the backend makes of a ggml that is not as it expects. This
 * program plays the user's too: with an argument, it opens that stand-in as Python would. */
#include <dlfcn.h>
#include <signal.h>
#include <string.h>

#include "tests/support/support.h"

/* A sanitizer would insist on being the first library. */
#define ACCELERATE "ASAN_OPTIONS=verify_asan_link_order=0", "quantbench", "accelerate"
#define PROGRAM build_path("tests/accelerate_test"), build_path("tests/standin_ggml.so")

static void assert_one_line(const char *text, const char *part)
{
    assert_contains(text, part);
    assert_string_equal(strchr(text, '\n'), "\n");
}

static void it_loads_and_says_once_what_it_took(void **unused)
{
    (void)unused;
    assert_string_equal(RUN(PROGRAM).out, "254 on the CPU\n");
    const struct execution direct = RUN(ACCELERATE, "--", PROGRAM),
                           in_a_child =
                               RUN(ACCELERATE, "sh", "-c", "cd / && \"$@\"; exit 3", "-", PROGRAM);
    assert_status(direct, 0);
    assert_string_equal(direct.out, "254 on ours\n");
    assert_one_line(direct.err, "quantbench: took 1 weight tensor (");
    assert_contains(direct.err, " ggml 1.0.0, for the kernels of native (");
    assert_status(in_a_child, 3);
    assert_string_equal(in_a_child.out, direct.out);
    assert_string_equal(in_a_child.err, direct.err);
}

static void where_it_could_do_harm_the_program_runs_without_it(void **unused)
{
    (void)unused;
    static const char *const cases[][2] = {
        {"STANDIN=registry", "ggml_backend_reg_dev_count calls another slot"},
        {"STANDIN=device", "with 16 functions for a device, 16 for a backend and 14 for"},
        {"STANDIN=backend", "with 15 functions for a device, 17 for a backend and 14 for"},
        {"STANDIN=buffer", "with 15 functions for a device, 16 for a backend and 15 for"},
        {"STANDIN=type", "ggml_backend_buft_alloc_buffer calls another slot"},
        {"STANDIN=swapped", "ggml_backend_tensor_set calls another slot"},
        {"STANDIN=interface", "ggml 1.0.0 does not fit: its interface for backends is unknown"},
        {"STANDIN=tensors", "its tensors have another layout"},
        {"STANDIN=openmp", "GGML_OPENMP=ON"},
        {"STANDIN=product", "a trial product differs from that of ggml 1.0.0 by 200%"},
        {"STANDIN=gpu", "because it has a GPU"},
        {"STANDIN=amx", "because it has AMX"},
        {"QUANTBENCH_LEAVE=attn|ffn_(up|gate)", "because QUANTBENCH_LEAVE names it"},
        {"QUANTBENCH_BACKEND=./missing.so", "./missing.so: cannot open"},
        {"QUANTBENCH_ISA=avx3", "'avx3'"},
        {"QUANTBENCH_ISA=portable", "computed nothing that native (portable) has kernels for"},
        {"QUANTBENCH_LEAVE=(", "QUANTBENCH_LEAVE is no regular expression"},
    };
    for (size_t i = 0; i < QB_COUNT(cases); i++) {
        const struct execution run = RUN(cases[i][0], ACCELERATE, "--", PROGRAM);
        assert_status(run, 0);
        assert_contains(run.out, "254 on the CPU\n");
        assert_one_line(run.err, "quantbench: not used: ");
        assert_contains(run.err, cases[i][1]);
    }
    assert_string_equal(RUN("STANDIN=gpu", "QUANTBENCH_LEAVE=none", ACCELERATE, "--", PROGRAM).out,
                        "254 on ours\n");
}

static void a_program_that_never_uses_it_is_told_why(void **unused)
{
    (void)unused;
    assert_one_line(RUN("STANDIN=idle", ACCELERATE, "--", PROGRAM).err, "computed nothing");
    assert_one_line(RUN(ACCELERATE, "--", "true").err, "never started a shared ggml");
    assert_one_line(RUN(ACCELERATE, "--", "sh", "-c", "env true; (true)").err, "never started");
    assert_one_line(RUN(ACCELERATE, "--", "cat", "/dev/null").err, "never started");
    assert_contains(RUN(ACCELERATE, "--", build_path("tests/known_static")).err,
                    "known_static is linked statically");
}

static void the_program_runs_as_it_would_have(void **unused)
{
    (void)unused;
    assert_status(RUN(ACCELERATE, "--", "sh", "-c", "exit 7"), 7);
    assert_status(RUN(ACCELERATE, "--", "sh", "-c", "kill -TERM $$"), 128 + SIGTERM);
    assert_string_equal(RUN(ACCELERATE, "printf", "%s|", "--help", "--", "").out, "--help|--||");
    const struct execution run = RUN("OMP_NUM_THREADS=3", "LD_PRELOAD=libm.so.6", ACCELERATE, "--",
                                     "sh", "-c", "echo $OMP_NUM_THREADS $LD_PRELOAD");
    assert_contains(run.out, "3 libm.so.6:/");

    /* It is the very process that was started, so every signal is its own. */
    const pid_t process = start_program((const char *[]){ACCELERATE, "sh", "-c", "echo $$", NULL});
    assert_string_equal(finish_program(process).out, format_text("%d\n", process));
    assert_refused(RUN(ACCELERATE, "--", "./no-such-program"), "./no-such-program");
    assert_refused(RUN(ACCELERATE, "--"), "missing");
}

static void it_works_from_a_folder_with_any_name(void **unused)
{
    (void)unused;
    const char *folder = scratch_directory("a b:c");
    assert_status(RUN("sh", "-c",
                      ("cd \"$QB_BUILD\" && cp --parents -t \"$1\" bin/quantbench "
                       "lib/quantbench/native.so lib/quantbench/libggml-quantbench.so "
                       "lib/quantbench/accelerator/preload.so"),
                      "-", folder),
                  0);
    assert_string_equal(RUN("ASAN_OPTIONS=verify_asan_link_order=0",
                            format_text("%s/bin/quantbench", folder), "accelerate", "--", PROGRAM)
                            .out,
                        "254 on ours\n");
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL), "standin_run"))();
        return 0;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_loads_and_says_once_what_it_took),
        cmocka_unit_test(where_it_could_do_harm_the_program_runs_without_it),
        cmocka_unit_test(a_program_that_never_uses_it_is_told_why),
        cmocka_unit_test(the_program_runs_as_it_would_have),
        cmocka_unit_test(it_works_from_a_folder_with_any_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
