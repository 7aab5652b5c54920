/* Plug-ins that were built against the first headers still run. The files in tests/data/released
 * are never regenerated. */

#include "tests/support/support.h"

static const char *model;

static int write_model(void **unused)
{
    (void)unused;
    model = scratch_path("model.gguf");
    return RUN("quantbench", "synth", model, "--layers=1", "--vocabulary=64").status;
}

static const char *build_plugin(const char *name)
{
    const char *path = scratch_path(format_text("%s.so", name));
    assert_status(RUN("cc", "-O2", "-shared", "-fPIC",
                      format_text("tests/data/released/%s.c", name), "-o", path),
                  0);
    return path;
}

static void plugins_built_against_its_headers_are_timed(void **unused)
{
    (void)unused;
    struct execution run =
        RUN("quantbench-gemm", "--backends", build_plugin("backend"), "--types=f32",
            "--shapes=20x40", "--tokens=3", "-t", "1", "--benchmark_dry_run");
    assert_status(run, 0);
    assert_contains(run.out, "gemm/mine/F32/act:f32/M:3/N:20/K:40/cache:hot/threads:1 ");
    run = RUN("quantbench-load", "--backends", build_plugin("loader"), "-m", model, "-t", "1",
              "--benchmark_dry_run");
    assert_status(run, 0);
    assert_contains(run.out, "load/example/packed/page_cache:warm/threads:1 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plugins_built_against_its_headers_are_timed),
    };
    return cmocka_run_group_tests(tests, write_model, NULL);
}
