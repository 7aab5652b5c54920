/* The arithmetic of `--scorecard`, on results whose figures are known. */
#include <math.h>
#include <string.h>

#include "bench/report/sections.h"
#include "bench/results/groups.h"
#include "bench/results/scores.h"
#include "tests/support/support.h"

/* For one token. Seconds are of the first round; the second takes `later` times as long. */
static const struct product {
    const char *backend, *type, *activations;
    int threads;
    double seconds, later, share;
    const char *warning;
} samples[] = {
    {"native", "Q4_0", "int8", 1, 1, 1, 0.9, NULL},
    {"ggml", "Q4_0", "int8", 1, 2, 4, 0.1, NULL}, /* 2x, then 8x */
    {"native", "Q4_0", "int8", 2, 1, 1, 0.4, NULL},
    {"ggml", "Q4_0", "int8", 2, 0.5, 1, 0.1, NULL},
    {"native", "Q6_K", "int8", 1, 4, 1, 0.3, NULL},
    {"ggml", "Q6_K", "int8", 1, 4, 1, 0.1, NULL},
    {"native", "Q8_0", "int8", 1, 2, 1, 0.6, NULL},
    {"ggml", "Q8_0", "int8", 1, 0, 1, 0.1, NULL}, /* rejected */
    {"native", "Q5_K", "int8", 1, 1, 1, 0.6, NULL},
    {"ggml", "Q5_K", "int8", 1, 100, 1, 0.1, "slow"},
    {"native", "F16", "f32", 1, 3, 1, 0.9, NULL},
    {"ggml", "F16", "f16", 1, 9, 1, 0.1, NULL},
    {"native", "BF16", "f32", 1, 1, 1, 0.9, NULL},
    {"native", "BF16", "bf16", 1, 3, 1, 0.9, NULL},
    {"ggml", "BF16", "bf16", 1, 4, 1, 0.1, NULL},
};

static json_t *sample_results(void)
{
    json_t *rows = json_array();
    for (const struct product *s = samples; s < samples + QB_COUNT(samples); s++) {
        for (size_t round = 0; round < 2; round++) {
            json_t *row =
                json_pack("{ss ss ss sf ss ss ss ss si si si si sf ss*}", "run_name",
                          format_text("gemm/%s/%s/act:%s/M:1/threads:%d", s->backend, s->type,
                                      s->activations, s->threads),
                          "gate", s->seconds > 0 ? "passed" : "rejected", "time_unit", "ms",
                          "real_time", s->seconds * (round ? s->later : 1), "backend", s->backend,
                          "type", s->type, "activations", s->activations, "cache", "cold", "M", 1,
                          "N", 64, "K", 256, "compute_threads", s->threads, "roofline_fraction",
                          s->share, "warning", s->warning);
            json_object_set_new(row, "disturbed", json_boolean(strcmp(s->activations, "f16") == 0));
            json_array_append_new(rows, row);
        }
    }
    return json_pack("{s{ss} so}", "context", "quantbench_format", "1", "benchmarks", rows);
}

static struct score score_with(const struct run *run, const char *activations, const char *peer)
{
    g_autoptr(GPtrArray) own = cases_with(run->results, BY_BACKEND, "native");
    g_autoptr(GPtrArray) cases = cases_with(own, BY_ACTIVATIONS, activations);
    return score_of(run, cases, peer);
}

static void scores_are_geometric_means_of_like_pairs(void **unused)
{
    (void)unused;
    json_t *results = sample_results();
    struct run *run = run_from_json(results, &(struct qb_error){""});
    json_decref(results);

    /* The rounds' means are the cube roots of 2 * 0.5 * 1 and 8 * 0.5 * 1. Student's t for one
     * degree of freedom is 12.706, and their standard error is half their distance. */
    struct score score = score_with(run, "int8", "ggml");
    assert_true(fabs(score.mean.value - cbrt(2)) < 1e-12);
    assert_true(fabs(log(score.mean.high / score.mean.value) - 12.706 * log(cbrt(2))) < 1e-2);
    assert_true(fabs(score.lowest_type.value - 1) < 1e-12);
    assert_string_equal(score.of_type->type, "Q6_K");
    assert_true(fabs(score.lowest_case.value - 0.5) < 1e-12);
    assert_string_equal(score.of_case->name, "gemm/native/Q4_0/act:int8/M:1/threads:2");
    assert_string_equal(score.left_out, "Q5_K, Q8_0");

    score = score_with(run, "int8", NULL);
    assert_true(fabs(score.mean.value - pow(0.9 * 0.4 * 0.3 * 0.6 * 0.6, 0.2)) < 1e-12);
    assert_true(fabs(score.lowest_type.value - 0.3) < 1e-12);
    assert_null(score_with(run, "int8", "ik").of_case);

    /* F16 has no closer match, but BF16 has */
    assert_true(fabs(score_with(run, "f32", "ggml").mean.value - 3) < 1e-12);
    assert_true(fabs(score_with(run, "bf16", "ggml").mean.value - 4.0 / 3) < 1e-12);

    struct qb_document document = {0};
    report_scorecard(&document, run);
    const char *const first[] = {"int8, M = 1, cold",    "ggml",
                                 "1.26 [0.07, 23.73]",   "Q6_K 1.00 [1.00, 1.00]",
                                 "Q4_0 64x256 T=2 0.50", "Q5_K, Q8_0"};
    for (size_t i = 0; i < QB_COUNT(first); i++)
        assert_string_equal(qb_cell_text(document.first, 1, i), first[i]);
    assert_int_equal(qb_row_count(document.first), 1 + 3 * 2);
    qb_document_free(&document);
    run_free(run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scores_are_geometric_means_of_like_pairs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
