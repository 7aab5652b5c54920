/* A finished case as Google Benchmark's JSON rows, with their fields in Google's order. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

const char *const lb_unit_names[] = {[LB_NS] = "ns", [LB_US] = "us", [LB_MS] = "ms", [LB_S] = "s"};
static const double units_per_second[] = {[LB_NS] = 1e9, [LB_US] = 1e6, [LB_MS] = 1e3, [LB_S] = 1};

static const struct aggregate {
    const char *suffix, *unit;
    double (*compute)(double *values, size_t count);
} aggregates[] = {
    {"_mean", "time", lb_mean},
    {"_median", "time", lb_median},
    {"_stddev", "time", lb_stddev},
    {"_cv", "percentage", lb_cv},
};

static void set_integer(json_t *row, const char *key, uint64_t value)
{
    json_object_set_new(row, key, json_integer((json_int_t)value));
}

static void set_text(json_t *row, const char *key, const char *text)
{
    json_object_set_new(row, key, lb_json_text(text));
}

/* A negative index makes it an aggregate. */
static json_t *begin_row(const struct lb_case *self, const char *suffix, long index)
{
    json_t *row = lb_must(json_object());
    char *name = NULL;
    lb_append(&name, "%s%s", self->name, suffix);
    set_text(row, "name", name);
    free(name);
    set_integer(row, "family_index", self->family_index);
    set_integer(row, "per_family_instance_index", self->instance_index);
    set_text(row, "run_name", self->name);
    set_text(row, "run_type", index < 0 ? "aggregate" : "iteration");
    const size_t done = lb_case_repetitions(self); /* fewer, if the run was cut short */
    set_integer(row, "repetitions", done ? done : self->wanted);
    if (index >= 0)
        set_integer(row, "repetition_index", (uint64_t)index);
    set_integer(row, "threads", 1);
    return row;
}

static void add_times(json_t *row, const struct lb_case *self, uint64_t iterations, double real,
                      double cpu)
{
    set_integer(row, "iterations", iterations);
    json_object_set_new(row, "real_time", json_real(real));
    json_object_set_new(row, "cpu_time", json_real(cpu));
    set_text(row, "time_unit", lb_unit_names[self->unit]);
}

static void add_keys(json_t *row, const struct lb_case *self, json_t *counters /* or NULL */)
{
    static const char *const verdicts[] = {[LB_PASSED] = "passed",
                                           [LB_REJECTED] = "rejected",
                                           [LB_SKIPPED] = "skipped",
                                           [LB_UNTIMED] = "unchecked"};
    json_t *keys = lb_must(json_copy(self->keys));
    if (counters)
        json_object_update(keys, counters);
    if (self->spec.needs_verdict)
        set_text(keys, "gate", verdicts[self->outcome]);
    json_object_update_new(row, lb_json_sorted(keys));
    json_decref(keys);
}

static void add_memory(json_t *row, const struct lb_repetition *repetition)
{
    const struct lb_memory *memory = &repetition->memory;
    double allocations = (double)memory->allocations / (double)repetition->memory_iterations;
    json_object_set_new(row, "allocs_per_iter", json_real(allocations));
    json_object_set_new(row, "max_bytes_used", json_integer(memory->max_bytes_used));
    if (memory->total_allocated_bytes != LB_NOT_MEASURED)
        json_object_set_new(row, "total_allocated_bytes",
                            json_integer(memory->total_allocated_bytes));
    if (memory->net_heap_growth != LB_NOT_MEASURED)
        json_object_set_new(row, "net_heap_growth", json_integer(memory->net_heap_growth));
}

static json_t *end_row(json_t *row, const struct lb_case *self)
{
    if (self->label && self->label[0])
        set_text(row, "label", self->label);
    return row;
}

