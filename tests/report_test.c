/* quantbench report: report.html and summary.md, of one run and of several. */
#include <string.h>

#include "tests/support/sample_run.h"

static void assert_fits_the_screen(const char *text)
{
    for (size_t length; *text; text += length + 1) {
        length = strcspn(text, "\n");
        if (strncmp(text, "Report: ", 8) != 0)
            assert_in_range(length, 0, 100);
    }
}

static void answers_come_first_and_the_page_stands_alone(void **unused)
{
    (void)unused;
    const char *folder =
        write_sample_run("one", (struct sample_run){.thread_counts = 2, .runtime_file = "m.gguf"});
    const struct execution run = RUN("quantbench", "report", folder);
    const char *page = file_in(folder, "report.html"), *summary = file_in(folder, "summary.md");
    assert_status(run, 0);
    assert_fits_the_screen(run.out);
    assert_in_range(count_of(run.out, "\n"), 1, 40);
    const char *const texts[] = {unwrapped(run.out), page, summary};
    for (size_t i = 0; i < QB_COUNT(texts); i++)
        IN_ORDER(
            texts[i], "What to use", "In llama.cpp, use int8: 30.0 tokens/s for generation.",
            "llama.cpp -m m.gguf -t 2 -tb 2", "cosine of 0.99960",
            "q4_0 ran faster, but is too inaccurate", "at 1.20x the speed",
            "llama.cpp+native -m m.gguf", "int8 against f16",
            "In llama.cpp on 2 threads, int8 is faster for generation (1.50x, range 1.50 to 1.50)",
            "How much RAM", "llama.cpp takes 5.0 MiB to run int8", "does not fit in 8.0 MiB",
            "195.3 KiB as it is stored", "Was it right?", "Yes: ", "Trust the times?",
            "fewer than 5 rounds");
    IN_ORDER(page, "Trust the times?", "<img", "<details>",
             "<tr class=\"marked\"><td>llama.cpp/q4_0", "too inaccurate",
             "<tr class=\"marked\"><td>llama.cpp/f32", "does not fit", "Test CPU", "</html>");
    assert_int_equal(count_of(page, "<details>"), count_of(page, "</details>"));
    assert_int_equal(count_of(page, " src=\""), SAMPLE_PLOTS);
    assert_int_equal(count_of(page, " src=\"data:image/svg+xml,"), SAMPLE_PLOTS);
    assert_int_equal(count_of(page, " srcset=\"data:image/svg+xml,"), SAMPLE_PLOTS);
    assert_lacks(page, "href=\"");
    assert_lacks(page, "<details open");
    IN_ORDER(summary, "| packed | 0.200 | 0.300 |", "| CPU | Test CPU |");
    assert_lacks(summary, "svg");
    assert_lacks(summary, "Every case");
}

static void a_wrapped_command_can_be_pasted(void **unused)
{
    (void)unused;
    const char *file =
        "'a folder of models, with a name that is long/it'\\''s  here.gguf' -c 512 --flag value";
    const char *folder =
        write_sample_run("long", (struct sample_run){.thread_counts = 1, .runtime_file = file});
    const char *screen = WITHOUT_GNUPLOT(folder).out, *start = strstr(screen, "llama.cpp -m");
    assert_fits_the_screen(screen);
    assert_non_null(start);
    const char *command = format_text("%.*s", (int)(strstr(start, "-tb 1") + 5 - start), start);
    assert_contains(command, " \\\n");
    assert_string_equal(
        RUN("sh", "-c", format_text("printf '[%%s]' %s", command)).out,
        RUN("sh", "-c", format_text("printf '[%%s]' llama.cpp -m %s -t 1 -tb 1", file)).out);
}

static void a_rejection_is_on_the_first_screen_with_its_diagnosis(void **unused)
{
    (void)unused;
    const char *folder =
        write_sample_run("wrong", (struct sample_run){.thread_counts = 2,
                                                      .rejected = "load/native/f32",
                                                      .diagnosis = "nibbles are swapped"});
    const struct execution run = WITHOUT_GNUPLOT(folder);
    assert_status(run, 1);
    IN_ORDER(unwrapped(run.out), "Was it right? No: 2 cases were REJECTED",
             "load/native/f32/threads:1: nibbles are swapped", "again: quantbench-gemm --seed 1",
             "lists all 2");
    assert_lacks(unwrapped(run.out), "KiB as f32");
    IN_ORDER(file_in(folder, "report.html"), "<td>f32</td><td class=\"right rejected\">REJECTED",
             "element 7 is off");
}

