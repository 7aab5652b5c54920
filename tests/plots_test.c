/* quantbench report: reading result files, the summary and the pictures. */
#include <math.h>
#include <string.h>

#include "bench/report/sections.h"
#include "bench/results/series.h"
#include "plots/canvas.h"
#include "plots/gnuplot.h"
#include "tests/support/sample_run.h"

static struct execution summarize(const char *path)
{
    return RUN("PATH=/nonexistent", "quantbench", "report", path);
}

static void figures_are_those_of_the_files(void **unused)
{
    (void)unused;
    const char *folder =
        write_sample_run("good", (struct sample_run){.thread_counts = 2, .peer = "ggml"});
    struct execution run = RUN("quantbench", "report", folder);
    assert_status(run, 0);
    IN_ORDER(file_in(folder, "summary.md"), ": 122 passed, 0 rejected, 0 skipped",
             "| f16 | 3 | 1.00000 | 40.0 (2) |", "| int8 | 3 | 0.99950 | 60.0 (2) | recommended |",
             "Fastest that qualifies for generation: int8 on 2 threads, 60.0 tokens/s",
             "| 1.002 | 1.102 | not measured |", "copy (baseline)",
             "| 2 | 1 | 20.0 | 10.0 | 2.00x \\[2.00, 2.00\\] |", "| 2 | 2 | 200.0 | 100.0 | 2.00x",
             "| ggml | 512 tokens, hot cache | 2.00x");
    const char *const plots[SAMPLE_PLOTS] = {"int8-vs-f16.svg",        "speed-vs-accuracy.svg",
                                             "throughput-by-type.svg", "roofline.svg",
                                             "heap-ratio.svg",         "heap-over-time.svg"};
    for (size_t i = 0; i < SAMPLE_PLOTS; i++) {
        assert_contains(file_in(folder, "report.html"), plots[i]);
        IN_ORDER(file_in(folder, plots[i]), "sample.gguf on Test CPU", "</svg>");
    }
    assert_int_equal(count_of(file_in(folder, "int8-vs-f16.svg"), ">2.00x<"), 4);
    assert_int_equal(count_of(file_in(folder, "int8-vs-f16.svg"), ">1.50\u20131.50<"), 2);
    assert_contains(file_in(folder, "throughput-by-type.svg"), "2 shapes");
    assert_contains(file_in(folder, "throughput-by-type.svg"), ">280<");
    assert_contains(file_in(folder, "roofline.svg"), "40.0 GB/s");
    assert_contains(file_in(folder, "roofline.svg"), "bf16 peak, 340<");
    assert_contains(file_in(folder, "heap-ratio.svg"), "1.00 = 976.6 KiB");
    assert_contains(file_in(folder, "heap-ratio.svg"), ">2.10<");
}

static void the_caches_are_compared_at_every_depth(void **unused)
{
    (void)unused;
    const char *folder =
        write_sample_run("caches", (struct sample_run){.thread_counts = 2, .attention = true});
    const struct execution run = RUN("quantbench", "report", folder);
    assert_status(run, 0);
    assert_contains(unwrapped(run.out),
                    "an int8 cache is faster for generation at depth 4096 (1.50x");
    const char *plot = file_in(folder, "attention.svg");
    assert_int_equal(count_of(plot, ">1.00x<"), 2);
    assert_int_equal(count_of(plot, ">1.50x<"), 2);
}

static void one_rejected_case_takes_its_bar_away(void **unused)
{
    (void)unused;
    const char *folder =
        write_sample_run("rejected", (struct sample_run){.thread_counts = 1,
                                                         .rejected = "Q8_0/act:int8/M:512/N:2048"});
    struct execution run = RUN("quantbench", "report", folder);
    assert_status(run, 1);
    assert_contains(file_in(folder, "summary.md"), "| REJECTED | 50.0 | not measured");
    assert_contains(unwrapped(run.out), "element 7 is off");
    assert_contains(file_in(folder, "int8-vs-f16.svg"), ">int8 REJECTED<");
    assert_int_equal(count_of(file_in(folder, "int8-vs-f16.svg"), ">2.00x<"), 1);
    assert_lacks(file_in(folder, "throughput-by-type.svg"), ">100<");
    assert_contains(file_in(folder, "roofline.svg"), "Q8_0 was REJECTED");

    folder = write_sample_run("all", (struct sample_run){.thread_counts = 1, .rejected = "/"});
    assert_status(RUN("quantbench", "report", folder), 1);
    assert_contains(file_in(folder, "heap-ratio.svg"), ">REJECTED<");
    assert_lacks(file_in(folder, "heap-ratio.svg"), ">2.10<");
}

