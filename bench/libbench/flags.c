/* Google Benchmark's flags, from the environment and the command line. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "internal.h"

enum { MAX_REPETITIONS = 1000000, MAX_SECONDS = 1000000 };

enum kind {
    BOOLEAN,
    AGGREGATES,
    COLOR,
    TEXT,
    SECONDS,
    MIN_TIME,
    COUNT,
    FORMAT,
    UNIT,
    PAIRS,
    PERF,
    IGNORED
};

struct flag {
    const char *name;
    const char *argument; /* NULL for a boolean, which may stand alone */
    enum kind kind;
    size_t field; /* offset in lb_options */
    const char *help;
};

static int find_word(const char *text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (words[i] && strcasecmp(text, words[i]) == 0)
            return (int)i;
    return -1;
}

/* 1, 0, or -1 for neither. */
static int truth_of(const char *text)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on",
                                        "0",     "1",    "f",  "t",   "n",   "y"};
    int index = find_word(text, words, LB_COUNT(words));
    return index < 0 ? -1 : index % 2;
}

static bool parse_bool(const char *text, bool *value)
{
    bool lone_symbol = text[0] && !text[1] && !isalnum((unsigned char)text[0]);
    int truth = !text[0] ? 1 : lone_symbol ? 0 : truth_of(text);
    *value = truth == 1;
    return truth >= 0;
}

static bool parse_color(const char *text, bool *value)
{
    if (strcasecmp(text, "auto") != 0)
        return parse_bool(text, value);
    const char *terminal = getenv("TERM");
    *value =
        isatty(STDOUT_FILENO) && terminal && strcmp(terminal, "dumb") != 0 && !getenv("NO_COLOR");
    return true;
}

static bool parse_count(const char *text, const char *suffix, uint64_t max, uint64_t *count)
{
    char *end;
    *count = strtoull(text, &end, 10);
    return isdigit((unsigned char)text[0]) && strcmp(end, suffix) == 0 && *count >= 1 &&
           *count <= max;
}

static bool parse_seconds(const char *text, double *seconds)
{
    char *end;
    *seconds = strtod(text, &end);
    return end != text && (!*end || strcmp(end, "s") == 0) && *seconds >= 0 &&
           *seconds <= MAX_SECONDS;
}

static bool add_context(struct lb_suite *suite, const char *text)
{
    char *copy = lb_must(strdup(text)), *rest = copy;
    bool valid = true;
    for (char *pair; valid && (pair = strtok_r(rest, ",", &rest));) {
        char *equals = strchr(pair, '=');
        valid = equals && equals != pair && !strchr(equals + 1, '=');
        if (valid)
            *equals = '\0';
        if (valid && !json_object_get(suite->custom_context, pair))
            lb_set_context(suite, pair, equals + 1);
    }
    free(copy);
    return valid;
}

/* Returns NULL, or what the value should have been. */
static const char *set(struct lb_suite *suite, const struct flag *flag, const char *text)
{
    static const char *const formats[] = {
        [LB_CONSOLE] = "console", [LB_JSON] = "json", [LB_CSV] = "csv"};
    struct lb_options *options = &suite->options;
    void *field = (char *)options + flag->field;
    uint64_t count;
    int word;
    switch (flag->kind) {
    case AGGREGATES:
        options->run.display_median_only = false;
        /* fall through */
    case BOOLEAN:
        return parse_bool(text, field) ? NULL : "true or false";
    case COLOR:
        return parse_color(text, field) ? NULL : "auto, true or false";
    case TEXT:
        lb_replace(field, text[0] ? text : NULL);
        return NULL;
    case SECONDS:
        return parse_seconds(text, field) ? NULL : "seconds, such as 0.5s";
    case MIN_TIME:
        if (parse_count(text, "x", LB_MAX_ITERATIONS, &options->run.iterations))
            return NULL;
        options->run.iterations = 0;
        return parse_seconds(text, field) ? NULL
                                          : "seconds, such as 0.5s, or iterations, such as 100x";
    case COUNT:
        options->repetitions_given = true;
        if (!parse_count(text, "", MAX_REPETITIONS, &count))
            return "a whole number from 1 to 1000000";
        *(unsigned *)field = (unsigned)count;
        return NULL;
    case FORMAT:
        if ((word = find_word(text, formats, LB_COUNT(formats))) < 0)
            return "console, json or csv";
        *(enum lb_format *)field = (enum lb_format)word;
        return NULL;
    case UNIT:
        if ((word = find_word(text, lb_unit_names, LB_COUNT(lb_unit_names))) < 0)
            return "ns, us, ms or s";
        *(enum lb_unit *)field = (enum lb_unit)word;
        return NULL;
    case PAIRS:
        return add_context(suite, text) ? NULL : "pairs such as key=value,key=value";
    case PERF: /* as in a Google Benchmark built without libpfm */
        if (text[0])
            fputs("Performance counters are not supported; running without them.\n", stderr);
        return NULL;
    default:
        return NULL;
    }
}

#define FIELD(name) offsetof(struct lb_options, name)

