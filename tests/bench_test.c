/* quantbench bench and `make bench`, with scripts standing in for the benchmark programs. */
#include <fcntl.h>
#include <glob.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/gguf_bytes.h"
#include "tests/support/sample_run.h"
#include "tests/support/transformer.h"

enum { RUN_FILES = 4 + 7 + 3 }; /* results, plots, and the report, its summary and the log */

static const char *program, *tiny;

#define EARLIER "{\"context\": {\"quantbench_format\": \"1\"}}"
#define BENCH(folder) program, "bench", "-m", tiny, "-o", scratch_path(folder)

/* The real program lists the cases unless $LAX is set, and measures them if $REAL names it. Else
 * $GEMM, $ATTENTION, $LOAD and $WHOLE say what each does after it has written its file. */
static void write_stand_in(const char *name, const char *variable, const char *samples)
{
    const char *real = build_path(format_text("bin/quantbench-%s", name));
    const char *script =
        format_text("#!/bin/sh\n"
                    "case $* in *list_tests*) [ \"$LAX\" ] && exit; exec '%s' \"$@\" ;; esac\n"
                    "case $REAL in *%s*) exec '%s' \"$@\" ;; esac\n"
                    "for word; do case $word in\n"
                    "--benchmark_out=*) out=${word#*=} ;; --model=*) model=${word#*=} ;;\n"
                    "--text=*) text=${word#*=} ;; esac; done\n"
                    "printf '[%%s]' \"$@\"\necho\ncp '%s/%s.json' \"$out\"\neval \"$%s\"\n",
                    real, name, real, samples, name, variable);
    assert_int_equal(chmod(scratch_text(format_text("bin/quantbench-%s", name), script), 0755), 0);
}

static const char *tiny_model(const char *name, const char *architecture, uint32_t type)
{
    return write_tiny_model(
        name, (struct tiny_model){.architecture = architecture, .type = type, .layers = 1});
}

static int install(void **unused)
{
    (void)unused;
    const char *samples =
        write_sample_run("samples", (struct sample_run){.thread_counts = 1, .attention = true});
    write_stand_in("gemm", "GEMM", samples);
    write_stand_in("attention", "ATTENTION", samples);
    write_stand_in("load", "LOAD", samples);
    write_stand_in("model", "WHOLE", samples);
    tiny = tiny_model("tiny.gguf", "llama", QB_Q8_0);
    program = scratch_path("bin/quantbench");
    return RUN("cp", build_path("bin/quantbench"), program).status;
}