static struct run *read_sample(const char *folder, const char *file)
{
    struct run *run = run_from_file(format_text("%s/%s", folder, file), &(struct qb_error){""});
    assert_non_null(run);
    return run;
}

/* Frees the run. */
static const char *draw(report_plotter *plot, struct run *run, enum qb_chart_width width)
{
    struct qb_chart chart = qb_chart_new();
    struct qb_error error = {""};
    plot(&chart, run);
    char *svg = qb_chart_draw(&chart, width, &error);
    assert_string_equal(error.message, "");
    qb_chart_free(&chart);
    run_free(run);
    return keep_until_exit(svg, free);
}

static void only_the_models_own_work_gets_a_panel(void **unused)
{
    (void)unused;
    const char *folder =
        write_sample_run("control", (struct sample_run){.thread_counts = 1, .f16_control = true});
    const char *svg = draw(plot_throughput_by_type, read_sample(folder, "gemm.json"), QB_WIDE);
    assert_contains(svg, "512 tokens");
    assert_lacks(svg, "64 tokens");
}

static void every_runtime_and_thread_count_has_its_speedup(void **unused)
{
    (void)unused;
    static const int sweeps[] = {1, 2, 9};
    for (size_t i = 0; i < QB_COUNT(sweeps); i++) {
        const char *folder =
            write_sample_run(format_text("sweep-%d", sweeps[i]),
                             (struct sample_run){.thread_counts = sweeps[i], .runtime_file = "m"});
        const char *svg = draw(plot_int8_against_f16, read_sample(folder, "model.json"), QB_NARROW);
        IN_ORDER(svg, ">llama.cpp: generation<", ">llama.cpp+native: generation<",
                 ">native: generation<");
        assert_int_equal(count_of(svg, ">1.50x<"), 3 * sweeps[i]);
        assert_int_equal(count_of(svg, ">1.50\u2013"), 3 * sweeps[i]);
        assert_int_equal(count_of(svg, ">int8<"), 3);
    }
    const char *svg = draw(plot_speed_against_accuracy,
                           read_sample(scratch_path("sweep-2"), "model.json"), QB_WIDE);
    assert_int_equal(count_of(svg, ">q4_0, too inaccurate<"), 2);
    assert_int_equal(count_of(svg, ">f32, does not fit<"), 2);
}

static void add_product(json_t *rows, const char *type, int m, int n)
{
    json_array_append_new(rows, json_pack("{ss ss ss sf ss ss si si si si sf sf sf}", "run_name",
                                          format_text("gemm/native/%s/M:%d/N:%d", type, m, n),
                                          "gate", "passed", "time_unit", "s", "real_time", 1e-3,
                                          "backend", "native", "type", type, "M", m, "N", n, "K",
                                          1000, "compute_threads", 1, "bytes_per_second", 1e6 * n,
                                          "read_bytes_per_second", 2e10, "f32_peak_flops", 1e11));
}

static struct run *results_of(json_t *rows)
{
    json_t *file = json_pack("{s{ss}so}", "context", "quantbench_format", "1", "benchmarks", rows);
    struct run *run = run_from_json(file, &(struct qb_error){""});
    assert_non_null(run);
    json_decref(file);
    return run;
}

static void one_case_is_enough_for_a_plot(void **unused)
{
    (void)unused;
    report_plotter *const plots[] = {plot_roofline, plot_throughput_by_type};
    for (size_t i = 0; i < QB_COUNT(plots); i++) {
        json_t *rows = json_array();
        add_product(rows, "Q4_K", 1, 1000);
        assert_contains(draw(plots[i], results_of(rows), QB_WIDE), ">Q4_K<");
    }
}

