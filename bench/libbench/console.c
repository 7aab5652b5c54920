/* The table for people. */
#include <math.h>
#include <string.h>

#include "internal.h"

enum color { PLAIN = 0, RED = 31, GREEN = 32, YELLOW = 33, CYAN = 36 };
enum { MIN_COLUMN = 10 };

struct lb_console lb_console_open(FILE *stream, const struct lb_suite *suite, bool aggregates_only)
{
    size_t width = MIN_COLUMN;
    for (size_t i = 0; i < suite->selected.count; i++) {
        const struct lb_case *self = suite->selected.items[i];
        size_t length = strlen(self->name) + (self->wanted > 1 ? strlen("_median") : 0);
        width = length > width ? length : width;
    }
    return (struct lb_console){.stream = stream,
                               .tabular = suite->options.run.counters_tabular,
                               .aggregates_only = aggregates_only,
                               .name_width = (int)width};
}

void lb_console_close(struct lb_console *console)
{
    json_decref(console->columns);
}

static void set_color(const struct lb_console *console, enum color color)
{
    if (console->color)
        fprintf(console->stream, "\033[%dm", color);
}

/* Names and flags, in order. */
static json_t *visible_counters(const struct lb_case *self)
{
    json_t *counters = lb_json_sorted(self->counter_flags), *flags;
    const char *name;
    void *next;
    json_object_foreach_safe(counters, next, name, flags)
        if (lb_is_void(self) || json_integer_value(flags) & LB_FILES_ONLY)
            json_object_del(counters, name);
    return counters;
}

static int column_width(const char *name)
{
    return strlen(name) > MIN_COLUMN ? (int)strlen(name) : MIN_COLUMN;
}

static void print_rule(FILE *stream, int width)
{
    while (width-- > 0)
        fputc('-', stream);
    fputc('\n', stream);
}

static void print_header(const struct lb_console *console)
{
    FILE *stream = console->stream;
    const char *name,
        *tail = !console->tabular && json_object_size(console->columns) ? " UserCounters..." : "";
    json_t *columns = console->tabular ? console->columns : NULL, *flags;
    int width = console->name_width + 14 + 16 + 13 + (int)strlen(tail);
    json_object_foreach(columns, name, flags)
        width += 1 + column_width(name);

    print_rule(stream, width);
    fprintf(stream, "%-*s %13s %15s %12s%s", console->name_width, "Benchmark", "Time", "CPU",
            "Iterations", tail);
    json_object_foreach(columns, name, flags) {
        fprintf(stream, "%*s", 1 + column_width(name) - (int)strlen(name), "");
        lb_put_plain(stream, name);
    }
    fputc('\n', stream);
    print_rule(stream, width);
}

static void print_time(FILE *stream, const json_t *row, const char *field)
{
    double time = json_real_value(json_object_get(row, field));
    int decimals = time < 1 ? 3 : time < 10 ? 2 : time < 100 ? 1 : 0;
    if (lb_row_is_percentage(row))
        fprintf(stream, "%10.2f %-4s ", 100 * time, "%");
    else
        fprintf(stream, "%10.*f %-4s ", decimals, time, lb_json_get_text(row, "time_unit"));
}

/* Four digits are more than a benchmark can tell apart. */
static void format_counter(char *text, size_t size, double value, json_int_t flags)
{
    static const char *const prefixes[] = {"n", "u", "m", "", "k", "M", "G", "T", "P"};
    static const char *const binary_prefixes[] = {"n", "u", "m", "", "Ki", "Mi", "Gi", "Ti", "Pi"};
    double base = flags & LB_BASE_1024 ? 1024 : 1000;
    size_t step = 3;
    for (; fabs(value) >= base && step + 1 < LB_COUNT(prefixes); step++)
        value /= base;
    for (; value != 0 && fabs(value) < (step == 3 ? 0.01 : 1) && step > 0; step--)
        value *= 1000;
    const char *unit = !(flags & LB_RATE) ? "" : flags & LB_INVERT ? "s" : "/s";
    snprintf(text, size, "%.*g%s%s", step == 3 && !unit[0] ? 6 : 4, value,
             flags & LB_BASE_1024 ? binary_prefixes[step] : prefixes[step], unit);
}

static void print_counters(const struct lb_console *console, const json_t *row, json_t *counters)
{
    const char *name;
    json_t *flags;
    json_object_foreach(counters, name, flags) {
        const json_t *value = json_object_get(row, name);
        char text[64] = "";
        if (value && lb_row_is_percentage(row))
            snprintf(text, sizeof text, "%.2f%%", 100 * json_number_value(value));
        else if (value)
            format_counter(text, sizeof text, json_number_value(value), json_integer_value(flags));
        if (console->tabular) {
            fprintf(console->stream, " %*s", column_width(name), text);
        } else if (value) {
            fputc(' ', console->stream);
            lb_put_plain(console->stream, name);
            fprintf(console->stream, "=%s", text);
        }
    }
}

static void print_measurements(const struct lb_console *console, const json_t *row,
                               json_t *counters)
{
    set_color(console, YELLOW);
    print_time(console->stream, row, "real_time");
    print_time(console->stream, row, "cpu_time");
    set_color(console, CYAN);
    fprintf(console->stream, "%10lld", json_integer_value(json_object_get(row, "iterations")));
    set_color(console, PLAIN);
    print_counters(console, row, counters);
    if (json_object_get(row, "label")) {
        fputc(' ', console->stream);
        lb_put_plain(console->stream, lb_json_get_text(row, "label"));
    }
}

static void print_row(const struct lb_console *console, const struct lb_case *self,
                      const json_t *row, json_t *counters)
{
    const char *name = lb_json_get_text(row, "name");
    int padding = console->name_width - (int)strlen(name);
    set_color(console, self->outcome == LB_REJECTED ? RED : GREEN);
    lb_put_plain(console->stream, name);
    fprintf(console->stream, "%*s ", padding > 0 ? padding : 0, "");
    if (lb_is_void(self)) {
        set_color(console, PLAIN);
        fputs(self->outcome == LB_REJECTED ? "ERROR OCCURRED: '" : "SKIPPED: '", console->stream);
        lb_put_plain(console->stream, self->reason);
        fputc('\'', console->stream);
    } else {
        print_measurements(console, row, counters);
    }
    fputc('\n', console->stream);
}

void lb_console_report(struct lb_console *console, const struct lb_case *self)
{
    json_t *counters = visible_counters(self), *row;
    if (!console->columns ||
        (console->tabular && !lb_is_void(self) && !json_equal(counters, console->columns))) {
        json_decref(console->columns);
        console->columns = json_incref(counters);
        print_header(console);
    }
    size_t i;
    json_t *rows = lb_make_rows(self);
    json_array_foreach(rows, i, row) {
        const char *aggregate = lb_json_get_text(row, "aggregate_name");
        bool wanted = !console->median_only || !aggregate[0] || strcmp(aggregate, "median") == 0;
        if (wanted && lb_row_is_shown(self, row, console->aggregates_only))
            print_row(console, self, row, counters);
    }
    json_decref(rows);
    json_decref(counters);
    fflush(console->stream);
}
