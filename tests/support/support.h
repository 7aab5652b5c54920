/* What the tests share: cmocka, the built programs, scratch files and result files. Every function
 * here fails the test instead of returning an error, and what it returns lasts until exit. */
#ifndef QB_TESTS_SUPPORT_SUPPORT_H
#define QB_TESTS_SUPPORT_SUPPORT_H

/* cmocka.h needs these first. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

#include "kernels/error.h"

/* A sanitizer brings its own allocator, whose heap cannot be profiled. */
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
#define HEAP_IS_PROFILED false
#else
#define HEAP_IS_PROFILED true
#endif

const char *format_text(const char *format, ...) QB_PRINTF(1, 2);

#define assert_contains(text, part) check_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_contains(text, part, false, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, bool wanted, const char *file, int line);

/* Files */

/* `name` under $QB_BUILD, such as "lib/quantbench/native.so". */
const char *build_path(const char *name);
/* `name` in a directory of this process's own, which is removed at exit. Creates nothing. */
const char *scratch_path(const char *name);
/* The same, created with its parents as a directory. */
const char *scratch_directory(const char *name);
/* The same, created with its parents as a file of these bytes. */
const char *scratch_file(const char *name, const void *bytes, size_t size);
const char *scratch_text(const char *name, const char *text);
/* The file's bytes, followed by a NUL. `size` may be NULL. */
const char *read_file(const char *path, size_t *size);
bool file_exists(const char *path);
size_t count_entries(const char *directory);

/* Programs */

struct execution {
    int status; /* the exit status, or 128 + the signal */
    const char *out, *err;
    const char *progress; /* the lines of standard error that show it, which `err` lacks */
};

/* RUN("quantbench", "inspect", path) runs a program of $QB_BUILD/bin, or else of $PATH, with no
 * shell and no input. Leading "NAME=value" words go into its environment. */
#define RUN(...) run_program((const char *const[]){__VA_ARGS__, NULL})
/* A word such as "--types=f32" that is left out if a later one is the same flag. */
#define UNLESS_GIVEN(flag) ("\1" flag)
struct execution run_program(const char *const *words);

/* The same in two steps, for a test that interferes meanwhile. */
pid_t start_program(const char *const *words);
struct execution finish_program(pid_t process);

/* Shows what the program printed if its status is another. */
#define assert_status(run, status) check_status(run, status, __FILE__, __LINE__)
void check_status(struct execution run, int status, const char *file, int line);

/* Status 2, and one line on standard error that holds `cause`. */
#define assert_refused(run, cause) check_refused(run, cause, __FILE__, __LINE__)
void check_refused(struct execution run, const char *cause, const char *file, int line);

/* Results. The JSON must be strict. */

json_t *parse_json(const char *text);
json_t *read_json(const char *path);
/* The first of the "benchmarks" whose name holds `part`, and how many do. */
json_t *find_row(const json_t *results, const char *part);
size_t count_rows(const json_t *results, const char *part);
/* The first of a row's `call_sites` in this function. */
json_t *find_site(const json_t *row, const char *function);
/* A key that must be there, with that type. */
double number_at(const json_t *object, const char *key);
const char *text_at(const json_t *object, const char *key);

/* Hands `memory` to `release` at exit, and returns it. */
void *keep_until_exit(void *memory, void (*release)(void *));

#endif
