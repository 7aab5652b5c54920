/* The forward pass: every instruction set's operations, its logits, and its threads.
 * tests/tiers/run also runs one of these, named as the argument, with an emulator for the programs.
 */
#include <math.h>
#include <stdlib.h>

#include "bench/worker/forward/ops.h"
#include "kernels/cpu.h"
#include "kernels/random.h"
#include "tests/support/support.h"
#include "tests/support/transformer.h"

#define MODEL(...)                                                                                \
    RUN("sh", "-c", "exec $QUANTBENCH_WRAPPER \"$0\" \"$@\"", build_path("bin/quantbench-model"), \
        "--configs=f32", "--threads=2", "--benchmark_min_time=1x", __VA_ARGS__)

/* The sources of the x86 sets, compiled without their instructions so that any CPU runs them. */
extern const struct ops ops_avx2_anywhere, ops_avx512_anywhere;

static const struct ops *sets[3];

static const struct ops *real_or(const struct ops *stand_in)
{
    const struct ops *real = ops_for(stand_in->needs & qb_cpu_features());
    return real->needs == stand_in->needs ? real : stand_in;
}

static int choose_sets(void **unused)
{
    (void)unused;
    sets[0] = ops_for(0);
    sets[1] = real_or(&ops_avx2_anywhere);
    sets[2] = real_or(&ops_avx512_anywhere);
    return sets[0]->needs == sets[1]->needs || sets[1]->needs == sets[2]->needs;
}

static float *noise(size_t count, float sigma)
{
    static struct qb_random random;
    float *values = keep_until_exit(calloc(count, sizeof *values), free);
    for (size_t i = 0; i < count; i++)
        values[i] = sigma * qb_random_normal(&random);
    return values;
}

static void swiglu_holds_over_the_whole_range(void **unused)
{
    (void)unused;
    enum { COUNT = 1001 };
    for (size_t f = 0; f < QB_COUNT(sets); f++) {
        const float *x = noise(COUNT, 40), *up = noise(COUNT, 1);
        float *gate = noise(COUNT, 0);
        const struct ops *ops = sets[f];
        ops->add(gate, x, COUNT);
        ops->swiglu(gate, up, COUNT);
        for (size_t i = 0; i < COUNT; i++) {
            const double expected = x[i] / (1 + exp(-(double)x[i])) * up[i];
            assert_true(fabs(gate[i] - expected) <= 1e-6 * fabs(expected) + 1e-20);
        }
    }
}

static void the_logits_agree_with_the_textbook(void **unused)
{
    (void)unused;
    enum { COUNT = 41, NPY_HEADER = 128 };
    const char *const architectures[] = {"llama", "qwen2", "qwen3"};
    for (size_t a = 0; a < QB_COUNT(architectures); a++) {
        const char *ids = scratch_path("ids.txt"), *saved = scratch_path("logits.npy");
        const char *path = write_tiny_model(
            "textbook.gguf", (struct tiny_model){architectures[a], QB_F16, .layers = 2});
        assert_status(MODEL("-m", path, "--tokens=16", "--quality-tokens=41",
                            "--benchmark_repetitions=1", "--save-tokens", ids, "--save-logits",
                            saved),
                      0);
        uint32_t tokens[COUNT];
        char *next = (char *)read_file(ids, NULL);
        for (size_t t = 0; t < COUNT; t++)
            tokens[t] = (uint32_t)strtoul(next, &next, 10);
        size_t size;
        const float *got = (const float *)(read_file(saved, &size) + NPY_HEADER);
        assert_int_equal(size, NPY_HEADER + sizeof(float[COUNT][TINY_VOCABULARY]));
        const double *expected = tiny_logits(path, tokens, COUNT);
        for (size_t i = 0; i < (size_t)COUNT * TINY_VOCABULARY; i++)
            assert_true(fabs(got[i] - expected[i]) < 2e-3);
    }
}

static void no_thread_of_ours_spins_beside_a_backend_without_openmp(void **unused)
{
    (void)unused;
    const char *path =
        write_tiny_model("f32.gguf", (struct tiny_model){"llama", QB_F32, .layers = 2});
    setenv("OMP_WAIT_POLICY", "active", 1);
    assert_status(MODEL("-m", path, "--backends", build_path("tests/watchful_backend.so"),
                        "--tokens=1,16", "--quality-tokens=8", "--benchmark_repetitions=8"),
                  0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(swiglu_holds_over_the_whole_range),
        cmocka_unit_test(the_logits_agree_with_the_textbook),
        cmocka_unit_test(no_thread_of_ours_spins_beside_a_backend_without_openmp),
    };
    setenv("OMP_WAIT_POLICY", "passive", 1); /* other tests run meanwhile */
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, choose_sets, NULL);
}
