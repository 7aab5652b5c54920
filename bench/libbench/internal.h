/* What libbench's files share. A case's repetitions become JSON rows (rows.c), and every output
 * format is a view of those rows. */
#ifndef LIBBENCH_INTERNAL_H
#define LIBBENCH_INTERNAL_H

#include <jansson.h>
#include <regex.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "libbench.h"
#include "progress.h"

#define LB_VERSION "libbench " QB_VERSION
#define LB_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LB_MAX_ITERATIONS UINT64_C(1000000000000)
#define LB_NOT_MEASURED INT64_MIN

enum lb_format { LB_CONSOLE, LB_JSON, LB_CSV };

struct lb_options {
    struct lb_defaults run;
    char *filter, *out;
    enum lb_format format, out_format;
    bool list, dry_run, interleave, report_aggregates_only, color, quiet, repetitions_given;
};

struct lb_repetition {
    uint64_t iterations;
    double real, cpu; /* seconds, over all iterations */
    bool disturbed;
    json_t *counters;
    uint64_t memory_iterations; /* 0 if memory was not profiled */
    struct lb_memory memory;
};

struct lb_case {
    struct lb_spec spec; /* its strings and args are not kept */
    char *name, *family, *group, *label, *reason;
    int64_t *args;
    json_t *keys;
    json_t *counter_flags; /* by the counter's name */
    size_t family_index, instance_index;

    /* The spec and the flags, reconciled. */
    double min_time, min_warmup_time;
    uint64_t iterations; /* 0 until the search has found a count */
    unsigned wanted;     /* repetitions */
    enum lb_unit unit;

    struct lb_state *running;
    enum lb_outcome outcome;
    bool finished, watches_contention;
    size_t discarded; /* repetitions that were measured again */
    struct lb_repetition *repetitions;
    size_t repetition_count;
};

struct lb_cases {
    struct lb_case **items;
    size_t count;
};

struct lb_console {
    FILE *stream;
    bool color, tabular, aggregates_only, median_only;
    int name_width;
    json_t *columns; /* the counters in the last header; NULL before the first */
};

struct lb_rounds {
    lb_judge *needs_more, *is_out;
    double run_seconds, group_seconds;
    double limit; /* the moment of lb_limit_time(), or infinite */
    bool was_cut; /* by that */
    double started, repeating_seconds;
    bool resigned; /* to other work that does not end, until a round is quiet */
};

struct lb_suite {
    struct lb_options options;
    regex_t filter;
    bool has_filter, filter_inverts;
    uint64_t seed;
    json_t *machine, *custom_context;
    struct lb_memory_manager memory;
    lb_group_callback *after_group;
    void *after_group_user;
    struct lb_cases cases, selected, reported;
    struct lb_rounds rounds;
    char *heading;
    char error[1024];
};

/* support.c */
void *lb_must(void *allocated) __attribute__((returns_nonnull));
void *lb_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void lb_replace(char **text, const char *with /* or NULL */);
char *lb_vformat(const char *format, va_list args) __attribute__((returns_nonnull));
void lb_append(char **text, const char *format, ...) LB_PRINTF(2);
void lb_cases_add(struct lb_cases *cases, struct lb_case *item);
double lb_read_clock(clockid_t clock);
#define lb_now() lb_read_clock(CLOCK_MONOTONIC)
uint64_t lb_random(uint64_t *state);
/* A JSON string, with U+FFFD for each byte that is not UTF-8. */
json_t *lb_json_text(const char *text);
/* json_object_set_new() for any key; a NULL value removes it. */
void lb_json_set(json_t *object, const char *key, json_t *value);
const char *lb_json_get_text(const json_t *object, const char *key);
/* A copy with the keys in order. */
json_t *lb_json_sorted(json_t *object);
/* Prints text with '?' for each character that could control a terminal. */
void lb_put_plain(FILE *stream, const char *text);

/* suite.c */
void lb_set_error(struct lb_suite *suite, const char *format, ...) LB_PRINTF(2);
#define lb_fail(...) (lb_set_error(__VA_ARGS__), false)

/* case.c */
void lb_case_free(struct lb_case *self);
bool lb_is_void(const struct lb_case *self); /* rejected, skipped or untimed */
/* Rejects the case if a key or a counter of this name would hide one of Google's fields. */
bool lb_check_field_name(struct lb_case *self, const char *name);

/* rounds.c */
void lb_shuffle(size_t *order, size_t count, uint64_t *random);
/* `groups_left` counts this one. */
void lb_run_rounds(struct lb_suite *suite, const struct lb_cases *group, size_t groups_left,
                   uint64_t random);

/* attempt.c: calls the body until it has one more repetition, is void, or is interrupted. */
void lb_run_repetition(const struct lb_suite *suite, struct lb_case *self);

/* signals.c */
void lb_catch_signals(double deadline /* which interrupts too */);
int lb_release_signals(void); /* returns the signal caught, or 0 */
bool lb_was_signalled(void);

/* statistics.c: each may reorder the values, and gives NaN if there are too few. */
double lb_mean(double *values, size_t count);
double lb_stddev(double *values, size_t count);
double lb_cv(double *values, size_t count);

/* rows.c */
extern const char *const lb_unit_names[LB_S + 1];
json_t *lb_make_rows(const struct lb_case *self);
bool lb_row_is_shown(const struct lb_case *self, const json_t *row, bool aggregates_only);
bool lb_row_is_percentage(const json_t *row);
bool lb_is_google_field(const char *name);

/* context.c */
json_t *lb_describe_machine(void);
json_t *lb_make_context(const struct lb_suite *suite);
void lb_print_context(FILE *stream, const struct lb_suite *suite,
                      const char *instead /* or NULL */);

/* console.c */
struct lb_console lb_console_open(FILE *stream, const struct lb_suite *suite, bool aggregates_only);
void lb_console_report(struct lb_console *console, const struct lb_case *self);
void lb_console_close(struct lb_console *console);

/* csv.c */
void lb_write_csv(FILE *stream, json_t *rows);
void lb_write_csv_text(FILE *stream, const char *text);

/* formats.c */
void lb_write_report(FILE *stream, const struct lb_suite *suite, enum lb_format format,
                     bool aggregates_only);
void lb_write_listing(FILE *stream, const struct lb_suite *suite);

/* output.c: the file of --benchmark_out. Opening leaves what is there untouched. */
struct lb_output {
    FILE *stream; /* a pipe or a device, written in place */
    char *path;   /* or a file, replaced in one step */
};
bool lb_output_open(struct lb_suite *suite, struct lb_output *output);
bool lb_output_finish(struct lb_suite *suite, struct lb_output *output);

#endif