static const struct flag flags[] = {
    {"benchmark_filter", "REGEX", TEXT, FIELD(filter),
     "run the names that match; -REGEX: the others"},
    {"benchmark_list_tests", NULL, BOOLEAN, FIELD(list), "print the names and run nothing"},
    {"benchmark_min_time", "0.5s|100x", MIN_TIME, FIELD(run.min_time),
     "time, or iterations, of one repetition"},
    {"benchmark_min_warmup_time", "SECONDS", SECONDS, FIELD(run.min_warmup_time),
     "discarded time before a case's first repetition"},
    {"benchmark_repetitions", "N", COUNT, FIELD(run.repetitions), "repetitions of each case"},
    {"benchmark_dry_run", NULL, BOOLEAN, FIELD(dry_run), "one iteration of each case"},
    {"benchmark_enable_random_interleaving", NULL, BOOLEAN, FIELD(interleave),
     "shuffle the order of the cases"},
    {"benchmark_report_aggregates_only", NULL, AGGREGATES, FIELD(report_aggregates_only),
     "leave out single repetitions everywhere"},
    {"benchmark_display_aggregates_only", NULL, AGGREGATES, FIELD(run.display_aggregates_only),
     "leave them out of standard output"},
    {"benchmark_format", "FORMAT", FORMAT, FIELD(format), "standard output: console, json or csv"},
    {"benchmark_out", "FILE", TEXT, FIELD(out), "also write the results to a file"},
    {"benchmark_out_format", "FORMAT", FORMAT, FIELD(out_format),
     "that file: json, console or csv"},
    {"benchmark_color", NULL, COLOR, FIELD(color), "auto, true or false"},
    {"benchmark_counters_tabular", NULL, BOOLEAN, FIELD(run.counters_tabular),
     "counters as columns"},
    {"benchmark_time_unit", "UNIT", UNIT, FIELD(run.unit), "ns, us, ms or s"},
    {"benchmark_context", "K=V,...", PAIRS, 0, "add strings to the results' context"},
    {"benchmark_perf_counters", "LIST", PERF, 0, "accepted, but not supported"},
    {"v", "LEVEL", IGNORED, 0, "accepted, and ignored"},
};

void lb_print_help(void)
{
    puts(
        "\nGoogle Benchmark's flags (also from the environment, as BENCHMARK_MIN_TIME and so on):");
    for (const struct flag *flag = flags; flag < flags + LB_COUNT(flags); flag++) {
        int width = printf("  --%s%s%s", flag->name, flag->argument ? "=" : "",
                           flag->argument ? flag->argument : "");
        printf("%*s%s\n", 42 - width, "", flag->help);
    }
}

static bool apply(struct lb_suite *suite, const struct flag *flag, const char *source,
                  const char *text)
{
    const char *expected = set(suite, flag, text);
    return !expected || lb_fail(suite, "%.*s: expected %s, not '%s'", (int)strcspn(source, "="),
                                source, expected, text);
}

static bool read_environment(struct lb_suite *suite)
{
    for (const struct flag *flag = flags; flag < flags + LB_COUNT(flags); flag++) {
        char variable[64] = "";
        for (size_t i = 0; flag->name[i]; i++)
            variable[i] = (char)toupper((unsigned char)flag->name[i]);
        const char *text = getenv(variable);
        if (text && text[0] && !apply(suite, flag, variable, text))
            return false;
    }
    return true;
}

static const struct flag *find_flag(const char *word)
{
    if (strncmp(word, "--", 2) != 0)
        return NULL;
    size_t length = strcspn(word + 2, "=");
    for (const struct flag *flag = flags; flag < flags + LB_COUNT(flags); flag++)
        if (strlen(flag->name) == length && strncmp(word + 2, flag->name, length) == 0)
            return flag;
    return NULL;
}

static bool takes_next(const struct flag *flag, const char *next)
{
    if (flag->argument)
        return strncmp(next, "--", 2) != 0;
    return truth_of(next) >= 0 || (flag->kind == COLOR && strcasecmp(next, "auto") == 0);
}

static bool read_arguments(struct lb_suite *suite, int *argc, char **argv)
{
    int kept = 1;
    bool ended = false;
    for (int i = 1; i < *argc; i++) {
        const char *word = argv[i], *equals = strchr(word, '='), *text = "";
        ended |= strcmp(word, "--") == 0;
        const struct flag *flag = ended ? NULL : find_flag(word);
        if (!flag) {
            argv[kept++] = argv[i];
            continue;
        }
        if (equals)
            text = equals + 1;
        else if (i + 1 < *argc && takes_next(flag, argv[i + 1]))
            text = argv[++i];
        else if (flag->argument)
            return lb_fail(suite, "%s needs a value: %s=%s", word, word, flag->argument);
        if (!apply(suite, flag, word, text))
            return false;
    }
    if (kept < *argc) {
        argv[kept] = NULL;
        *argc = kept;
    }
    return true;
}

static bool compile_filter(struct lb_suite *suite)
{
    const char *pattern = suite->options.filter;
    if (suite->has_filter)
        regfree(&suite->filter);
    suite->has_filter = false;
    if (!pattern || strcmp(pattern, "all") == 0)
        return true;
    suite->filter_inverts = pattern[0] == '-';
    int status = regcomp(&suite->filter, pattern + suite->filter_inverts, REG_EXTENDED | REG_NOSUB);
    suite->has_filter = status == 0;
    if (suite->has_filter)
        return true;
    char cause[128];
    regerror(status, &suite->filter, cause, sizeof cause);
    return lb_fail(suite, "--benchmark_filter: '%s' is not a regular expression: %s", pattern,
                   cause);
}

bool lb_parse_flags(struct lb_suite *suite, int *argc, char **argv)
{
    parse_color("auto", &suite->options.color);
    return read_environment(suite) && read_arguments(suite, argc, argv) && compile_filter(suite);
}
