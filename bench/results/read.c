/* From Google Benchmark's JSON to a run. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/base/text_file.h"
#include "bench/results/fields.h"
#include "bench/results/run.h"

static const char *text_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return intern(text ? text : "");
}

/* ---- Fields ---- */

static bool read_word(unsigned *word, const char *const *words, const char *text)
{
    for (*word = 1; text && words[*word]; ++*word)
        if (strcmp(words[*word], text) == 0)
            return true;
    return false;
}

/* Returns whether the value is of the field's type. */
static bool read_value(void *member, const struct field *field, json_t *value)
{
    switch (field->type) {
    case FIELD_TEXT:
        *(const char **)member = intern(json_string_value(value));
        return json_is_string(value);
    case FIELD_FLAG:
        *(struct truth *)member = truth_of(json_is_true(value));
        return json_is_boolean(value);
    case FIELD_WORD:
        return read_word(member, field->words, json_string_value(value));
    case FIELD_TIMELINE:
    case FIELD_SITES:
        return json_is_array(value); /* read_lists() reads these */
    case FIELD_JSON:
        *(json_t **)member = json_incref(value);
        return true;
    default:
        *(double *)member = json_number_value(value);
        return json_is_number(value);
    }
}

static bool read_fields(void *record, const struct field *fields, const json_t *object,
                        struct qb_error *error)
{
    for (const struct field *field = fields; field->key; field++) {
        json_t *value = json_object_get(object, field->key);
        if (value && !json_is_null(value) && !read_value(field_in(record, field), field, value))
            return qb_fail(error, "has a \"%s\" that is not %s", field->key,
                           field->type >= FIELD_NUMBER ? "a number" : "one that quantbench writes");
    }
    return true;
}

static GArray *read_timeline(const json_t *pairs)
{
    GArray *samples = g_array_new(false, false, sizeof(struct sample));
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const json_t *pair = json_array_get(pairs, i);
        const struct sample sample = {json_number_value(json_array_get(pair, 0)),
                                      json_number_value(json_array_get(pair, 1))};
        g_array_append_val(samples, sample);
    }
    return samples;
}

static bool read_sites(GArray **sites, const json_t *objects, struct qb_error *error)
{
    *sites = g_array_new(false, false, sizeof(struct site));
    for (size_t i = 0; i < json_array_size(objects); i++) {
        struct site site;
        fields_clear(&site, site_fields);
        if (!read_fields(&site, site_fields, json_array_get(objects, i), error))
            return false;
        g_array_append_val(*sites, site);
    }
    return true;
}

static bool read_lists(struct result *result, const json_t *row, struct qb_error *error)
{
    for (const struct field *field = result_fields; field->key; field++) {
        const json_t *list = json_object_get(row, field->key);
        if (list && field->type == FIELD_TIMELINE)
            *(GArray **)field_in(result, field) = read_timeline(list);
        if (list && field->type == FIELD_SITES && !read_sites(field_in(result, field), list, error))
            return false;
    }
    return true;
}

/* ---- Rows ---- */

static double seconds_in(const json_t *row)
{
    static const char *const units[] = {"s", "ms", "us", "ns"};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (strcmp(text_in(row, "time_unit"), units[i]) == 0)
            return json_number_value(json_object_get(row, "real_time")) * pow(1e-3, (double)i);
    return NAN;
}

static enum outcome outcome_of(const json_t *row)
{
    static const char *const verdicts[] = {[OUTCOME_SKIPPED] = "skipped",
                                           [OUTCOME_UNTIMED] = "unchecked",
                                           [OUTCOME_PASSED] = "passed",
                                           [OUTCOME_REJECTED] = "rejected",
                                           NULL};
    unsigned outcome;
    if (json_is_true(json_object_get(row, "error_occurred")))
        return OUTCOME_REJECTED;
    return read_word(&outcome, verdicts, text_in(row, "gate")) ? outcome : OUTCOME_ABSENT;
}

/* For Google's tools, a rejection's message ends with its command. */
static void read_reason(struct result *result, const json_t *row)
{
    static const char lead[] = ". Replay: ";
    const char *message =
        text_in(row, result->outcome == OUTCOME_REJECTED ? "error_message" : "skip_message");
    const char *replay = strstr(message, lead);
    result->reason = replay ? interned("%.*s", (int)(replay - message), message) : message;
    if (replay && !*result->replay_command)
        result->replay_command = replay + strlen(lead);
}

/* A case has the keys of its first row. A time counts only if all its rows passed. */
static bool read_row(struct run *run, const json_t *row, struct qb_error *error)
{
    const char *aggregate = text_in(row, "aggregate_name"), *name = text_in(row, "run_name");
    const enum outcome outcome = outcome_of(row);
    struct round round = round_unknown();
    round.seconds = seconds_in(row);
    if (*aggregate && strcmp(aggregate, "median") != 0)
        return true;
    if (!*name || outcome == OUTCOME_ABSENT)
        return qb_fail(error, "lacks \"run_name\" or a verdict in \"gate\"");
    if (outcome == OUTCOME_PASSED && !(round.seconds > 0))
        return qb_fail(error, "passed, but lacks a positive \"real_time\" or its \"time_unit\"");

    struct result *result = (struct result *)run_find(run, name);
    if (!result) {
        run_add(run, result = result_new(name));
        if (!read_fields(result, result_fields, row, error) || !read_lists(result, row, error))
            return false;
    }
    if (outcome > result->outcome) {
        result->outcome = outcome;
        result->round_count = 0;
        read_reason(result, row);
    }
    if (!read_fields(&round, round_fields, row, error))
        return false;
    /* The median stands for the rounds in a file that has only aggregates. */
    if (outcome == OUTCOME_PASSED && result_has_passed(result) &&
        result->round_count < (*aggregate ? 1 : MAX_ROUNDS))
        result_add_round(result, round);
    return true;
}