static void each_model_of_a_run_is_answered(void **unused)
{
    (void)unused;
    const char *folder =
        write_sample_run("models", (struct sample_run){.thread_counts = 1, .model = "a.gguf"});
    write_sample_run("models/model-2",
                     (struct sample_run){.thread_counts = 1, .model = "b.gguf", .slowdown = 1});
    const struct execution run = WITHOUT_GNUPLOT(folder);
    assert_status(run, 0);
    assert_fits_the_screen(run.out);
    IN_ORDER(unwrapped(run.out), "What to use a.gguf:", "30.0 tokens/s", "b.gguf", "15.0 tokens/s",
             "int8 against f16");
    assert_contains(file_in(folder, "summary.md"), "|  | a.gguf | b.gguf |");

    /* Files of one model race in the first one's results. */
    assert_int_equal(remove(scratch_path("models/model-2/model.json")), 0);
    assert_status(
        RUN("sed", "-i",
            "s/\"config\": \"int8\",/\"config\": \"as-stored:b.gguf\", \"file\": \"b.gguf\",/",
            scratch_path("models/model.json")),
        0);
    IN_ORDER(unwrapped(WITHOUT_GNUPLOT(folder).out),
             "What to use With quantbench's own kernels, use b.gguf as it is",
             "How much RAM Running b.gguf takes");
    assert_contains(
        file_in(folder, "summary.md"),
        "generation | as-stored:b.gguf, 30.0 tokens/s | as-stored:b.gguf, 30.0 tokens/s");

    /* But a race says nothing of another machine. */
    assert_status(RUN("sed", "-i", "s/Test CPU/Other CPU/",
                      scratch_path("models/model-2/gemm.json"),
                      scratch_path("models/model-2/load.json")),
                  0);
    assert_contains(unwrapped(WITHOUT_GNUPLOT(folder).out), "What to use a.gguf:");
    assert_contains(file_in(folder, "summary.md"), "b.gguf, 30.0 tokens/s | n/a |");
}

static void runs_stand_side_by_side_in_the_order_of_their_dates(void **unused)
{
    (void)unused;
    const char *out = scratch_path("page");
    const char *late =
        write_sample_run("late", (struct sample_run){.thread_counts = 2,
                                                     .commit = "bbbb",
                                                     .date = "2026-03-01T08:00:00+00:00",
                                                     .heap_growth = 0.5});
    const char *early =
        write_sample_run("early", (struct sample_run){.thread_counts = 1,
                                                      .commit = "aaaa",
                                                      .date = "2026-03-01T09:00:00+02:00",
                                                      .rejected = "native/f32"});
    assert_refused(RUN("quantbench", "report", late, early), "-o DIR");
    assert_status(RUN("quantbench", "report", late, early, "-o", out), 1);
    IN_ORDER(file_in(out, "summary.md"), "|  | 1: late | 2: early |", "| 200.0 (2) | 100.0 (1) |",
             "packed | 0.300 | 0.200 |", "f32 | 1.503 | REJECTED |", "#### 2: early");
    assert_contains(file_in(out, "heap-over-commits.svg"), ">f32 REJECTED<");
    IN_ORDER(file_in(out, "summary.md"), "| aaaa | 0.200 | REJECTED |", "| bbbb | 0.300 | 1.503 |");
    assert_int_equal(count_of(file_in(out, "report.html"), "<img"), 2 * SAMPLE_PLOTS + 1);
    assert_contains(file_in(out, "2-heap-ratio.svg"), ">REJECTED<");
    assert_lacks(file_in(out, "1-heap-ratio.svg"), ">REJECTED<");
}

static void files_of_one_run_are_one_run(void **unused)
{
    (void)unused;
    write_sample_run("files", (struct sample_run){.thread_counts = 1});
    const char *gemm = scratch_path("files/gemm.json"), *load = scratch_path("files/load.json");
    const char *out = scratch_path("files/out");
    assert_status(WITHOUT_GNUPLOT(gemm, load, "-o", out), 0);
    IN_ORDER(file_in(out, "report.html"), ": 31 passed", "gnuplot is missing", "<table>");
    assert_int_equal(count_entries(out), 2);
    assert_status(WITHOUT_GNUPLOT(gemm, load, gemm, "-o", out), 0);
    IN_ORDER(file_in(out, "summary.md"), "| Gate | 31 passed", "| 28 passed");
}

