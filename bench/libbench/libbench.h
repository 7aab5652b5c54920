/* libbench: microbenchmarks in C, with Google Benchmark's flags and result files.
 *
 *     static void copy(struct lb_state *state)
 *     {
 *         while (lb_keep_running(state))
 *             lb_do_not_optimize(memcpy(to, from, sizeof to));
 *     }
 *
 *     struct lb_suite *suite = lb_suite_new(NULL);
 *     lb_add(suite, &(struct lb_spec){.name = "copy", .body = copy});
 *     return lb_main(suite, argc, argv);
 *
 * Strings are copied. A suite belongs to one thread. The library ends the process if it cannot
 * allocate its own small records, so no constructor returns NULL. */
#ifndef LIBBENCH_H
#define LIBBENCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define LB_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

struct lb_suite;
struct lb_case;
struct json_t; /* jansson's */

enum lb_phase { LB_WARMING_UP, LB_TIMING, LB_PROFILING_MEMORY };

/* One call of a case's body. */
struct lb_state {
    void *user;           /* lb_spec.user */
    struct lb_case *self; /* for lb_key_string() and the like */
    const int64_t *args;  /* the values of lb_spec.args */
    uint64_t iterations;  /* how many this call must run */
    unsigned repetition;  /* from 0; in a group, this is the round */
    uint64_t seed;        /* a function of the suite's seed and the case's name */
    enum lb_phase phase;
    uint64_t left; /* private */
};

/* ---- The suite ---- */

enum lb_unit { LB_DEFAULT_UNIT, LB_NS, LB_US, LB_MS, LB_S };

/* What holds when neither a flag nor the environment says otherwise. Zero means Google's value. */
struct lb_defaults {
    double min_time, min_warmup_time; /* seconds */
    uint64_t iterations;              /* an exact count, in place of min_time */
    unsigned repetitions;
    enum lb_unit unit;
    bool display_aggregates_only;
    bool display_median_only; /* one console line a case; either aggregates flag undoes it */
    bool counters_tabular;
};

struct lb_suite *lb_suite_new(const struct lb_defaults *defaults /* or NULL */);
void lb_suite_free(struct lb_suite *suite);

/* Reads the environment, then takes `--benchmark_x=value` and `--benchmark_x value` out of argv.
 * Everything else stays, `--help` too. On false, see lb_error(). */
bool lb_parse_flags(struct lb_suite *suite, int *argc, char **argv);
void lb_print_help(void);
/* One line that says why the last call failed, or why the run's status is LB_EXIT_BAD_INPUT. */
const char *lb_error(const struct lb_suite *suite);

/* Whether the filter takes this full name. */
bool lb_selects(const struct lb_suite *suite, const char *name);
/* Whether lb_run() will only print names, so that costly preparation can be left out. */
bool lb_is_listing(const struct lb_suite *suite);

/* The file of --benchmark_out, or NULL. */
const char *lb_out_path(const struct lb_suite *suite);

/* Decides the order of rounds and each lb_state.seed. */
void lb_set_seed(struct lb_suite *suite, uint64_t seed);
/* Adds a string to the context, or replaces one, even `host_name`. Files take it until the run
 * ends. */
void lb_set_context(struct lb_suite *suite, const char *key, const char *value);
/* What that or --benchmark_context has set, or NULL. */
const char *lb_context(const struct lb_suite *suite, const char *key);

/* Brackets an extra, untimed call of at most 16 iterations after each repetition. */
struct lb_memory {
    int64_t allocations, max_bytes_used;
    int64_t total_allocated_bytes, net_heap_growth; /* left out unless `stop` sets them */
};
struct lb_memory_manager {
    void (*start)(void *user);
    void (*stop)(void *user, struct lb_memory *result);
    void *user;
};
void lb_set_memory_manager(struct lb_suite *suite, struct lb_memory_manager manager);

/* Called when a group, or a case outside any, has been reported. Its cases are in the order added.
 */
typedef void lb_group_callback(void *user, struct lb_case *const *cases, size_t count);
void lb_after_group(struct lb_suite *suite, lb_group_callback *callback, void *user);

/* Once a case of a group has had its repetitions, it gets one more round each time that
 * `needs_more` says so, until the run has taken `run_seconds` or the group's added rounds
 * `group_seconds`. Either may be infinite. A number of repetitions that the user or the case gave
 * is never exceeded. */
typedef bool lb_judge(const struct lb_case *self, struct lb_case *const *group, size_t count);
void lb_extend_rounds(struct lb_suite *suite, lb_judge *needs_more, double run_seconds,
                      double group_seconds);
/* From its third round on, a case gets no further one once `is_out` says so, unless the user or the
 * case gave a number of repetitions. */
void lb_shorten_rounds(struct lb_suite *suite, lb_judge *is_out);

