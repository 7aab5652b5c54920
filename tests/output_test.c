/* Output files appear whole or not at all, and replace nothing of the user's. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "bench/base/outputs.h"
#include "loaders/dequantize.h"
#include "loaders/gguf_writer.h"
#include "loaders/output.h"
#include "tests/support/gguf_bytes.h"
#include "tests/support/support.h"

static const char plain[] = "tests/data/ordinary/plain.gguf";
static bool hide_proc;

/* Stands in for the C library's, so that a test can rule out files without a name. */
int access(const char *name, int type)
{
    return hide_proc && strncmp(name, "/proc", 5) == 0 ? -1 : faccessat(AT_FDCWD, name, type, 0);
}

static void start(struct qb_output *output, const char *path, const char *text)
{
    struct qb_error error;
    assert_true(qb_output_open(output, path, &error));
    assert_true(qb_output_write(output, text, strlen(text), &error));
    assert_int_equal(fflush(output->stream), 0);
}

static void write_text(const char *path, const char *text)
{
    struct qb_output output;
    struct qb_error error;
    start(&output, path, text);
    assert_true(qb_output_commit(&output, &error));
    qb_output_discard(&output);
}

static void the_old_file_stays_until_the_commit(void **state)
{
    (void)state;
    for (int named = 0; named < 2; named++) {
        const char *folder = scratch_directory(named ? "named" : "unnamed"),
                   *path = format_text("%s/out", folder);
        hide_proc = named;
        write_text(path, "old");
        assert_int_equal(chmod(path, 0640), 0);

        struct qb_output output;
        start(&output, path, "dropped");
        assert_int_equal(count_entries(folder), 1 + named);
        qb_output_discard(&output);
        assert_string_equal(read_file(path, NULL), "old");

        write_text(path, "new");
        hide_proc = false;
        assert_string_equal(read_file(path, NULL), "new");
        assert_int_equal(count_entries(folder), 1);
        struct stat status;
        assert_true(stat(path, &status) == 0 && (status.st_mode & 0777) == 0640);
    }
}

static void links_and_pipes_are_written_through(void **state)
{
    (void)state;
    assert_int_equal(symlink("target", scratch_path("link")), 0);
    write_text(scratch_path("link"), "through");
    assert_string_equal(read_file(scratch_path("target"), NULL), "through");

    assert_int_equal(mkfifo(scratch_path("pipe"), 0600), 0);
    int reader = open(scratch_path("pipe"), O_RDONLY | O_NONBLOCK);
    write_text(scratch_path("pipe"), "piped");
    char text[16] = "";
    assert_int_equal(read(reader, text, sizeof text), 5);
    close(reader);
}

static bool die_in_second_chunk(void *context, size_t index, size_t first, size_t count,
                                void *blocks, struct qb_error *error)
{
    (void)context, (void)index, (void)error;
    if (first > 0)
        raise(SIGKILL);
    memset(blocks, 1, count);
    return true;
}

static bool write_bytes(const char *path, size_t count, struct qb_error *error)
{
    struct qb_gguf_tensor tensor = {.name = "t"};
    const struct qb_gguf_contents contents = {
        .tensors = &tensor, .tensor_count = 1, .fill = die_in_second_chunk};
    return qb_matrix_init(&tensor.tensor, qb_type_by_id(QB_I8), QB_LAYOUT_ROWS, 1, count, error) &&
           qb_gguf_write(path, &contents, error);
}

static void a_kill_leaves_nothing(void **state)
{
    (void)state;
    const char *folder = scratch_directory("killed");
    pid_t child = fork();
    if (child == 0)
        _exit(write_bytes(format_text("%s/out.gguf", folder), 2 * (size_t)QB_GGUF_CHUNK,
                          &(struct qb_error){""}));
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    assert_int_equal(count_entries(folder), 0);
}

