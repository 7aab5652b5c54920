/* Results that earlier releases wrote open whole. */
#include <math.h>
#include <string.h>

#include "bench/libbench/internal.h"
#include "bench/results/fields.h"
#include "bench/results/folder.h"
#include "tests/support/sample_run.h"

static const char *const folders[] = {"tests/data/stored/610e389", "tests/data/stored/610e389-more",
                                      "tests/data/stored/dc02cb4"};

static const struct field *find_field(const struct field *fields, const char *key)
{
    while (fields->key && strcmp(fields->key, key) != 0)
        fields++;
    return fields->key ? fields : NULL;
}

static void assert_holds(const void *record, const struct field *field, const json_t *value)
{
    const void *member = field_in(record, field);
    if (field->type == FIELD_TEXT)
        assert_string_equal(*(const char *const *)member, json_string_value(value));
    else if (field->type == FIELD_WORD)
        assert_string_equal(field->words[*(const unsigned *)member], json_string_value(value));
    else if (field->type == FIELD_FLAG)
        assert_int_equal(((const struct truth *)member)->yes, json_is_true(value));
    else if (field->type == FIELD_JSON)
        assert_int_equal(json_typeof(*(json_t *const *)member), json_typeof(value));
    else if (field->type >= FIELD_NUMBER)
        assert_true(*(const double *)member == json_number_value(value));
    else
        assert_int_equal((*(GArray *const *)member)->len, json_array_size(value));
}

/* Returns how many values it found. */
static size_t check_row(const struct run *run, json_t *row)
{
    const struct result *result = run_find(run, text_at(row, "run_name"));
    const size_t round = (size_t)number_at(row, "repetition_index");
    assert_true(result && (round < result->round_count || !result_has_passed(result)));
    const char *key;
    json_t *value;
    json_object_foreach(row, key, value) {
        if (find_field(result_fields, key))
            assert_holds(result, find_field(result_fields, key), value);
        else if (find_field(round_fields, key))
            assert_holds(&result->rounds[round], find_field(round_fields, key), value);
        else if (!lb_is_google_field(key) && !strstr("gate discarded_rounds", key))
            fail_msg("the key %s is lost", key);
    }
    return json_object_size(row);
}

static void every_key_is_read(void **unused)
{
    (void)unused;
    for (size_t i = 0; i < QB_COUNT(folders); i++) {
        g_autoptr(GPtrArray) runs = runs_read(&folders[i], 1, &(struct qb_error){""});
        assert_non_null(runs);
        size_t values = 0, index;
        for (enum run_program program = 0; program < RUN_PROGRAM_COUNT; program++) {
            const char *path = folder_result_file(folders[i], program);
            json_t *row,
                *rows = file_exists(path) ? json_object_get(read_json(path), "benchmarks") : NULL;
            json_array_foreach(rows, index, row)
                if (!json_object_get(row, "aggregate_name"))
                    values += check_row(runs->pdata[0], row);
        }
        assert_true(values > 100);
    }
}

static const char *summary_of(const char *folder)
{
    assert_status(WITHOUT_GNUPLOT(folder, "-o", scratch_path("out")), 0);
    return file_in(scratch_path("out"), "summary.md");
}

static void their_reports_say_what_was_measured(void **unused)
{
    (void)unused;
    IN_ORDER(summary_of(folders[0]), "int8 for generation (173 tokens/s", ": 10 passed",
             "int8 on 1 thread, 172.6 tokens/s", "| f32 | 1.001 |", "| 186.4 | 101.7 | 1.83x");
    IN_ORDER(summary_of(folders[2]), "In llama.cpp, use int8: 5.3 tokens/s", "llama-quantize",
             "perplexity of 43.96 against 43.59", "takes 176.1 MiB", "too inaccurate");
}

static void a_change_in_a_copy_is_found(void **unused)
{
    (void)unused;
    for (size_t i = 0; i < QB_COUNT(folders); i++) {
        const char *old = folder_result_file(folders[i], RUN_LOAD), *new = scratch_path("new.json");
        json_t *file = read_json(old),
               *row = json_array_get(json_object_get(file, "benchmarks"), 0);
        assert_int_equal(json_dump_file(file, new, JSON_INDENT(3)), 0);
        assert_status(RUN("quantbench", "compare", old, new, "--max-slowdown=0"), 0);
        json_object_set_new(row, "peak_ratio", json_real(number_at(row, "peak_ratio") + 0.1));
        assert_int_equal(json_dump_file(file, new, 0), 0);
        assert_status(RUN("quantbench", "compare", old, new), 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_is_read),
        cmocka_unit_test(their_reports_say_what_was_measured),
        cmocka_unit_test(a_change_in_a_copy_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