/* Bounds the run at `seconds` from now. A group that has had three rounds ends when its share of
 * the time is over. At the limit the run stops as for a signal, but with its usual status, and
 * cases without a repetition are skipped. If any round was left out, the context has `out_of_time`.
 */
void lb_limit_time(struct lb_suite *suite, double seconds);

/* Prints a line for people while a run goes on: among the console's rows, or on standard error
 * when standard output is JSON or CSV. */
void lb_note(struct lb_suite *suite, const char *format, ...) LB_PRINTF(2);
/* Where those lines go. */
FILE *lb_note_stream(const struct lb_suite *suite);

/* One line that the console shows in place of the context. Files keep all of that. */
void lb_set_heading(struct lb_suite *suite, const char *text);
/* Leaves the context, the progress and the console's rows unprinted. */
void lb_set_quiet(struct lb_suite *suite);

/* Says in the progress display what a body is busy with, when that takes long. */
void lb_set_activity(struct lb_suite *suite, const char *format, ...) LB_PRINTF(2);

/* ---- Cases ---- */

/* The time that ends the search for an iteration count, and that rates are divided by. */
enum lb_clock { LB_CPU_TIME, LB_REAL_TIME, LB_MANUAL_TIME };

struct lb_arg {
    const char *name; /* or NULL */
    int64_t value;
};

struct lb_spec {
    const char *name;
    void (*body)(struct lb_state *state);
    void *user;
    const struct lb_arg *args; /* each adds "/12" or "/name:12" to the name */
    size_t arg_count;

    /* Consecutive cases with the same key run in rounds: each case once a round, in shuffled
     * order. They are reported together, when the last round ends. */
    const char *group;
    bool exact_name;    /* leave out "/manual_time", "/repeats:3" and the like */
    bool needs_verdict; /* no time without lb_pass() in every repetition; adds the key `gate` */
    enum lb_clock clock;
    bool process_cpu_time; /* count every thread's CPU time, not only the caller's */

    /* Where not zero, these win over the flags. */
    double min_time, min_warmup_time;
    uint64_t iterations;
    unsigned repetitions;
    enum lb_unit unit;

    /* Optional, and off the clock: around every call of the body. */
    void (*setup)(struct lb_state *state);
    void (*teardown)(struct lb_state *state);
    /* Optional: once for each selected case, as soon as its body will not be called again (it may
     * never have been), and before the case is reported. */
    void (*finished)(struct lb_case *self);
};

/* The case belongs to the suite. */
struct lb_case *lb_add(struct lb_suite *suite, const struct lb_spec *spec);
const char *lb_case_name(const struct lb_case *self);
void *lb_case_user(const struct lb_case *self);

/* Keys describe a case. The last value set before the run ends goes into every one of its JSON
 * rows, be it an aggregate, rejected or skipped. A number that is not finite removes the key.
 * Naming a key or a counter like one of Google's own fields rejects the case. */
void lb_key_string(struct lb_case *self, const char *key, const char *value);
void lb_key_integer(struct lb_case *self, const char *key, int64_t value);
void lb_key_double(struct lb_case *self, const char *key, double value);
void lb_key_bool(struct lb_case *self, const char *key, bool value);
void lb_key_json(struct lb_case *self, const char *key, struct json_t *value /* taken over */);
void lb_set_label(struct lb_case *self, const char *label);
/* Adds to the label, after a comma if there is one already. */
void lb_add_label(struct lb_case *self, const char *format, ...) LB_PRINTF(2);

/* Either of these, at any time before the case is reported, voids all of its repetitions and ends
 * its loop. It gets one row, named NAME/REJECTED or NAME/SKIPPED. The first reason stays, except
 * that a rejection replaces a skip. Reasons may be of any length. */
void lb_reject(struct lb_case *self, const char *format, ...) LB_PRINTF(2);
void lb_skip(struct lb_case *self, const char *format, ...) LB_PRINTF(2);
/* The same for a case whose keys are its whole result, as its output cannot be checked. Its row is
 * NAME/UNTIMED. To Google's tools that is a skipped one, but the run has measured something. */
void lb_leave_untimed(struct lb_case *self, const char *format, ...) LB_PRINTF(2);

/* ---- Inside a body ---- */

bool lb_loop_edge(struct lb_state *state); /* private */

/* `while (lb_keep_running(state))` runs state->iterations times, on the clock. */
static inline bool lb_keep_running(struct lb_state *state)
{
    if (__builtin_expect(state->left == 0, 0))
        return lb_loop_edge(state);
    state->left--;
    return true;
}

/* In place of the loop: someone else, such as another process, ran state->iterations iterations in
 * these total times. The case's clock must be LB_MANUAL_TIME. */