static void bars_without_a_shape_in_common_are_left_out(void **unused)
{
    (void)unused;
    json_t *rows = json_array();
    add_product(rows, "Q2_K", 1, 3000);
    add_product(rows, "Q4_K", 1, 1000);
    add_product(rows, "Q6_K", 1, 1000);
    const char *svg = draw(plot_throughput_by_type, results_of(rows), QB_WIDE);
    assert_contains(svg, "1000 x 1000");
    IN_ORDER(svg, ">Q4_K<", ">Q6_K<");
    assert_contains(svg, "are left");
    assert_lacks(svg, "Q2_K");
}

static void every_shape_counts(void **unused)
{
    (void)unused;
    json_t *rows = json_array();
    for (int i = 0; i < 600; i++)
        add_product(rows, i % 2 ? "Q8_0" : "F16", 1, 1 + i / 2);
    assert_contains(draw(plot_throughput_by_type, results_of(rows), QB_WIDE), "300 shapes");
}

static void a_long_text_takes_short_lines_and_stays_whole(void **unused)
{
    (void)unused;
    g_autoptr(GString) text = g_string_new(NULL), script = g_string_new(NULL);
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    for (int i = 0; i < 300; i++)
        g_string_append(text, "\u6a21\u578b1");
    g_ptr_array_add(texts, text->str);
    qb_gnuplot_define(script, "Texts", texts);
    for (const char *line = script->str; *line; line += strcspn(line, "\n") + 1)
        assert_in_range(strcspn(line, "\n"), 0, 1000);
    g_string_append(script, "set print '-'\nprint Texts[1]\n");
    g_autofree char *printed = qb_gnuplot(script, &(struct qb_error){""});
    assert_string_equal(g_strchomp(printed), text->str);
}

static void crowded_labels_do_not_cover_each_other(void **unused)
{
    (void)unused;
    enum { LABELS = 8 };
    g_autoptr(GString) places = g_string_new(NULL), strokes = g_string_new(NULL);
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    g_autoptr(GArray) obstacles = g_array_new(false, false, sizeof(struct qb_obstacle));
    struct qb_canvas canvas = {{[QB_PLACES] = places, [QB_STROKES] = strokes}, .texts = texts};
    struct qb_crowd crowd = {{0, 0, 300, 200}, obstacles};
    for (int i = 0; i < LABELS; i++)
        qb_place_label(&canvas, &crowd, &(struct qb_mark){.label = "as-stored"}, 10, 190);
    assert_int_equal(texts->len, LABELS);
    double left[LABELS], y[LABELS];
    const double width = qb_text_pixels("as-stored", QB_SMALL);
    char *row = places->str;
    for (size_t i = 0; i < LABELS; i++, row = strchr(row, '\n')) {
        left[i] = strtod(row, &row);
        y[i] = strtod(row, &row);
        left[i] -= width * (strtod(row, &row) - QB_FROM_LEFT) / 2;
        assert_true(left[i] >= 0 && y[i] <= 195);
        for (size_t j = 0; j < i; j++)
            assert_true(fabs(left[i] - left[j]) >= width || fabs(y[i] - y[j]) >= 11);
    }
}

static void names_stay_text(void **unused)
{
    (void)unused;
    const char *trap = scratch_path("ran");
    const char *model = format_text("'\"%%s_@<script>\u00e9\033\n`touch %s`\\", trap);
    const char *folder = write_sample_run(
        "hostile", (struct sample_run){.thread_counts = 1, .model = model, .peer = "`false`\";%n"});
    struct execution run = RUN("quantbench", "report", folder);
    assert_status(run, 0);
    assert_false(file_exists(trap));
    assert_lacks(run.out, "\033");
    const char *svg = file_in(folder, "throughput-by-type.svg");
    assert_contains(svg, "'\"%s_@&lt;script>\u00e9??`touch ");
    assert_contains(svg, "`false`\";%n");
}

static void only_the_formats_bars_part_cells(void **unused)
{
    (void)unused;
    struct qb_document document = {0};
    struct qb_block *table = qb_add_block(&document, QB_TABLE, "%s", "");
    const char *const cells[] = {"a|%s", "", "1.5%", "\\x1B|", ""};
    qb_add_cells(table, "%s||%.*f%%|%s|", "a|%s", 1, 1.5, "\033|");
    assert_int_equal(table->cells->len, QB_COUNT(cells));
    for (size_t i = 0; i < QB_COUNT(cells); i++)
        assert_string_equal(table->cells->pdata[i], cells[i]);
    qb_document_free(&document);
}

