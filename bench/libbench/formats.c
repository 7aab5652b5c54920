/* A whole run, or a listing, in one of the three formats. */
#include "internal.h"

static json_t *shown_rows(const struct lb_suite *suite, bool aggregates_only)
{
    json_t *rows = lb_must(json_array()), *row;
    for (size_t i = 0, j; i < suite->reported.count; i++) {
        const struct lb_case *self = suite->reported.items[i];
        json_t *own = lb_make_rows(self);
        json_array_foreach(own, j, row)
            if (lb_row_is_shown(self, row, aggregates_only))
                json_array_append(rows, row);
        json_decref(own);
    }
    return rows;
}

static json_t *document_of(const struct lb_suite *suite, json_t *rows /* taken over */)
{
    return lb_must(json_pack("{so so}", "context", lb_make_context(suite), "benchmarks", rows));
}

json_t *lb_results(const struct lb_suite *suite)
{
    return document_of(suite, shown_rows(suite, false));
}

static void write_json(FILE *stream, json_t *document /* taken over */)
{
    json_dumpf(lb_must(document), stream, JSON_INDENT(2));
    fputc('\n', stream);
    json_decref(document);
}

static void write_console(FILE *stream, const struct lb_suite *suite, bool aggregates_only)
{
    struct lb_console console = lb_console_open(stream, suite, aggregates_only);
    lb_print_context(stream, suite, NULL);
    for (size_t i = 0; i < suite->reported.count; i++)
        lb_console_report(&console, suite->reported.items[i]);
    lb_console_close(&console);
}

void lb_write_report(FILE *stream, const struct lb_suite *suite, enum lb_format format,
                     bool aggregates_only)
{
    json_t *rows = shown_rows(suite, aggregates_only);
    if (format == LB_JSON)
        write_json(stream, document_of(suite, json_incref(rows)));
    else if (format == LB_CSV)
        lb_write_csv(stream, rows);
    else
        write_console(stream, suite, aggregates_only);
    json_decref(rows);
}

void lb_write_listing(FILE *stream, const struct lb_suite *suite)
{
    enum lb_format format = suite->options.format;
    if (format == LB_JSON) {
        json_t *rows = lb_must(json_array());
        for (size_t i = 0; i < suite->selected.count; i++)
            json_array_append_new(
                rows, json_pack("{so}", "name", lb_json_text(suite->selected.items[i]->name)));
        write_json(stream, json_pack("{so}", "benchmarks", rows));
        return;
    }
    if (format == LB_CSV)
        fputs("name\n", stream);
    for (size_t i = 0; i < suite->selected.count; i++) {
        (format == LB_CSV ? lb_write_csv_text : lb_put_plain)(stream,
                                                              suite->selected.items[i]->name);
        fputc('\n', stream);
    }
}