static void a_peer_that_rounds_or_warns_is_flagged(void **unused)
{
    (void)unused;
    const char *folder =
        write_sample_run("peer", (struct sample_run){.thread_counts = 1, .peer = "ik"});
    assert_lacks(WITHOUT_GNUPLOT(folder).out, "Warning");
    const char *add_keys =
        "/\"ik\"/{n;s/\"Q4_K\",/& \"weight_rounding\": \"int8\", \"warning\": \"no AVX\",/}";
    assert_status(RUN("sed", "-i", add_keys, scratch_path("peer/gemm.json")), 0);
    assert_status(WITHOUT_GNUPLOT(folder), 0);
    const char *summary = file_in(folder, "summary.md");
    assert_int_equal(count_of(summary, "ik is not at its best: no AVX"), 1);
    IN_ORDER(summary, "ik rounds weights again", ": Q4_K to int8\n");
}

static const char *advice_after(const char *name, const char *edit)
{
    const char *folder =
        write_sample_run(name, (struct sample_run){.thread_counts = 1, .runtime_file = "m.gguf"});
    const char *path = format_text("%s/model.json", folder);
    assert_status(RUN("sed", "-i", edit, path), 0);
    return unwrapped(WITHOUT_GNUPLOT(path).out);
}

static void advice_goes_no_further_than_the_measurement(void **unused)
{
    (void)unused;
    const char *text = advice_after(
        "quick",
        "s/\"tokens\": 1,/& \"quality_layers\": 1, \"layers\": 30, \"quality_tokens\": 16,/");
    IN_ORDER(text, "No verdict on accuracy", "1 of the 30 layers", "the fastest was q4_0");
    assert_lacks(text, ", use ");
    assert_lacks(text, "inaccurate");

    text = advice_after("cut", "s/\"cpu_model\"/\"interrupted\": \"true\", &/");
    IN_ORDER(text, "What to use Interrupted", "use int8");

    text = advice_after("untried", "/run_name.*llama.cpp.\\(int8\\|q4_0\\)/{n;s/passed\"/"
                                   "skipped\", \"skip_message\": \"no room\"/}");
    IN_ORDER(text, "In llama.cpp, use f16", "Not tried in llama.cpp: int8 and q4_0 (no room)");
}

static void a_report_replaces_only_its_own_files(void **unused)
{
    (void)unused;
    const char *folder = write_sample_run("twice", (struct sample_run){.thread_counts = 1});
    const char *mine = scratch_text("twice/out/mine.svg", "<svg/>"),
               *out = scratch_path("twice/out");
    assert_status(RUN("quantbench", "report", scratch_path("twice/gemm.json"), "-o", out), 0);
    assert_true(file_exists(scratch_path("twice/out/roofline.svg")));
    assert_status(RUN("quantbench", "report", scratch_path("twice/load.json"), "-o", out), 0);
    assert_false(file_exists(scratch_path("twice/out/roofline.svg")));
    assert_true(file_exists(mine));

    const char *notes = scratch_text("twice/summary.md", "My notes");
    assert_refused(RUN("quantbench", "report", scratch_path("twice/load.json")), "summary.md");
    assert_string_equal(read_file(notes, NULL), "My notes");
    assert_int_equal(count_entries(folder), 5);
}

static void disturbance_stands_beside_the_answers_that_rest_on_it(void **unused)
{
    (void)unused;
    const char *folder =
        write_sample_run("crowded", (struct sample_run){.thread_counts = 1, .disturbed = true});
    assert_status(RUN("quantbench", "report", folder), 0);
    IN_ORDER(file_in(folder, "summary.md"), "for generation (disturbed)", "1.50, disturbed)",
             "No: 33 of 33 timed cases", "30.0 (1) (disturbed)", "2.00\\] (disturbed)");
    assert_contains(file_in(folder, "int8-vs-f16.svg"), "were disturbed");
    assert_contains(file_in(folder, "throughput-by-type.svg"), ">140, disturbed<");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_come_first_and_the_page_stands_alone),
        cmocka_unit_test(a_wrapped_command_can_be_pasted),
        cmocka_unit_test(a_rejection_is_on_the_first_screen_with_its_diagnosis),
        cmocka_unit_test(each_model_of_a_run_is_answered),
        cmocka_unit_test(runs_stand_side_by_side_in_the_order_of_their_dates),
        cmocka_unit_test(files_of_one_run_are_one_run),
        cmocka_unit_test(a_peer_that_rounds_or_warns_is_flagged),
        cmocka_unit_test(advice_goes_no_further_than_the_measurement),
        cmocka_unit_test(a_report_replaces_only_its_own_files),
        cmocka_unit_test(disturbance_stands_beside_the_answers_that_rest_on_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