static void a_file_larger_than_the_disk_is_refused_at_once(void **state)
{
    (void)state;
    struct qb_error error;
    assert_false(write_bytes(scratch_path("vast.gguf"), (size_t)1 << 59, &error));
    assert_contains(error.message, "no space");
}

/* A limit on the size of files fails a write as a full disk does: early, or in the last flush. */
static void a_full_disk_leaves_the_old_file(void **state)
{
    (void)state;
    const char *folder = scratch_directory("full"), *path = scratch_text("full/out.gguf", "old");
    const struct qb_gguf *model = open_gguf(plain);
    struct qb_error error;
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    for (rlim_t limit = 1000; limit < 30000; limit += 27000) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, usual.rlim_max});
        const bool is_written = qb_dequantize(model, path, &error);
        setrlimit(RLIMIT_FSIZE, &usual);
        assert_false(is_written);
        assert_contains(error.message, "out.gguf: cannot write: File too large");
        assert_string_equal(read_file(path, NULL), "old");
        assert_int_equal(count_entries(folder), 1);
    }
}

static void a_write_that_failed_long_before_the_commit_keeps_its_cause(void **state)
{
    (void)state;
    static const char logits[1 << 16];
    struct qb_output output;
    struct qb_error error;
    assert_true(qb_output_open(&output, "/dev/full", &error));
    assert_true(fwrite(logits, 1, sizeof logits, output.stream) < sizeof logits);
    assert_false(qb_output_commit(&output, &error));
    assert_contains(error.message, "No space left");
}

static void the_input_is_never_the_output(void **state)
{
    (void)state;
    const char *folder = scratch_path("shards");
    assert_status(RUN("cp", "-r", "tests/data/ordinary/shards", folder), 0);
    const char *first = format_text("%s/plain-00001-of-00003.gguf", folder);
    assert_int_equal(symlink("shards/plain-00003-of-00003.gguf", scratch_path("alias")), 0);
    assert_refused(RUN("quantbench", "dequantize", first, first), "same file");
    assert_refused(RUN("quantbench", "dequantize", first, scratch_path("alias")), "same file");
    assert_status(RUN("diff", "-r", "tests/data/ordinary/shards", folder), 0);
}

static const char *copy_of(const char *path, const char *name)
{
    assert_status(RUN("cp", path, scratch_path(name)), 0);
    assert_int_equal(chmod(scratch_path(name), 0644), 0);
    return scratch_path(name);
}

static void no_command_replaces_a_file_of_the_users(void **state)
{
    (void)state;
    const char *model = copy_of(plain, "mine.gguf"), *notes = scratch_text("notes.json", "{}");
    const char *const programs[] = {"gemm", "load", "model"};
    const char *over_model = format_text("--benchmark_out=%s", model);
    for (size_t i = 0; i < QB_COUNT(programs); i++) {
        assert_refused(RUN("quantbench", programs[i], "-m", model, over_model), "same file");
        assert_refused(RUN("quantbench", programs[i], "-m", plain, over_model), "there already");
        assert_refused(RUN(format_text("BENCHMARK_OUT=%s", notes), "quantbench", programs[i]),
                       "there already");
    }
    assert_refused(RUN("quantbench", "profile", "-m", model, over_model, "--", "true"),
                   "same file");
    assert_refused(
        RUN("quantbench", "model", "-m", plain, "--text", notes, "--benchmark_out", notes),
        "same file");
    assert_refused(RUN("quantbench", "synth", model), "there already");
    assert_refused(RUN("quantbench", "dequantize", plain, model), "there already");
    assert_refused(RUN("quantbench", "export-nbits", plain, model), "there already");
    assert_status(RUN("cmp", plain, model), 0);
    assert_string_equal(read_file(notes, NULL), "{}");
}

