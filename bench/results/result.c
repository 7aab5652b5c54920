#include "bench/results/result.h"

#include <math.h>
#include <string.h>

#include "bench/results/fields.h"
#include "bench/results/statistics.h"

static enum result_kind kind_of(const char *name)
{
    static const struct {
        const char *start;
        enum result_kind kind;
    } kinds[] = {{"gemm/", RESULT_GEMM},
                 {"attention/", RESULT_ATTENTION},
                 {"load/profile/", RESULT_PROFILE},
                 {"load/", RESULT_LOAD},
                 {"model/", RESULT_MODEL}};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_str_has_prefix(name, kinds[i].start))
            return kinds[i].kind;
    return RESULT_OTHER;
}

struct result *result_new(const char *name)
{
    struct result *result = g_new0(struct result, 1);
    fields_clear(result, result_fields);
    result->name = g_intern_string(name);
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
