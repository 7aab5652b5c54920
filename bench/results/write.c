#include "bench/results/write.h"

#include <math.h>

#include "bench/results/fields.h"

/* A name in a user's file may be any bytes. */
static json_t *text_as_json(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

static json_t *number_as_json(double number, enum field_type type)
{
    return type == FIELD_COUNT && isfinite(number) ? json_integer((json_int_t)number)
                                                   : json_real(number);
}

static json_t *timeline_as_json(const GArray *samples)
{
    json_t *pairs = json_array();
    for (size_t i = 0; i < samples->len; i++) {
        const struct sample sample = g_array_index(samples, struct sample, i);
        json_array_append_new(pairs, json_pack("[fI]", sample.seconds, (json_int_t)sample.bytes));
    }
    return pairs;
}

/* A site has all of its keys, even empty ones. */
static json_t *sites_as_json(const GArray *sites)
{
    json_t *objects = json_array();
    for (size_t i = 0; i < sites->len; i++) {
        json_t *object = json_object();
        for (const struct field *field = site_fields; field->key; field++) {
            const void *value = field_in(&g_array_index(sites, struct site, i), field);
            json_object_set_new(object, field->key,
                                field->type == FIELD_TEXT
                                    ? text_as_json(*(const char *const *)value)
                                    : number_as_json(*(const double *)value, field->type));
        }
        json_array_append_new(objects, object);
    }
    return objects;
}

/* NULL if it is not known. */
static json_t *field_as_json(const struct result *result, const struct field *field)
{
    void *value = field_in(result, field);
    const struct truth *truth = value;
    switch (field->type) {
    case FIELD_TEXT:
        return **(const char **)value ? text_as_json(*(const char **)value) : NULL;
    case FIELD_FLAG:
        return truth->yes || truth->no ? json_boolean(truth->yes) : NULL;
    case FIELD_WORD:
        return json_string(field->words[*(unsigned *)value]);
    case FIELD_TIMELINE:
        return *(GArray **)value ? timeline_as_json(*(GArray **)value) : NULL;
    case FIELD_SITES:
        return *(GArray **)value ? sites_as_json(*(GArray **)value) : NULL;
    case FIELD_JSON:
        return json_incref(*(json_t **)value);
    default:
        return field->type == FIELD_SECONDS && !result_has_passed(result)
                   ? NULL
                   : number_as_json(*(double *)value, field->type);
    }
}

void result_write(const struct result *result, struct lb_case *self)
{
    for (const struct field *field = result_fields; field->key; field++) {
        json_t *value = field_as_json(result, field);
        if (value)
            lb_key_json(self, field->key, value);
    }
}

void result_rewrite(const struct result *result, json_t *document)
{
    size_t i;
    json_t *row;
    json_array_foreach(json_object_get(document, "benchmarks"), i, row) {
        if (g_strcmp0(json_string_value(json_object_get(row, "run_name")), result->name) != 0)
            continue;
        for (const struct field *field = result_fields; field->key; field++) {
            json_t *value = field_as_json(result, field);
            if (value)
                json_object_set_new(row, field->key, value);
        }
    }
}

void round_write(const struct round *round, struct lb_state *state)
{
    for (const struct field *field = round_fields; field->key; field++) {
        const double value = *(double *)field_in(round, field);
        if (isnan(value))
            continue;
        if (field->type == FIELD_RATE)
            lb_counter(state, field->key, value * round->seconds, LB_PER_ITERATION_RATE);
        else
            lb_counter(state, field->key, value, field->type == FIELD_SHOWN ? 0 : LB_FILES_ONLY);
    }
}

void result_observe(struct result *result, const struct lb_case *self)
{
    static const enum outcome outcomes[] = {[LB_NOT_RUN] = OUTCOME_ABSENT,
                                            [LB_PASSED] = OUTCOME_PASSED,
                                            [LB_REJECTED] = OUTCOME_REJECTED,
                                            [LB_SKIPPED] = OUTCOME_SKIPPED,
                                            [LB_UNTIMED] = OUTCOME_UNTIMED};
    result->outcome = outcomes[lb_case_outcome(self)];
    result->reason = intern(lb_case_reason(self) ? lb_case_reason(self) : "");
    result->round_count = 0;
    for (size_t i = 0; i < lb_case_repetitions(self); i++) {
        struct round round = {.seconds = lb_case_seconds(self, i)};
        for (const struct field *field = round_fields; field->key; field++)
            *(double *)field_in(&round, field) = lb_case_counter(self, i, field->key);
        result_add_round(result, round);
    }
    if (result->round_count)
        result->disturbed = truth_of(lb_case_is_disturbed(self));
    result_sum_up(result);
}
