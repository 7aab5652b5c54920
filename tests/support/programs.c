#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/cli/flags.h"
#include "tests/support/support.h"

enum { PROGRAM_SECONDS = 300, CANNOT_RUN = 127 };

static const char *capture_path(pid_t process, int stream)
{
    return scratch_path(format_text(".captured-%d-%d", (int)process, stream));
}

static void redirect(int stream, const char *path, int flags)
{
    int file = open(path, flags, 0666);
    if (file < 0 || dup2(file, stream) < 0)
        _exit(CANNOT_RUN);
    close(file);
}

static const char *const *without_overridden(const char *const *words)
{
    const size_t count = g_strv_length((char **)words);
    const char **kept = keep_until_exit(calloc(count + 1, sizeof *kept), free), **end = kept;
    for (size_t i = 0; i < count; i++) {
        const bool yields = words[i][0] == UNLESS_GIVEN("")[0];
        if (!yields || !flag_is_among(NULL, words[i] + 1, (char **)words + i, count - i))
            *end++ = words[i] + yields;
    }
    return kept;
}

pid_t start_program(const char *const *words)
{
    scratch_path(""); /* so that the directory is the parent's */
    words = without_overridden(words);
    pid_t process = fork();
    assert_true(process >= 0);
    if (process > 0)
        return process;

    redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        redirect(stream, capture_path(getpid(), stream), O_WRONLY | O_CREAT | O_TRUNC);
    for (; strchr(words[0], '='); words++)
        putenv((char *)words[0]);
    signal(SIGHUP, SIG_DFL); /* the tests may run under nohup, or with pipes' signals ignored */
    signal(SIGPIPE, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    alarm(PROGRAM_SECONDS); /* a hang fails the test */
    execv(build_path(format_text("bin/%s", words[0])), (char *const *)words);
    execvp(words[0], (char *const *)words);
    perror(words[0]);
    _exit(CANNOT_RUN);
}

static const char *take_capture(pid_t process, int stream)
{
    const char *path = capture_path(process, stream);
    const char *text = file_exists(path) ? read_file(path, NULL) : "";
    remove(path);
    return text;
}

struct execution finish_program(pid_t process)
{
    int status;
    assert_int_equal(waitpid(process, &status, 0), process);
    g_autoptr(GString) progress = g_string_new("");
    g_autoptr(GString) rest = g_string_new("");
    for (const char *line = take_capture(process, STDERR_FILENO), *end; *line; line = end) {
        end = strchrnul(line, '\n');
        end += *end != '\0';
        const bool is_progress = strspn(line, " 0123456789") == 3 && line[3] == '%';
        g_string_append_len(is_progress ? progress : rest, line, end - line);
    }
    return (struct execution){
        .status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
        .out = take_capture(process, STDOUT_FILENO),
        .err = format_text("%s", rest->str),
        .progress = format_text("%s", progress->str),
    };
}

struct execution run_program(const char *const *words)
{
    return finish_program(start_program(words));
}

void check_status(struct execution run, int status, const char *file, int line)
{
    if (run.status == status)
        return;
    fprintf(stderr, "status %d, not %d\nstandard output:\n%s\nstandard error:\n%s\n", run.status,
            status, run.out, run.err);
    _fail(file, line);
}

void check_refused(struct execution run, const char *cause, const char *file, int line)
{
    check_status(run, 2, file, line);
    check_contains(run.err, cause, true, file, line);
    const char *newline = strchr(run.err, '\n');
    if (newline && !newline[1])
        return;
    fprintf(stderr, "standard error is not one line:\n%s\n", run.err);
    _fail(file, line);
}
