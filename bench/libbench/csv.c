/* Google's ten columns, then one for each counter and key of any row. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

void lb_write_csv_text(FILE *stream, const char *text)
{
    /* A spreadsheet runs a cell that starts like a formula, even in quotes. */
    fputs(text[0] && strchr("=+-@\t\r", text[0]) ? "\"'" : "\"", stream);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', stream);
        /* CSV has no escapes, and often goes to a terminal. */
        fputc(iscntrl((unsigned char)*text) && !strchr("\t\r\n", *text) ? '?' : *text, stream);
    }
    fputc('"', stream);
}

static void write_cell(FILE *stream, const json_t *value)
{
    fputc(',', stream);
    if (json_is_string(value)) {
        lb_write_csv_text(stream, json_string_value(value));
    } else if (json_is_real(value)) {
        fprintf(stream, "%g", json_real_value(value));
    } else if (json_is_array(value) || json_is_object(value)) {
        char *text = lb_must(json_dumps(value, JSON_COMPACT));
        lb_write_csv_text(stream, text);
        free(text);
    } else if (value) {
        json_dumpf(value, stream, JSON_ENCODE_ANY);
    }
}

static json_t *extra_columns(json_t *rows)
{
    json_t *names = lb_must(json_object()), *row, *value;
    const char *name;
    size_t i;
    json_array_foreach(rows, i, row)
        json_object_foreach(row, name, value)
            if (!lb_is_google_field(name))
                json_object_set_new(names, name, json_null());
    json_object_del(names, "bytes_per_second");
    json_object_del(names, "items_per_second");
    json_t *sorted = lb_json_sorted(names);
    json_decref(names);
    return sorted;
}

static void write_google_columns(FILE *stream, const json_t *row)
{
    const json_t *error = json_object_get(row, "error_message");
    const json_t *skip = json_object_get(row, "skip_message");
    lb_write_csv_text(stream, lb_json_get_text(row, "name"));
    if (error || skip) {
        fputs(error ? ",,,,,,,,true" : ",,,,,,,,false", stream);
        write_cell(stream, error ? error : skip);
        return;
    }
    write_cell(stream, json_object_get(row, "iterations"));
    write_cell(stream, json_object_get(row, "real_time"));
    write_cell(stream, json_object_get(row, "cpu_time"));
    fprintf(stream, ",%s", lb_row_is_percentage(row) ? "" : lb_json_get_text(row, "time_unit"));
    write_cell(stream, json_object_get(row, "bytes_per_second"));
    write_cell(stream, json_object_get(row, "items_per_second"));
    write_cell(stream, json_object_get(row, "label"));
    fputs(",,", stream);
}

void lb_write_csv(FILE *stream, json_t *rows)
{
    json_t *columns = extra_columns(rows), *row, *unused;
    const char *name;
    fputs("name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_per_second,label,"
          "error_occurred,error_message",
          stream);
    json_object_foreach(columns, name, unused) {
        fputc(',', stream);
        lb_write_csv_text(stream, name);
    }
    fputc('\n', stream);
    size_t i;
    json_array_foreach(rows, i, row) {
        write_google_columns(stream, row);
        json_object_foreach(columns, name, unused)
            write_cell(stream, json_object_get(row, name));
        fputc('\n', stream);
    }
    json_decref(columns);
}
