/* Calls of a case's body: the clocks, and the search for an iteration count. */
#include <math.h>
#include <stdlib.h>

#include "internal.h"

enum { MEMORY_ITERATIONS = 16 };

struct attempt {
    struct lb_state state; /* first, so that a state leads back to its attempt */
    enum { BEFORE_LOOP, IN_LOOP, AFTER_LOOP } stage;
    bool ticking, passed, disturbed, has_manual, has_manual_cpu;
    double real_start, cpu_start;
    double real, cpu, manual, manual_cpu;
    json_t *counters; /* as the body gave them */
};

static struct attempt *attempt_of(struct lb_state *state)
{
    return (struct attempt *)state;
}

static double cpu_now(const struct lb_state *state)
{
    bool process = state->self->spec.process_cpu_time;
    return lb_read_clock(process ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_THREAD_CPUTIME_ID);
}

/* Reading a CPU clock is a system call, so it stays outside the real time. */
void lb_resume(struct lb_state *state)
{
    struct attempt *attempt = attempt_of(state);
    if (attempt->ticking || attempt->stage != IN_LOOP)
        return;
    attempt->ticking = true;
    attempt->cpu_start = cpu_now(state);
    attempt->real_start = lb_now();
}

void lb_pause(struct lb_state *state)
{
    struct attempt *attempt = attempt_of(state);
    if (!attempt->ticking)
        return;
    attempt->real += lb_now() - attempt->real_start;
    attempt->cpu += cpu_now(state) - attempt->cpu_start;
    attempt->ticking = false;
}

bool lb_loop_edge(struct lb_state *state)
{
    struct attempt *attempt = attempt_of(state);
    if (attempt->stage == BEFORE_LOOP && !lb_is_void(state->self)) {
        attempt->stage = IN_LOOP;
        state->left = state->iterations - 1;
        lb_resume(state);
        return true;
    }
    lb_pause(state);
    attempt->stage = AFTER_LOOP;
    return false;
}

static void add_time(struct lb_state *state, double *total, double seconds)
{
    if (state->self->spec.clock != LB_MANUAL_TIME)
        lb_reject(state->self, "the body gave a manual time, but its clock is not LB_MANUAL_TIME");
    else if (!isfinite(seconds) || seconds < 0)
        lb_reject(state->self, "the body gave a manual time of %g seconds", seconds);
    else
        *total += seconds;
}

void lb_add_manual_time(struct lb_state *state, double seconds)
{
    attempt_of(state)->has_manual = true;
    add_time(state, &attempt_of(state)->manual, seconds);
}

void lb_add_manual_cpu_time(struct lb_state *state, double seconds)
{
    attempt_of(state)->has_manual_cpu = true;
    add_time(state, &attempt_of(state)->manual_cpu, seconds);
}

void lb_report_batch(struct lb_state *state, double real_seconds, double cpu_seconds)
{
    lb_add_manual_time(state, real_seconds);
    lb_add_manual_cpu_time(state, cpu_seconds);
    attempt_of(state)->stage = AFTER_LOOP;
}

void lb_pass(struct lb_state *state)
{
    attempt_of(state)->passed = true;
}

void lb_report_contention(struct lb_state *state, bool disturbed)
{
    state->self->watches_contention = true;
    attempt_of(state)->disturbed = disturbed;
}

void lb_counter(struct lb_state *state, const char *name, double value, unsigned flags)
{
    /* Counters of the memory pass are dropped, and keeping them would add to its allocations. */
    if (state->phase == LB_PROFILING_MEMORY || !lb_check_field_name(state->self, name))
        return;
    lb_json_set(attempt_of(state)->counters, name, isfinite(value) ? json_real(value) : NULL);
    lb_json_set(state->self->counter_flags, name, json_integer(flags));
}

void lb_bytes_processed(struct lb_state *state, double bytes)
{
    lb_counter(state, "bytes_per_second", bytes, LB_RATE | LB_BASE_1024);
}

void lb_items_processed(struct lb_state *state, double items)
{
    lb_counter(state, "items_per_second", items, LB_RATE);
}

static uint64_t seed_of(uint64_t seed, const char *name)
{
    for (; *name; name++)
        seed = lb_random(&seed) ^ (unsigned char)*name;
    return lb_random(&seed);
}

static void call_body(struct lb_state *state)
{
    struct lb_case *self = state->self;
    self->running = state;
    if (self->spec.setup)
        self->spec.setup(state);
    if (!lb_is_void(self))
        self->spec.body(state);
    if (self->spec.teardown)
        self->spec.teardown(state);
    self->running = NULL;
}