static void a_command_replaces_its_own_earlier_output(void **state)
{
    (void)state;
    for (int again = 0; again < 2; again++) {
        assert_status(RUN("quantbench", "synth", scratch_path("own.gguf"), "--layers=1",
                          "--vocabulary=1", "--types=q2_k"),
                      0);
        assert_status(RUN("quantbench", "export-nbits", plain, scratch_path("own.st")), 0);
        for (const char *const *format = (const char *const[]){"json", "csv", "console", NULL};
             *format; format++)
            assert_status(RUN("quantbench", "profile", "-m", plain, "--benchmark_out",
                              scratch_path(*format), "--benchmark_out_format", *format, "--",
                              "true"),
                          0);
    }
}

static void a_dequantized_model_is_ours_until_it_is_changed(void **state)
{
    (void)state;
    const char *path = scratch_text("f32.gguf", "");
    if (setxattr(path, "user.trial", "", 0, 0) != 0)
        skip();
    assert_status(RUN("quantbench", "dequantize", plain, path), 0);
    assert_status(RUN("quantbench", "dequantize", plain, path), 0);
    assert_status(RUN("touch", "-d", "yesterday", path), 0);
    assert_refused(RUN("quantbench", "dequantize", plain, path), "there already");
}

static void write_plots(const char *folder, const char *const *names)
{
    struct output_set *set = output_set_new(folder);
    for (; *names; names++)
        fputs("<svg/>\n", output_set_add(set, *names, OUTPUT_PLOT));
    output_set_commit(set);
}

static void a_set_takes_away_only_our_own_stale_plots(void **state)
{
    (void)state;
    const char *folder = scratch_path("set");
    write_plots(folder, (const char *const[]){"a.svg", "b.svg", NULL});
    const char *saved = copy_of(scratch_path("set/b.svg"), "set/saved.svg");
    const char *drawn = scratch_text("set/roofline.svg", "<svg/>");
    write_plots(folder, (const char *const[]){"a.svg", NULL});
    assert_false(file_exists(scratch_path("set/b.svg")));
    assert_true(file_exists(scratch_path("set/a.svg")) && file_exists(saved) && file_exists(drawn));
}

static void the_files_of_a_stored_run_are_known(void **state)
{
    (void)state;
    assert_true(output_is_ours("results/reference/load.json", OUTPUT_RESULTS));
    assert_true(output_is_ours("tests/data/stored/610e389/load.json", OUTPUT_RESULTS));
    assert_true(output_is_ours("results/reference/summary.md", OUTPUT_SUMMARY));
    assert_true(output_is_ours("results/reference/report.html", OUTPUT_PAGE));
    assert_true(output_is_ours("results/reference/roofline.svg", OUTPUT_PLOT));
    assert_false(output_is_ours("README.md", OUTPUT_SUMMARY));
}

static void bad_paths_name_the_cause(void **state)
{
    (void)state;
    assert_refused(RUN("quantbench", "dequantize", plain, scratch_path("no/out")), "No such file");
    assert_refused(RUN("quantbench", "dequantize", plain, scratch_directory("d")),
                   "Is a directory");
    assert_refused(RUN("quantbench", "dequantize", plain, scratch_path("no/")), "No such file");
    assert_refused(RUN("quantbench", "dequantize", plain, ""), "No such file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_old_file_stays_until_the_commit),
        cmocka_unit_test(links_and_pipes_are_written_through),
        cmocka_unit_test(a_kill_leaves_nothing),
        cmocka_unit_test(a_file_larger_than_the_disk_is_refused_at_once),
        cmocka_unit_test(a_full_disk_leaves_the_old_file),
        cmocka_unit_test(a_write_that_failed_long_before_the_commit_keeps_its_cause),
        cmocka_unit_test(the_input_is_never_the_output),
        cmocka_unit_test(no_command_replaces_a_file_of_the_users),
        cmocka_unit_test(a_command_replaces_its_own_earlier_output),
        cmocka_unit_test(a_dequantized_model_is_ours_until_it_is_changed),
        cmocka_unit_test(a_set_takes_away_only_our_own_stale_plots),
        cmocka_unit_test(the_files_of_a_stored_run_are_known),
        cmocka_unit_test(bad_paths_name_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