void lb_report_batch(struct lb_state *state, double real_seconds, double cpu_seconds);

void lb_pause(struct lb_state *state);
void lb_resume(struct lb_state *state);
/* For LB_MANUAL_TIME, inside the loop. The second is optional, and replaces the measured CPU time.
 */
void lb_add_manual_time(struct lb_state *state, double seconds);
void lb_add_manual_cpu_time(struct lb_state *state, double seconds);

/* The verdict that this call's output was checked and is right. */
void lb_pass(struct lb_state *state);

/* Whether this call lost CPU time to other work. A disturbed repetition is measured again, with
 * those before it in its round. The case gets the keys `disturbed` and `discarded_rounds`. */
void lb_report_contention(struct lb_state *state, bool disturbed);

enum lb_counter_flags {
    LB_RATE = 1,                                              /* divided by the case's time */
    LB_ITERATION_INVARIANT = 4,                               /* multiplied by the iterations */
    LB_ITERATION_AVERAGE = 8,                                 /* divided by them */
    LB_INVERT = 16,                                           /* the reciprocal, taken last */
    LB_BASE_1024 = 32,                                        /* Ki, Mi and Gi on the console */
    LB_FILES_ONLY = 64,                                       /* not on the console */
    LB_PER_ITERATION_RATE = LB_RATE | LB_ITERATION_INVARIANT, /* one iteration's work, a second */
};

/* A number of this repetition, aggregated like the times. One that is not finite is left out. */
void lb_counter(struct lb_state *state, const char *name, double value, unsigned flags);
/* Totals over all iterations, reported as bytes_per_second and items_per_second. */
void lb_bytes_processed(struct lb_state *state, double bytes);
void lb_items_processed(struct lb_state *state, double items);

/* Makes the compiler compute a scalar or a pointer, and assume that all memory was read. */
#define lb_do_not_optimize(value) __asm__ volatile("" : : "r,m"(value) : "memory")
#define lb_clobber_memory() __asm__ volatile("" : : : "memory")

/* ---- Running ---- */

enum lb_exit { LB_EXIT_OK, LB_EXIT_REJECTED, LB_EXIT_BAD_INPUT, LB_EXIT_SIGNAL = 128 };

struct lb_result {
    size_t passed, rejected, skipped; /* cases */
    /* LB_EXIT_BAD_INPUT, with lb_error(), for an empty selection, a file that cannot be written or
     * a run that skipped everything; LB_EXIT_SIGNAL plus the signal for an interrupted one. */
    int exit_status;
};

/* Runs or lists the selected cases, once for a suite. On SIGINT, SIGTERM, SIGHUP or SIGPIPE it
 * drops the call under way when that returns, verdict and all, and saves the repetitions before it.
 */
struct lb_result lb_run(struct lb_suite *suite);
/* Whether such a signal or the time limit has come, so that a long body can return early. */
bool lb_interrupted(void);

/* A whole main(): flags, `--help`, the run, any error message, and lb_suite_free(). */
int lb_main(struct lb_suite *suite, int argc, char **argv);

/* ---- Results, from a callback or after the run ---- */

enum lb_outcome { LB_NOT_RUN, LB_PASSED, LB_REJECTED, LB_SKIPPED, LB_UNTIMED };

/* What --benchmark_out would hold as JSON, with every repetition. The caller frees it. */
struct json_t *lb_results(const struct lb_suite *suite);

enum lb_outcome lb_case_outcome(const struct lb_case *self);
const char *lb_case_reason(const struct lb_case *self); /* NULL unless it was left without a time */
size_t lb_case_repetitions(const struct lb_case *self); /* those with a time */
bool lb_case_is_disturbed(const struct lb_case *self);  /* whether any of those is */
/* Real (or manual) seconds an iteration, and a counter as reported. NaN where there is none. */
double lb_case_seconds(const struct lb_case *self, size_t repetition);
double lb_case_counter(const struct lb_case *self, size_t repetition, const char *name);

/* Sorts the values. NaN if there are none. */
double lb_median(double *values, size_t count);

/* The geometric mean of paired ratios, with Student's 95% interval on their logarithms. The
 * interval is NaN with one pair, and everything is with none. */
struct lb_ratio {
    double value, low, high;
    size_t pairs;
};

/* Without `denominators`, the numerators are the ratios. */
struct lb_ratio lb_paired_ratio(const double *numerators, const double *denominators, size_t count);
/* How many times as fast as `baseline` a case was, round by round. */
struct lb_ratio lb_speedup(const struct lb_case *self, const struct lb_case *baseline);

/* "1.83x [1.74, 1.92]", and " (no clear difference)" after it when the interval holds 1. */
struct lb_ratio_text {
    char text[96];
};
struct lb_ratio_text lb_format_ratio(struct lb_ratio ratio);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
