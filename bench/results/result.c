#include "bench/results/result.h"

#include <math.h>
#include <string.h>

#include "bench/results/fields.h"
#include "bench/results/statistics.h"

/* ---- The tables of fields ---- */

static const char *const phase_words[] = {
    [PHASE_GENERATION] = "generation", [PHASE_PROMPT] = "prompt", [PHASE_EMBEDDING] = "embedding",
    [PHASE_RERANK] = "rerank",         [PHASE_BATCH] = "batch",   NULL};
static const char *const clarity_words[] = {
    [CLARITY_FASTEST] = "fastest", [CLARITY_TIE] = "tie", [CLARITY_UNDECIDED] = "undecided", NULL};
static const char *const budget_words[] = {
    [BUDGET_MET] = "met", [BUDGET_NOT_MEASURED] = "not measured", [BUDGET_BROKEN] = "broken", NULL};
static const char *const ending_words[] = {[ENDED_BY_EXIT] = "exit",
                                           [ENDED_BY_UNTIL] = "until",
                                           [ENDED_BY_TIMEOUT] = "timeout",
                                           [ENDED_BY_SIGNAL] = "signal",
                                           NULL};
static const char *const unrated_words[] = {[UNRATED_SYNTHETIC] = "synthetic",
                                            [UNRATED_PARTIAL] = "partial",
                                            [UNRATED_REPLAYED] = "replayed",
                                            NULL};

#define ENTRY(type, key, meaning, words) {#key, type, offsetof(RECORD, key), meaning, words},
#define TEXT(key, meaning) ENTRY(FIELD_TEXT, key, meaning, NULL)
#define NUMBER(key, meaning) ENTRY(FIELD_NUMBER, key, meaning, NULL)
#define COUNT(key, meaning) ENTRY(FIELD_COUNT, key, meaning, NULL)
#define SECONDS(key, meaning) ENTRY(FIELD_SECONDS, key, meaning, NULL)
#define RATE(key, meaning) ENTRY(FIELD_RATE, key, meaning, NULL)
#define SHOWN(key, meaning) ENTRY(FIELD_SHOWN, key, meaning, NULL)
#define FLAG(key, meaning) ENTRY(FIELD_FLAG, key, meaning, NULL)
#define WORD(key, type, words, meaning) ENTRY(FIELD_WORD, key, meaning, words)
#define TIMELINE(key, meaning) ENTRY(FIELD_TIMELINE, key, meaning, NULL)
#define SITES(key, meaning) ENTRY(FIELD_SITES, key, meaning, NULL)
#define JSON(key, meaning) ENTRY(FIELD_JSON, key, meaning, NULL)

#define RECORD struct result
const struct field result_fields[] = {RESULT_KEYS{0}};
#undef RECORD
#define RECORD struct round
const struct field round_fields[] = {ROUND_KEYS{0}};
#undef RECORD
#define RECORD struct site
const struct field site_fields[] = {SITE_KEYS{0}};
#undef RECORD
#define RECORD struct context
const struct field context_fields[] = {CONTEXT_KEYS{0}};

void fields_clear(void *record, const struct field *fields)
{
    for (const struct field *field = fields; field->key; field++) {
        if (field->type == FIELD_TEXT)
            *(const char **)field_in(record, field) = "";
        else if (field->type >= FIELD_NUMBER)
            *(double *)field_in(record, field) = NAN;
    }
}

/* ---- A result ---- */

static enum result_kind kind_of(const char *name)
{
    static const struct {
        const char *start;
        enum result_kind kind;
    } kinds[] = {{"gemm/", RESULT_GEMM},
                 {"attention/", RESULT_ATTENTION},
                 {"load/profile/", RESULT_PROFILE},
                 {"load/", RESULT_LOAD},
                 {"model/", RESULT_MODEL},
                 {"tune/", RESULT_TUNE},
                 {"depth/", RESULT_DEPTH}};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_str_has_prefix(name, kinds[i].start))
            return kinds[i].kind;
    return RESULT_OTHER;
}

struct result *result_new(const char *name)
{
    struct result *result = g_new0(struct result, 1);
    fields_clear(result, result_fields);
    result->name = intern(name);
    result->kind = kind_of(name);
    const char *variant = strstr(result->name, "/isa:");
    variant = variant ? variant : strstr(result->name, "/layout:");
    result->variant = variant ? variant : "";
    result->reason = "";
    result->median = round_unknown();
    return result;
}

void result_free(struct result *result)
{
    for (const struct field *field = result_fields; field->key; field++) {
        if (field->type == FIELD_TIMELINE || field->type == FIELD_SITES)
            g_clear_pointer((GArray **)field_in(result, field), g_array_unref);
        else if (field->type == FIELD_JSON)
            json_decref(*(json_t **)field_in(result, field));
    }
    g_free(result->rounds);
    g_free(result);
}

struct round round_unknown(void)
{
    struct round round = {.seconds = NAN};
    fields_clear(&round, round_fields);
    return round;
}

void result_add_round(struct result *result, struct round round)
{
    result->rounds = g_renew(struct round, result->rounds, result->round_count + 1);
    result->rounds[result->round_count++] = round;
}

void result_sum_up(struct result *result)
{
    g_autofree double *values = g_new(double, result->round_count + 1);
    for (const struct field *field = round_fields; field->key; field++) {
        for (size_t i = 0; i < result->round_count; i++)
            values[i] = *(double *)field_in(&result->rounds[i], field);
        *(double *)field_in(&result->median, field) = spread_of(values, result->round_count).median;
    }
    result->median.seconds = seconds_of(result).median;
}

const char *result_reason_in_full(const struct result *result)
{
    return *result->replay_command
               ? interned("%s. Replay: %s", result->reason, result->replay_command)
               : result->reason;
}
