/* Tables with a column for each run, and a row for each fact that any of them has. */
#include "bench/report/report.h"

void report_fact(json_t *facts, json_t *heading, json_t *value)
{
    json_object_set_new(facts, json_string_value(heading), value);
    json_decref(heading);
}

static void add_rows(struct qb_block *table, const struct report_runs *runs,
                     report_describer *describe)
{
    json_t *columns = json_array(), *rows = json_object();
    for (size_t run = 0; run < runs->count; run++) {
        json_t *facts = json_object();
        describe(facts, &runs->results[run]);
        json_object_update_missing(rows, facts);
        json_array_append_new(columns, facts);
    }
    for (void *row = json_object_iter(rows); row; row = json_object_iter_next(rows, row)) {
        const char *heading = json_object_iter_key(row);
        qb_add_cell(table, "%s", heading);
        for (size_t run = 0; run < runs->count; run++) {
            const json_t *value = json_object_get(json_array_get(columns, run), heading);
            qb_add_cell(table, "%s", json_string_length(value) ? json_string_value(value) : "n/a");
        }
    }
    json_decref(rows);
    json_decref(columns);
}

void report_side_by_side(struct qb_document *document, const char *caption,
                         const struct report_runs *runs, report_describer *const *describers)
{
    struct qb_block *table = qb_add_block(document, QB_TABLE, "%s", caption);
    qb_add_column(table, QB_LEFT, "");
    for (size_t run = 0; run < runs->count; run++)
        qb_add_column(table, QB_LEFT, runs->count > 1 ? runs->names[run] : "");
    for (; *describers; describers++)
        add_rows(table, runs, *describers);
}
