/* A case: its name, keys, outcome and results. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

static void append_settings(char **name, const struct lb_spec *spec)
{
    if (spec->min_time > 0)
        lb_append(name, "/min_time:%.3f", spec->min_time);
    if (spec->min_warmup_time > 0)
        lb_append(name, "/min_warmup_time:%.3f", spec->min_warmup_time);
    if (spec->iterations)
        lb_append(name, "/iterations:%" PRIu64, spec->iterations);
    if (spec->repetitions)
        lb_append(name, "/repeats:%u", spec->repetitions);
    if (spec->process_cpu_time)
        lb_append(name, "/process_time");
    if (spec->clock != LB_CPU_TIME)
        lb_append(name, spec->clock == LB_MANUAL_TIME ? "/manual_time" : "/real_time");
}

struct lb_case *lb_add(struct lb_suite *suite, const struct lb_spec *spec)
{
    struct lb_case *self = lb_allocate(1, sizeof *self);
    self->spec = *spec;
    lb_replace(&self->family, spec->name);
    lb_replace(&self->group, spec->group);
    lb_replace(&self->name, spec->name);
    self->args = lb_allocate(spec->arg_count, sizeof *self->args);
    for (size_t i = 0; i < spec->arg_count; i++) {
        const char *name = spec->args[i].name;
        self->args[i] = spec->args[i].value;
        lb_append(&self->name, "/%s%s%" PRId64, name ? name : "", name ? ":" : "", self->args[i]);
    }
    if (!spec->exact_name)
        append_settings(&self->name, spec);
    self->keys = lb_must(json_object());
    self->counter_flags = lb_must(json_object());
    lb_cases_add(&suite->cases, self);
    return self;
}

void lb_case_free(struct lb_case *self)
{
    for (size_t i = 0; i < self->repetition_count; i++)
        json_decref(self->repetitions[i].counters);
    json_decref(self->keys);
    json_decref(self->counter_flags);
    free(self->repetitions);
    free(self->args);
    free(self->name);
    free(self->family);
    free(self->group);
    free(self->label);
    free(self->reason);
    free(self);
}

const char *lb_case_name(const struct lb_case *self)
{
    return self->name;
}

void *lb_case_user(const struct lb_case *self)
{
    return self->spec.user;
}

bool lb_check_field_name(struct lb_case *self, const char *name)
{
    bool taken = lb_is_google_field(name) || strcmp(name, "gate") == 0;
    if (taken)
        lb_reject(self, "a key or counter may not be named '%s': rows have that field", name);
    return !taken;
}

void lb_key_json(struct lb_case *self, const char *key, json_t *value)
{
    if (lb_check_field_name(self, key))
        lb_json_set(self->keys, key, value);
    else
        json_decref(value);
}

void lb_key_string(struct lb_case *self, const char *key, const char *value)
{
    lb_key_json(self, key, value ? lb_json_text(value) : NULL);
}

void lb_key_integer(struct lb_case *self, const char *key, int64_t value)
{
    lb_key_json(self, key, json_integer(value));
}

void lb_key_double(struct lb_case *self, const char *key, double value)
{
    lb_key_json(self, key, isfinite(value) ? json_real(value) : NULL);
}

void lb_key_bool(struct lb_case *self, const char *key, bool value)
{
    lb_key_json(self, key, json_boolean(value));
}

void lb_set_label(struct lb_case *self, const char *label)
{
    lb_replace(&self->label, label);
}

void lb_add_label(struct lb_case *self, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *added = lb_vformat(format, args);
    va_end(args);
    lb_append(&self->label, "%s%s", self->label && self->label[0] ? ", " : "", added);
    free(added);
}

bool lb_is_void(const struct lb_case *self)
{
    return self->outcome == LB_REJECTED || self->outcome == LB_SKIPPED ||
           self->outcome == LB_UNTIMED;
}

static void make_void(struct lb_case *self, enum lb_outcome outcome, const char *format,
                      va_list args)
{
    if (self->running)
        self->running->left = 0;
    if (self->outcome == LB_REJECTED || self->outcome == outcome)
        return;
    char *reason = lb_vformat(format, args);
    free(self->reason);
    self->reason = reason;
    self->outcome = outcome;
}

void lb_reject(struct lb_case *self, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    make_void(self, LB_REJECTED, format, args);
    va_end(args);
}

void lb_skip(struct lb_case *self, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    make_void(self, LB_SKIPPED, format, args);
    va_end(args);
}

void lb_leave_untimed(struct lb_case *self, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    make_void(self, LB_UNTIMED, format, args);
    va_end(args);
}

enum lb_outcome lb_case_outcome(const struct lb_case *self)
{
    return self->outcome;
}

const char *lb_case_reason(const struct lb_case *self)
{
    return lb_is_void(self) ? self->reason : NULL;
}

size_t lb_case_repetitions(const struct lb_case *self)
{
    return lb_is_void(self) ? 0 : self->repetition_count;
}

bool lb_case_is_disturbed(const struct lb_case *self)
{
    for (size_t i = 0; i < lb_case_repetitions(self); i++)
        if (self->repetitions[i].disturbed)
            return true;
    return false;
}

double lb_case_seconds(const struct lb_case *self, size_t repetition)
{
    if (repetition >= lb_case_repetitions(self))
        return NAN;
    return self->repetitions[repetition].real / (double)self->repetitions[repetition].iterations;
}

double lb_case_counter(const struct lb_case *self, size_t repetition, const char *name)
{
    if (repetition >= lb_case_repetitions(self))
        return NAN;
    const json_t *value = json_object_get(self->repetitions[repetition].counters, name);
    return value ? json_number_value(value) : NAN;
}