/* The text with CRLF, after a byte-order mark. It must be ASCII. */
static const char *save_as_on_windows(const char *name, const char *text, bool utf16)
{
    const char *path = scratch_text(name, utf16 ? "\xFF\xFE" : "\xEF\xBB\xBF");
    FILE *file = fopen(path, "ab");
    assert_non_null(file);
    for (; *text; text++) {
        if (*text == '\n')
            fwrite("\r", 1, utf16 ? 2 : 1, file);
        fwrite((char[]){*text, 0}, 1, utf16 ? 2 : 1, file);
    }
    fclose(file);
    return path;
}

static void encodings_give_the_same_answer_even_without_gnuplot(void **unused)
{
    (void)unused;
    const char *path = format_text(
        "%s/gemm.json", write_sample_run("saved", (struct sample_run){.thread_counts = 1}));
    struct execution plain = summarize(path);
    assert_status(plain, 0);
    assert_contains(plain.out, "2.00x");
    assert_contains(plain.out, "gnuplot is missing");
    for (int utf16 = 0; utf16 < 2; utf16++)
        assert_string_equal(
            summarize(save_as_on_windows("saved/windows.json", read_file(path, NULL), utf16)).out,
            plain.out);
}

#define FILE_OF(format, rows) \
    "{\"context\": {\"quantbench_format\": \"" format "\"}, \"benchmarks\": [" rows "]}"

static void bad_files_are_refused_with_the_cause(void **unused)
{
    (void)unused;
    static const char *const files[][2] = {
        {"", "not JSON"},
        {"{\"context\": {\n\"a\"", "line 2"},
        {"[1]", "not a quantbench result file"},
        {FILE_OF("2", ""), "newer"},
        {FILE_OF("1", "{\"run_name\": \"gemm/a\", \"real_time\": 1}"), "row 1 lacks"},
        {FILE_OF("1", "{\"run_name\": \"gemm/a\", \"gate\": \"passed\", \"real_time\": 1}"),
         "time_unit"},
        {FILE_OF("1", "{\"run_name\": \"load/a\", \"gate\": \"unchecked\", \"peak_ratio\": \"3\"}"),
         "\"peak_ratio\" that is not a number"},
    };
    for (size_t i = 0; i < QB_COUNT(files); i++)
        assert_refused(summarize(scratch_text("bad.json", files[i][0])), files[i][1]);
    assert_refused(summarize(scratch_path("missing.json")), "No such file");
    assert_refused(summarize(scratch_directory("empty")), "no result file");
}

#define ROUND(seconds, rate)                                                  \
    "{\"run_name\": \"gemm/a\", \"gate\": \"passed\", \"time_unit\": \"s\", " \
    "\"real_time\": " seconds ", \"bytes_per_second\": " rate "}"

static void an_outlier_does_not_change_the_size_of_the_weights(void **unused)
{
    (void)unused;
    scratch_text("outlier.json", FILE_OF("1", ROUND("1", "64") "," ROUND("32", "2")));
    struct run *run = read_sample(scratch_path("."), "outlier.json");
    g_autoptr(GPtrArray) shapes = values_of(run->results, BY_SHAPE);
    assert_true(series_of(run->results, shapes).weight_bytes == 64);
    run_free(run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(figures_are_those_of_the_files),
        cmocka_unit_test(the_caches_are_compared_at_every_depth),
        cmocka_unit_test(one_rejected_case_takes_its_bar_away),
        cmocka_unit_test(only_the_models_own_work_gets_a_panel),
        cmocka_unit_test(every_runtime_and_thread_count_has_its_speedup),
        cmocka_unit_test(one_case_is_enough_for_a_plot),
        cmocka_unit_test(bars_without_a_shape_in_common_are_left_out),
        cmocka_unit_test(every_shape_counts),
        cmocka_unit_test(a_long_text_takes_short_lines_and_stays_whole),
        cmocka_unit_test(crowded_labels_do_not_cover_each_other),
        cmocka_unit_test(names_stay_text),
        cmocka_unit_test(only_the_formats_bars_part_cells),
        cmocka_unit_test(an_outlier_does_not_change_the_size_of_the_weights),
        cmocka_unit_test(encodings_give_the_same_answer_even_without_gnuplot),
        cmocka_unit_test(bad_files_are_refused_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