/* The suffix keeps compare.py, which ignores errors, from pairing these zeros with a real time. */
static json_t *void_row(const struct lb_case *self)
{
    bool rejected = self->outcome == LB_REJECTED;
    static const char *const suffixes[] = {
        [LB_REJECTED] = "/REJECTED", [LB_SKIPPED] = "/SKIPPED", [LB_UNTIMED] = "/UNTIMED"};
    json_t *row = begin_row(self, suffixes[self->outcome], 0);
    json_object_set_new(row, rejected ? "error_occurred" : "skipped", json_true());
    set_text(row, rejected ? "error_message" : "skip_message", self->reason);
    add_times(row, self, 0, 0, 0);
    add_keys(row, self, NULL);
    return end_row(row, self);
}

static json_t *repetition_row(const struct lb_case *self, size_t index)
{
    const struct lb_repetition *repetition = &self->repetitions[index];
    double scale = units_per_second[self->unit] / (double)repetition->iterations;
    json_t *row = begin_row(self, "", (long)index);
    add_times(row, self, repetition->iterations, repetition->real * scale, repetition->cpu * scale);
    add_keys(row, self, repetition->counters);
    if (repetition->memory_iterations)
        add_memory(row, repetition);
    return end_row(row, self);
}

/* Over the repetitions that have this field, which are the first of `rows`. */
static double aggregate_field(const struct lb_case *self, const json_t *rows, const char *field,
                              const struct aggregate *aggregate)
{
    double *values = lb_allocate(self->repetition_count, sizeof *values);
    size_t count = 0;
    for (size_t i = 0; i < self->repetition_count; i++) {
        const json_t *value = json_object_get(json_array_get(rows, i), field);
        if (json_is_real(value))
            values[count++] = json_real_value(value);
    }
    double result = aggregate->compute(values, count);
    free(values);
    return result;
}

static json_t *aggregate_row(const struct lb_case *self, const json_t *rows,
                             const struct aggregate *aggregate)
{
    json_t *row = begin_row(self, aggregate->suffix, -1);
    set_text(row, "aggregate_name", aggregate->suffix + 1);
    set_text(row, "aggregate_unit", aggregate->unit);
    add_times(row, self, self->repetition_count,
              aggregate_field(self, rows, "real_time", aggregate),
              aggregate_field(self, rows, "cpu_time", aggregate));
    json_t *counters = lb_must(json_object()), *flags;
    const char *name;
    json_object_foreach(self->counter_flags, name, flags) {
        double value = aggregate_field(self, rows, name, aggregate);
        if (isfinite(value))
            json_object_set_new(counters, name, json_real(value));
    }
    add_keys(row, self, counters);
    json_decref(counters);
    return end_row(row, self);
}

json_t *lb_make_rows(const struct lb_case *self)
{
    json_t *rows = lb_must(json_array());
    size_t count = lb_case_repetitions(self);
    if (lb_is_void(self))
        json_array_append_new(rows, void_row(self));
    for (size_t i = 0; i < count; i++)
        json_array_append_new(rows, repetition_row(self, i));
    for (size_t i = 0; count > 1 && i < LB_COUNT(aggregates); i++)
        json_array_append_new(rows, aggregate_row(self, rows, &aggregates[i]));
    return rows;
}

bool lb_row_is_shown(const struct lb_case *self, const json_t *row, bool aggregates_only)
{
    return !aggregates_only || lb_case_repetitions(self) < 2 ||
           json_object_get(row, "aggregate_name");
}

bool lb_row_is_percentage(const json_t *row)
{
    return strcmp(lb_json_get_text(row, "aggregate_unit"), "percentage") == 0;
}

bool lb_is_google_field(const char *name)
{
    static const char *const fields[] = {"name",
                                         "family_index",
                                         "per_family_instance_index",
                                         "run_name",
                                         "run_type",
                                         "repetitions",
                                         "repetition_index",
                                         "threads",
                                         "aggregate_name",
                                         "aggregate_unit",
                                         "error_occurred",
                                         "error_message",
                                         "skipped",
                                         "skip_message",
                                         "iterations",
                                         "real_time",
                                         "cpu_time",
                                         "time_unit",
                                         "allocs_per_iter",
                                         "max_bytes_used",
                                         "total_allocated_bytes",
                                         "net_heap_growth",
                                         "label"};
    for (size_t i = 0; i < LB_COUNT(fields); i++)
        if (strcmp(name, fields[i]) == 0)
            return true;
    return false;
}