/* ---- The context ---- */

static const char *describe_caches(const json_t *caches)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(caches); i++) {
        const json_t *cache = json_array_get(caches, i);
        if (strcmp(text_in(cache, "type"), "Instruction") != 0)
            g_string_append_printf(text, "%sL%.0f %.0f KiB", text->len ? ", " : "",
                                   json_number_value(json_object_get(cache, "level")),
                                   json_number_value(json_object_get(cache, "size")) / 1024);
    }
    return intern(text->str);
}

static bool read_context(struct run *run, json_t *context, struct qb_error *error)
{
    static const char prefix[] = "backend_";
    const char *key, *note;
    json_t *value;
    json_object_foreach(context, key, value) {
        if (!g_str_has_prefix(key, prefix))
            continue;
        const struct version version = {intern(key + strlen(prefix)), text_in(context, key)};
        g_array_append_val(run->versions, version);
    }
    while (*(note = text_in(context, interned("quality_note_%u", run->notes->len + 1))))
        add_text(run->notes, note);
    run->caches = describe_caches(json_object_get(context, "caches"));
    return read_fields(&run->context, context_fields, context, error) ||
           qb_fail(error, "damaged: its context %s", error->message);
}

/* ---- The facts that version 0.1 did not write, from those that it did ---- */

enum { QUICK_TOKENS = 16 };

static bool is_stored_file(const struct result *result)
{
    return g_str_has_prefix(result->config, "as-stored");
}

static bool is_inflated(const struct run *run, const struct result *result)
{
    bool is_larger = false;
    FOR_EACH_IN(const struct result *, file, run->results)
        is_larger |= is_stored_file(file) && g_str_equal(file->file, result->file) &&
                     result->weight_bytes > file->weight_bytes;
    return is_larger && !is_stored_file(result) &&
           g_str_equal(run->context.reference_weights, "quantized");
}

static enum unrated why_unrated(const struct run *run, const struct result *result)
{
    if (result->matrix_time_only.yes)
        return result->qualifies.yes || result->recommended.yes || is_stored_file(result)
                   ? 0
                   : UNRATED_REPLAYED;
    if (g_str_equal(run->context.reference_weights, "synthetic"))
        return UNRATED_SYNTHETIC;
    return result->quality_layers < result->layers || result->quality_tokens <= QUICK_TOKENS
               ? UNRATED_PARTIAL
               : 0;
}

static void fill_in_older(const struct run *run)
{
    FOR_EACH_IN(struct result *, result, run->results) {
        if (result->ended_by == ENDED_BY_TIMEOUT && result->budget == BUDGET_MET)
            result->budget = BUDGET_NOT_MEASURED;
        if (result->kind != RESULT_MODEL || !isnan(result->precision))
            continue;
        result->is_the_file = truth_of(is_stored_file(result));
        result->inflated = truth_of(is_inflated(run, result));
        if (result->in_runtime.yes && strchr(result->backend, '+'))
            result->inner_backend = strchr(result->backend, '+') + 1;
        result->unrated = why_unrated(run, result);
        if (!result->phase)
            result->phase = result->tokens > 1 ? PHASE_PROMPT : PHASE_GENERATION;
    }
}

/* ---- Files ---- */

static bool read_document(struct run *run, const json_t *document, struct qb_error *error)
{
    json_t *context = json_object_get(document, "context");
    const json_t *rows = json_object_get(document, "benchmarks");
    const char *format = text_in(context, CONTEXT_KEY(quantbench_format));
    if (!*format || !json_is_array(rows))
        return qb_fail(error, "not a quantbench result file: it lacks \"benchmarks\" or the "
                              "context's \"quantbench_format\"");
    if (strtol(format, NULL, 10) != RESULTS_FORMAT)
        return qb_fail(error,
                       "has result format %s, but this quantbench reads format %d: use a newer one",
                       format, RESULTS_FORMAT);
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (!read_row(run, json_array_get(rows, i), error))
            return qb_fail(error, "damaged: row %zu %s", i + 1, error->message);
    return read_context(run, context, error);
}

struct run *run_from_json(const json_t *document, struct qb_error *error)
{
    struct run *run = run_new();
    if (!read_document(run, document, error)) {
        run_free(run);
        return NULL;
    }
    FOR_EACH_IN(struct result *, result, run->results)
        result_sum_up(result);
    fill_in_older(run);
    run_complete(run);
    return run;
}

struct run *run_from_file(const char *path, struct qb_error *error)
{
    size_t size;
    json_error_t cause;
    g_autofree char *text = text_read_file(path, MAX_RESULT_BYTES, &size, error);
    json_t *document = text ? json_loadb(text, size, JSON_DECODE_INT_AS_REAL, &cause) : NULL;
    if (text && !document)
        qb_error_set(error, "damaged, or not JSON: line %d: %s", cause.line, cause.text);
    struct run *run = document ? run_from_json(document, error) : NULL;
    json_decref(document);
    if (!run)
        qb_error_set(error, "%s: %s", path, error->message);
    return run;
}
