#include "bench/results/fields.h"

#include <math.h>

#include "bench/results/result.h"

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
