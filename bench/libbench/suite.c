/* A suite's lifetime and settings. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

struct lb_suite *lb_suite_new(const struct lb_defaults *defaults)
{
    struct lb_suite *suite = lb_allocate(1, sizeof *suite);
    struct lb_defaults *run = &suite->options.run;
    if (defaults)
        *run = *defaults;
    run->min_time = run->min_time > 0 ? run->min_time : 0.5;
    run->repetitions = run->repetitions ? run->repetitions : 1;
    run->unit = run->unit ? run->unit : LB_NS;
    run->display_aggregates_only |= run->display_median_only;
    suite->options.out_format = LB_JSON;
    suite->rounds.run_seconds = suite->rounds.limit = INFINITY;
    suite->custom_context = lb_must(json_object());
    return suite;
}

void lb_suite_free(struct lb_suite *suite)
{
    if (!suite)
        return;
    for (size_t i = 0; i < suite->cases.count; i++)
        lb_case_free(suite->cases.items[i]);
    free(suite->cases.items);
    free(suite->selected.items);
    free(suite->reported.items);
    free(suite->options.filter);
    free(suite->options.out);
    free(suite->heading);
    if (suite->has_filter)
        regfree(&suite->filter);
    json_decref(suite->machine);
    json_decref(suite->custom_context);
    free(suite);
}

void lb_set_error(struct lb_suite *suite, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(suite->error, sizeof suite->error, format, args);
    va_end(args);
}

const char *lb_error(const struct lb_suite *suite)
{
    return suite->error;
}

bool lb_selects(const struct lb_suite *suite, const char *name)
{
    static const char disabled[] = "DISABLED_";
    if (strncmp(name, disabled, strlen(disabled)) == 0)
        return false;
    return !suite->has_filter ||
           (regexec(&suite->filter, name, 0, NULL, 0) == 0) != suite->filter_inverts;
}

bool lb_is_listing(const struct lb_suite *suite)
{
    return suite->options.list;
}

void lb_set_seed(struct lb_suite *suite, uint64_t seed)
{
    suite->seed = seed;
}

void lb_set_context(struct lb_suite *suite, const char *key, const char *value)
{
    lb_json_set(suite->custom_context, key, value ? lb_json_text(value) : NULL);
}

const char *lb_context(const struct lb_suite *suite, const char *key)
{
    return json_string_value(json_object_get(suite->custom_context, key));
}

void lb_set_memory_manager(struct lb_suite *suite, struct lb_memory_manager manager)
{
    suite->memory = manager;
}

void lb_after_group(struct lb_suite *suite, lb_group_callback *callback, void *user)
{
    suite->after_group = callback;
    suite->after_group_user = user;
}

void lb_set_heading(struct lb_suite *suite, const char *text)
{
    lb_replace(&suite->heading, text);
}

void lb_set_quiet(struct lb_suite *suite)
{
    suite->options.quiet = true;
}

FILE *lb_note_stream(const struct lb_suite *suite)
{
    return suite->options.format == LB_CONSOLE ? stdout : stderr;
}

void lb_note(struct lb_suite *suite, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = lb_vformat(format, args);
    va_end(args);
    FILE *stream = lb_note_stream(suite);
    lb_progress_hide();
    lb_put_plain(stream, text);
    fputc('\n', stream);
    fflush(stream);
    free(text);
}

void lb_set_activity(struct lb_suite *suite, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = lb_vformat(format, args);
    va_end(args);
    (void)suite;
    lb_progress_set((struct lb_progress){.is_one_off = true, .activity = text});
    free(text);
}

static int parse_and_run(struct lb_suite *suite, int argc, char **argv)
{
    if (!lb_parse_flags(suite, &argc, argv))
        return LB_EXIT_BAD_INPUT;
    if (argc <= 1)
        return lb_run(suite).exit_status;
    if (strcmp(argv[1], "--help") == 0) {
        printf("Usage: %s [FLAGS]\n", program_invocation_short_name);
        lb_print_help();
        return LB_EXIT_OK;
    }
    lb_set_error(suite, "unknown argument '%s' (see --help)", argv[1]);
    return LB_EXIT_BAD_INPUT;
}

int lb_main(struct lb_suite *suite, int argc, char **argv)
{
    int status = parse_and_run(suite, argc, argv);
    if (status == LB_EXIT_BAD_INPUT) {
        fprintf(stderr, "%s: ", program_invocation_short_name);
        lb_put_plain(stderr, suite->error);
        fputc('\n', stderr);
    }
    lb_suite_free(suite);
    return status;
}