/* Overwrites `attempt`, whose counters must exist. False if the case cannot go on. */
static bool run_attempt(const struct lb_suite *suite, struct lb_case *self, enum lb_phase phase,
                        uint64_t iterations, struct attempt *attempt)
{
    json_object_clear(attempt->counters);
    *attempt = (struct attempt){.counters = attempt->counters,
                                .state = {.user = self->spec.user,
                                          .self = self,
                                          .args = self->args,
                                          .iterations = iterations,
                                          .repetition = (unsigned)self->repetition_count,
                                          .seed = seed_of(suite->seed, self->name),
                                          .phase = phase}};
    enum lb_outcome before = self->outcome;
    call_body(&attempt->state);
    if (lb_interrupted()) {
        /* The signal may also have ended a process that the body relied on: no fault of the case.
         */
        self->outcome = before;
        return false;
    }
    if (lb_is_void(self))
        return false;
    if (attempt->stage != AFTER_LOOP)
        lb_reject(self, "the body returned before its loop ended");
    else if (self->spec.clock == LB_MANUAL_TIME && !attempt->has_manual)
        lb_reject(self, "the body gave no manual time");
    if (attempt->has_manual)
        attempt->real = attempt->manual;
    if (attempt->has_manual_cpu)
        attempt->cpu = attempt->manual_cpu;
    return !lb_is_void(self);
}

static double deciding_time(const struct attempt *attempt)
{
    return attempt->state.self->spec.clock == LB_CPU_TIME ? attempt->cpu : attempt->real;
}

/* Google's search: aim 40% past the target, but grow tenfold while too far off to extrapolate. */
static bool search(const struct lb_suite *suite, struct lb_case *self, enum lb_phase phase,
                   double target, struct attempt *attempt)
{
    for (uint64_t n = 1; run_attempt(suite, self, phase, n, attempt);) {
        double time = deciding_time(attempt);
        if (time >= target || attempt->real >= 5 * target || n >= LB_MAX_ITERATIONS)
            return true;
        double factor = time > 0.1 * target ? 1.4 * target / fmax(time, 1e-9) : 10;
        double next = round(fmax(factor * (double)n, (double)n + 1));
        n = (uint64_t)fmin(next, (double)LB_MAX_ITERATIONS);
    }
    return false;
}

static json_t *finish_counters(const struct attempt *attempt)
{
    json_t *finished = lb_must(json_object()), *given;
    const char *name;
    json_object_foreach(attempt->counters, name, given) {
        json_int_t flags =
            json_integer_value(json_object_get(attempt->state.self->counter_flags, name));
        double value = json_real_value(given);
        if (flags & LB_RATE)
            value /= deciding_time(attempt);
        if (flags & LB_ITERATION_INVARIANT)
            value *= (double)attempt->state.iterations;
        if (flags & LB_ITERATION_AVERAGE)
            value /= (double)attempt->state.iterations;
        if (flags & LB_INVERT)
            value = 1 / value;
        if (isfinite(value))
            json_object_set_new(finished, name, json_real(value));
    }
    return finished;
}

static bool time_repetition(const struct lb_suite *suite, struct lb_case *self,
                            struct attempt *attempt)
{
    if (self->repetition_count == 0 && self->min_warmup_time > 0 &&
        !search(suite, self, LB_WARMING_UP, self->min_warmup_time, attempt))
        return false;
    if (self->iterations ? !run_attempt(suite, self, LB_TIMING, self->iterations, attempt)
                         : !search(suite, self, LB_TIMING, self->min_time, attempt))
        return false;
    self->iterations = attempt->state.iterations;
    if (self->spec.needs_verdict && !attempt->passed)
        lb_reject(self, "repetition %zu ended without a verdict", self->repetition_count);
    return !lb_is_void(self);
}

static void profile_memory(const struct lb_suite *suite, struct lb_case *self,
                           struct attempt *attempt, struct lb_repetition *repetition)
{
    uint64_t count = self->iterations < MEMORY_ITERATIONS ? self->iterations : MEMORY_ITERATIONS;
    struct lb_memory memory = {.total_allocated_bytes = LB_NOT_MEASURED,
                               .net_heap_growth = LB_NOT_MEASURED};
    json_object_clear(attempt->counters);
    suite->memory.start(suite->memory.user);
    bool ran = run_attempt(suite, self, LB_PROFILING_MEMORY, count, attempt);
    suite->memory.stop(suite->memory.user, &memory);
    repetition->memory = memory;
    repetition->memory_iterations = ran ? count : 0;
}

void lb_run_repetition(const struct lb_suite *suite, struct lb_case *self)
{
    struct attempt attempt = {.counters = lb_must(json_object())};
    if (time_repetition(suite, self, &attempt)) {
        struct lb_repetition repetition = {.iterations = self->iterations,
                                           .real = attempt.real,
                                           .cpu = attempt.cpu,
                                           .disturbed = attempt.disturbed,
                                           .counters = finish_counters(&attempt)};
        if (suite->memory.start)
            profile_memory(suite, self, &attempt, &repetition);
        self->repetitions =
            lb_must(reallocarray(self->repetitions, self->wanted, sizeof repetition));
        self->repetitions[self->repetition_count++] = repetition;
        if (!lb_is_void(self))
            self->outcome = LB_PASSED;
    }
    json_decref(attempt.counters);
}