static size_t count_matches(const char *pattern)
{
    glob_t found = {0};
    glob(scratch_path(pattern), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static const char *log_in(const char *folder)
{
    return read_file(scratch_path(format_text("%s/bench.log", folder)), NULL);
}

/* ---- The folder ---- */

static void a_run_is_written_and_the_one_before_is_kept(void **unused)
{
    (void)unused;
    const char *folder = scratch_path("results/latest");
    struct execution run = RUN(BENCH("results/latest"), "--threads", "1,2", "--backends=native");
    assert_status(run, 0);
    assert_contains(log_in("results/latest"), "[--backends=native][--threads=1,2]");
    assert_lacks(run.out, "[--threads=");
    assert_lacks(run.err, "[--threads=");
    assert_contains(run.out, "37 passed");
    assert_int_equal(count_entries(folder), RUN_FILES);

    scratch_text("results/latest/notes.txt", "mine");
    run = RUN("GEMM=exit 1", BENCH("results/latest"), "--verbose", "--seed=5");
    assert_status(run, 1);
    assert_contains(run.err, "[--seed=5]");
    assert_contains(log_in("results/latest"), "[--seed=5]");
    assert_int_equal(count_entries(folder), RUN_FILES + 1);
    assert_int_equal(count_matches("results/2*/*"), RUN_FILES);
}

static void failures_leave_the_earlier_run_where_it_was(void **unused)
{
    (void)unused;
    const char *earlier = scratch_text("kept/gemm.json", EARLIER);
    assert_refused(RUN(BENCH("kept"), "--model", earlier), "GGUF");
    assert_refused(RUN(BENCH("kept"), "--threads", "0"), "--threads");
    assert_refused(RUN(BENCH("kept"), "--max-peak-ratio", "f33=1"), "--max-peak-ratio");
    assert_refused(RUN(BENCH("kept"), "--configs", "f17"), "--configs");
    assert_refused(RUN(BENCH("kept/gemm.json")), "Not a directory");
    assert_status(RUN("GEMM=rm \"$out\"; exit 2", BENCH("kept")), 2);
    assert_int_equal(count_entries(scratch_path("kept")), 1);

    assert_status(RUN("LOAD=rm \"$out\"; kill -KILL $$", BENCH("kept")), 2);
    assert_int_equal(count_matches("kept/unfinished_*/gemm.json"), 1);
    struct execution run = RUN("GEMM=kill -TERM $PPID; exec sleep 60", BENCH("kept"));
    assert_status(run, 128 + SIGTERM);
    assert_contains(run.err, "did not finish");
    assert_int_equal(count_matches("kept/unfinished_*/*.json"), 3);
    assert_string_equal(read_file(earlier, NULL), EARLIER);
}

static void the_users_files_are_neither_replaced_nor_moved(void **unused)
{
    (void)unused;
    const char *const names[] = {"summary.md", "report.html", "bench.log", "model.json"};
    for (size_t i = 0; i < QB_COUNT(names); i++) {
        const char *mine = scratch_text(format_text("mine/%s", names[i]), "mine");
        assert_refused(RUN("LAX=1", BENCH("mine")), format_text("%s is there already", names[i]));
        assert_string_equal(read_file(mine, NULL), "mine");
        assert_int_equal(count_entries(scratch_path("mine")), 1);
        assert_int_equal(unlink(mine), 0);
    }
}

static void make_passes_any_path_on_unchanged(void **unused)
{
    (void)unused;
    const char *model = tiny_model("a  'b' \"c\" `d` $(error e);#.gguf", "llama", QB_Q8_0);
    struct execution run =
        RUN("MAKEFLAGS=", "make", "-s", "--old-file=all", "bench", format_text("MODEL=%s", model),
            format_text("BUILD=%s", scratch_path(".")), "THREADS=1, 2", "QUICK=1",
            format_text("RESULTS=%s", scratch_path("it's $here")));
    assert_status(run, 0);
    assert_contains(log_in("it's $here"), format_text("[--model=%s][--shapes=", model));

    run = RUN("LAX=1", "MAKEFLAGS=", "make", "-s", "--old-file=all", "bench-full",
              format_text("MODEL=%s", model), format_text("BUILD=%s", scratch_path(".")),
              format_text("RESULTS=%s", scratch_path("full")));
    assert_status(run, 0);
    assert_contains(log_in("full"),
                    format_text("=%s][--tokens=1,512,1024,2048][--resident=all]", model));
}

/* ---- How a run ends ---- */

static void a_replaced_model_ends_the_run(void **unused)
{
    (void)unused;
    const char *model = tiny_model("replaced.gguf", "llama", QB_Q8_0);
    const struct execution run =
        RUN("LOAD=cp \"$model\" \"$model.new\"; mv \"$model.new\" \"$model\"", program, "bench",
            "--model", model, "-o", scratch_path("replaced"));
    assert_status(run, 2);
    assert_contains(run.err, "replaced.gguf was replaced");
    assert_false(file_exists(scratch_path("replaced/report.html")));
}

static void its_programs_end_when_it_is_killed(void **unused)
{
    (void)unused;
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    assert_status(RUN("GEMM=kill -KILL $PPID; exec sleep 30", BENCH("killed")), 128 + SIGKILL);
    int orphan;
    assert_true(wait(&orphan) > 0 && WIFSIGNALED(orphan));
}

static void a_hangup_or_a_closed_pipe_lets_the_program_save(void **unused)
{
    (void)unused;
    const int signals[] = {SIGHUP, SIGPIPE};
    for (size_t i = 0; i < QB_COUNT(signals); i++) {
        const char *script =
            format_text("GEMM=mv \"$out\" \"$out~\"; trap 'mv \"$out~\" \"$out\"; exit' %d;"
                        "kill -%d $PPID; while :; do sleep 0.01; done",
                        signals[i], signals[i]);
        assert_status(RUN(script, BENCH("closed")), 128 + signals[i]);
        assert_int_equal(count_matches("closed/unfinished_*/gemm.json"), i + 1);
    }
}

static void a_model_larger_than_memory_gets_a_report(void **unused)
{
    (void)unused;
    assert_status(RUN("REAL=load,model", BENCH("large"), "--threads=1", "--max-memory=1K"), 0);
    const json_t *load = find_row(read_json(scratch_path("large/load.json")), "/f32/");
    assert_contains(text_at(load, "skip_message"), " bytes (");
    assert_contains(read_file(scratch_path("large/report.html"), NULL), "--max-memory");

    const struct execution run =
        RUN("REAL=load", BENCH("unchecked"), "--max-memory=1K", "--max-rss-ratio=2");
    assert_status(run, 2);
    assert_contains(run.err, "not checked");
    assert_true(file_exists(scratch_path("unchecked/report.html")));
}

static void a_broken_budget_fails_a_whole_run(void **unused)
{
    (void)unused;
    if (!HEAP_IS_PROFILED)
        skip();
    const struct execution run = RUN("REAL=load", BENCH("budget"), "--quick", "--threads=1", "-p",
                                     "f32", "--max-peak-ratio=0.5", "--commit=mine");
    assert_status(run, 1);
    assert_contains(run.err, "budget broken: the peak heap of f32");
    assert_contains(run.out, "report.html");
    const json_t *results = read_json(scratch_path("budget/load.json"));
    assert_string_equal(text_at(json_object_get(results, "context"), "project_commit"), "mine");
}

/* ---- What goes to which program ---- */

static void files_of_one_model_compete_and_other_models_run_alone(void **unused)
{
    (void)unused;
    const char *other = tiny_model("other.gguf", "qwen2", QB_Q8_0),
               *small = tiny_model("small.gguf", "llama", QB_Q4_0),
               *exact = tiny_model("exact.gguf", "llama", QB_F16);
    const struct execution run =
        RUN(BENCH("several"), "-m", other, "-m", small, "--reference", exact, "--quick");
    assert_status(run, 0);
    assert_contains(
        log_in("several"),
        format_text("=%s][--model=%s][--reference=%s][--configs=as-stored]", tiny, small, exact));
    assert_contains(log_in("several"), format_text("=%s][--configs=f16,int8]", other));
    assert_int_equal(count_matches("several/model-2/*.json"), 4);
    assert_int_equal(count_matches("several/model-3/*.json"), 2);
    assert_contains(read_file(scratch_path("several/report.html"), NULL), "small.gguf");

    assert_status(RUN(BENCH("several")), 0);
    assert_int_equal(count_entries(scratch_path("several")), RUN_FILES + 1);
    assert_int_equal(count_matches("several/2*/model-?/load.json"), 2);
    assert_refused(RUN(BENCH("several"), "--reference", other), "not the same model");
}

static void each_backend_goes_to_its_program(void **unused)
{
    (void)unused;
    assert_status(RUN("LAX=1", BENCH("backends"), "--backends",
                      "./mine.py,llama.cpp+native,native,LLAMA.cpp,llama.cpp+./mine.so"),
                  0);
    assert_contains(log_in("backends"), "[--backends=./mine.py,native]");
    assert_contains(log_in("backends"), "[--backends=native]");
    assert_contains(log_in("backends"),
                    "[--backends=llama.cpp+native,native,LLAMA.cpp,llama.cpp+./mine.so]");
}

static void a_text_from_a_pipe_can_be_read_twice(void **unused)
{
    (void)unused;
    assert_status(RUN("LAX=1", "WHOLE=cat \"$text\" \"$text\"", "sh", "-c", "printf piped | \"$@\"",
                      "sh", BENCH("piped"), "--text", "/dev/stdin"),
                  0);
    assert_contains(log_in("piped"), "pipedpiped");
}

static void a_blank_tensor_is_named_once_and_in_the_results(void **unused)
{
    (void)unused;
    const char *model = tiny_model("blank.gguf", "llama", QB_F16);
    const struct qb_gguf *file = open_gguf(model);
    const struct qb_gguf_tensor *tensor = qb_gguf_find(file, "blk.0.ffn_up.weight");
    const int stream = open(model, O_WRONLY);
    const size_t size = 2 * tensor->tensor.elements;
    assert_int_equal(
        pwrite(stream, keep_until_exit(calloc(size, 1), free), size, (off_t)tensor->offset), size);
    close(stream);

    const struct execution run = RUN("REAL=load", program, "bench", "-m", model, "--quick", "-t",
                                     "1", "-p", "packed", "-o", scratch_path("blank"));
    const char *warning = "blank.gguf: 'blk.0.ffn_up.weight' is all zero";
    assert_contains(run.err, warning);
    assert_lacks(strstr(run.err, warning) + 1, warning);
    const json_t *results = read_json(scratch_path("blank/load.json"));
    assert_contains(text_at(json_object_get(results, "context"), "model_warning"), warning);
}

/* ---- The console ---- */

/* What a terminal of 60 columns gets on standard error. */
static const char *watch(const char *script)
{
    static char screen[1 << 16];
    int outside, inside;
    assert_int_equal(openpty(&outside, &inside, NULL, NULL, &(struct winsize){24, 60, 0, 0}), 0);
    assert_status(RUN("TERM=xterm", script, "bash", "-c", format_text("\"$@\" 2>&%d", inside), "sh",
                      BENCH("watched")),
                  0);
    close(inside);
    size_t size = 0;
    for (ssize_t count; (count = read(outside, screen + size, sizeof screen - 1 - size)) > 0;)
        size += (size_t)count;
    screen[size] = '\0';
    close(outside);
    return screen;
}

static void one_bar_covers_the_whole_run(void **unused)
{
    (void)unused;
    /* A message hides the bar, so that it is drawn again at once. */
    const char *screen = watch("LOAD=printf 'quantbench-load: careful\\0360.5 0 a row\\n' >&2");
    assert_ptr_equal(strstr(screen, "\r[....................]   0% after 0:0"), screen);
    assert_contains(screen,
                    "\r\033[Kquantbench-load: careful\r\n\r[##########..........]  54% after ");
    assert_contains(screen, " left | 3");
    assert_string_equal(screen + strlen(screen) - 4, "\r\033[K");
}

static void max_time_is_shared_among_the_steps(void **unused)
{
    (void)unused;
    assert_status(RUN("LAX=1", BENCH("timed"), "--max-time=7700s"), 0);
    const char *first = strstr(log_in("timed"), "[--max-time=");
    assert_float_equal(strtod(first + strlen("[--max-time="), NULL), 3000, 100);
    assert_contains(first, "[--max-time=76");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_is_written_and_the_one_before_is_kept),
        cmocka_unit_test(failures_leave_the_earlier_run_where_it_was),
        cmocka_unit_test(the_users_files_are_neither_replaced_nor_moved),
        cmocka_unit_test(make_passes_any_path_on_unchanged),
        cmocka_unit_test(a_replaced_model_ends_the_run),
        cmocka_unit_test(its_programs_end_when_it_is_killed),
        cmocka_unit_test(a_hangup_or_a_closed_pipe_lets_the_program_save),
        cmocka_unit_test(a_model_larger_than_memory_gets_a_report),
        cmocka_unit_test(a_broken_budget_fails_a_whole_run),
        cmocka_unit_test(files_of_one_model_compete_and_other_models_run_alone),
        cmocka_unit_test(each_backend_goes_to_its_program),
        cmocka_unit_test(a_text_from_a_pipe_can_be_read_twice),
        cmocka_unit_test(a_blank_tensor_is_named_once_and_in_the_results),
        cmocka_unit_test(one_bar_covers_the_whole_run),
        cmocka_unit_test(max_time_is_shared_among_the_steps),
    };
    return cmocka_run_group_tests(tests, install, NULL);
}
