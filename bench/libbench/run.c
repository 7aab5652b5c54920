/* A run: which cases, in what order, and how it ended. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

struct run {
    struct lb_suite *suite;
    struct lb_console console;
    struct lb_cases *groups;
    size_t group_count;
};

static void settle_options(struct lb_case *self, const struct lb_options *options)
{
    const struct lb_spec *own = &self->spec;
    const struct lb_defaults *run = &options->run;
    self->min_time = own->min_time > 0 ? own->min_time : run->min_time;
    self->min_warmup_time = own->min_warmup_time > 0 ? own->min_warmup_time : run->min_warmup_time;
    self->iterations = own->iterations || own->min_time > 0 ? own->iterations : run->iterations;
    self->wanted = own->repetitions ? own->repetitions : run->repetitions;
    self->unit = own->unit ? own->unit : run->unit;
    if (options->dry_run) {
        self->iterations = self->wanted = 1;
        self->min_warmup_time = 0;
    }
}

static bool select_cases(struct lb_suite *suite)
{
    const struct lb_case *last = NULL;
    for (size_t i = 0; i < suite->cases.count; i++) {
        struct lb_case *self = suite->cases.items[i];
        if (!lb_selects(suite, self->name))
            continue;
        if (last) {
            bool same_family = strcmp(last->family, self->family) == 0;
            self->family_index = last->family_index + !same_family;
            self->instance_index = same_family ? last->instance_index + 1 : 0;
        }
        settle_options(self, &suite->options);
        lb_cases_add(&suite->selected, self);
        last = self;
    }
    if (last)
        return true;
    if (!suite->has_filter)
        return lb_fail(suite, "there is no case to run");
    return lb_fail(suite, "--benchmark_filter: no case matches '%s' (see --benchmark_list_tests)",
                   suite->options.filter);
}

/* A case outside any group is a group of its own; under random interleaving, they all form one. */
static void form_groups(struct run *run)
{
    const struct lb_cases *selected = &run->suite->selected;
    struct lb_cases *group = NULL, *pool = NULL;
    run->groups = lb_allocate(selected->count, sizeof *run->groups);
    for (size_t i = 0; i < selected->count; i++) {
        struct lb_case *self = selected->items[i];
        const char *last_key = i ? selected->items[i - 1]->group : NULL;
        if (!self->group && pool)
            group = pool;
        else if (!self->group || !last_key || strcmp(self->group, last_key) != 0)
            group = &run->groups[run->group_count++];
        if (!self->group && run->suite->options.interleave)
            pool = group;
        lb_cases_add(group, self);
    }
}

static void report_group(struct run *run, const struct lb_cases *group)
{
    struct lb_suite *suite = run->suite;
    size_t reported_before = suite->reported.count;
    for (size_t i = 0; i < group->count; i++) {
        struct lb_case *self = group->items[i];
        if (self->outcome == LB_NOT_RUN)
            continue;
        lb_cases_add(&suite->reported, self);
        if (suite->options.format == LB_CONSOLE && !suite->options.quiet) {
            lb_progress_hide();
            lb_console_report(&run->console, self);
        }
    }
    if (suite->after_group && suite->reported.count > reported_before)
        suite->after_group(suite->after_group_user, group->items, group->count);
}

static void run_groups(struct lb_suite *suite)
{
    const struct lb_options *options = &suite->options;
    bool aggregates_only = options->report_aggregates_only || options->run.display_aggregates_only;
    struct run run = {.suite = suite, .console = lb_console_open(stdout, suite, aggregates_only)};
    run.console.color = options->color;
    run.console.median_only = options->run.display_median_only;
    form_groups(&run);

    size_t *order = lb_allocate(run.group_count, sizeof *order);
    if (!options->quiet)
        lb_progress_begin(suite->rounds.limit - lb_now());
    uint64_t random = suite->seed;
    suite->rounds.started = lb_now();
    lb_shuffle(order, run.group_count, &random);
    for (size_t i = 0; i < run.group_count; i++) {
        struct lb_cases *group = &run.groups[options->interleave ? order[i] : i];
        lb_run_rounds(suite, group, run.group_count - i, lb_random(&random));
        report_group(&run, group);
        free(group->items);
    }
    lb_progress_end();
    lb_console_close(&run.console);
    free(order);
    free(run.groups);

    if (suite->rounds.was_cut)
        lb_set_context(suite, "out_of_time", "true");
    if (lb_was_signalled())
        lb_set_context(suite, "interrupted", "true");
    if (options->format != LB_CONSOLE)
        lb_write_report(stdout, suite, options->format,
                        aggregates_only && !options->run.display_median_only);
}

static struct lb_result tally(struct lb_suite *suite)
{
    struct lb_result result = {0};
    for (size_t i = 0; i < suite->reported.count; i++) {
        enum lb_outcome outcome = suite->reported.items[i]->outcome;
        result.passed += outcome == LB_PASSED;
        result.rejected += outcome == LB_REJECTED;
        result.skipped += outcome == LB_SKIPPED;
    }
    if (result.rejected) {
        result.exit_status = LB_EXIT_REJECTED;
    } else if (result.skipped && result.skipped == suite->reported.count) {
        const struct lb_case *first = suite->reported.items[0];
        lb_set_error(suite, "nothing was measured: every case was skipped (%s: %s)", first->name,
                     first->reason);
        result.exit_status = LB_EXIT_BAD_INPUT;
    }
    return result;
}

static bool flush_stdout(struct lb_suite *suite)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           lb_fail(suite, "cannot write to standard output: %s", strerror(errno));
}

struct lb_result lb_run(struct lb_suite *suite)
{
    const struct lb_result refused = {.exit_status = LB_EXIT_BAD_INPUT};
    if (suite->selected.count) {
        lb_set_error(suite, "this suite has already run");
        return refused;
    }
    if (!select_cases(suite))
        return refused;
    if (suite->options.list) {
        lb_write_listing(stdout, suite);
        return flush_stdout(suite) ? (struct lb_result){0} : refused;
    }
    struct lb_output output;
    if (!lb_output_open(suite, &output))
        return refused;

    suite->machine = lb_describe_machine();
    if (suite->options.dry_run)
        lb_set_context(suite, "dry_run", "true");
    lb_progress_hide();
    if (suite->options.format != LB_JSON && !suite->options.quiet)
        lb_print_context(getenv(LB_PARENT_VARIABLE) ? lb_note_stream(suite) : stderr, suite,
                         suite->heading);
    lb_catch_signals(suite->rounds.limit);
    run_groups(suite);
    struct lb_result result = tally(suite);
    /* A signal may mean that nobody reads standard output any more. */
    bool saved = lb_output_finish(suite, &output) && (flush_stdout(suite) || lb_was_signalled());
    int signal = lb_release_signals();
    if (!saved)
        result.exit_status = LB_EXIT_BAD_INPUT;
    else if (signal)
        result.exit_status = LB_EXIT_SIGNAL + signal;
    return result;
}
