/* The backend at $NATIVE as the first release's interface had it, held to that release's promise of
 * one call at a time. $FAULT may spoil it, and $THREADS is the count that it insists on. */
#include <dlfcn.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "bench/abi/quantbench_backend.h"

static const struct qb_backend *sound;

struct prepared {
    void *inner;
    size_t n;
};

static bool has_fault(const char *name)
{
    const char *fault = getenv("FAULT");
    return fault && strcmp(fault, name) == 0;
}

static enum qb_status prepare(void *context, const struct qb_weights *given, void **out)
{
    struct qb_weights weights = *given;
    weights.size = offsetof(struct qb_weights, room);
    struct prepared *prepared = *out = malloc(sizeof *prepared);
    prepared->n = weights.n;
    const enum qb_status status = has_fault("declines")
                                      ? QB_UNSUPPORTED
                                      : sound->prepare(context, &weights, &prepared->inner);
    if (status != QB_OK)
        free(prepared);
    return status;
}

static enum qb_status multiply(void *context, void *handle, const float *x, size_t m, float *y,
                               int threads)
{
    static atomic_int inside, calls;
    const bool is_trial = calls++ == 0; /* at loading, which is to pass */
    const struct prepared *prepared = handle;
    const char *wanted = getenv("THREADS");
    if (inside++ || (wanted && !is_trial && threads != strtol(wanted, NULL, 10)))
        abort();
    sched_yield();
    const enum qb_status status = sound->multiply(context, prepared->inner, x, m, y, threads);
    for (size_t i = 0; has_fault("product") && !is_trial && i < m * prepared->n; i++)
        y[i] *= -1;
    for (size_t i = 0; (has_fault("rounds") || has_fault("declares")) && i < m * prepared->n; i++) {
        uint32_t bits;
        memcpy(&bits, &y[i], sizeof bits);
        bits = (bits + 0x8000) & 0xFFFF0000;
        memcpy(&y[i], &bits, sizeof bits);
    }
    inside--;
    return status;
}

static enum qb_status attend(void *context, const struct qb_attention *attention, void *scratch,
                             int threads)
{
    const struct qb_rows *q = &attention->q;
    const enum qb_status status = sound->attend(context, attention, scratch, threads);
    for (size_t i = 0; i < q->streams * q->rows * q->heads * attention->v.width; i++)
        attention->y[i] = 1 - attention->y[i];
    return status;
}

static void describe(void *handle, size_t m, struct qb_plan *plan)
{
    sound->describe(((struct prepared *)handle)->inner, m, plan);
    if (has_fault("declares"))
        plan->y = QB_ROUND_BF16;
}

static void release(void *handle)
{
    sound->release(((struct prepared *)handle)->inner);
    free(handle);
}

const struct qb_backend *qb_backend_entry(void)
{
    static struct qb_backend modest;
    const struct qb_backend *(*entry)(void);
    *(void **)&entry = dlsym(dlopen(getenv("NATIVE"), RTLD_NOW), "qb_backend_entry");
    sound = entry();
    modest = *sound; /* what lies past its size must not be read */
    modest.size = offsetof(struct qb_backend, multiply_all);
    modest.name = "modest";
    modest.prepare = prepare;
    modest.multiply = multiply;
    modest.describe = describe;
    modest.release = release;
    if (has_fault("attention")) { /* which came later */
        modest.size = offsetof(struct qb_backend, attend_in_team);
        modest.multiply_all = NULL;
        modest.restore = NULL;
        modest.attend = attend;
    }
    return &modest;
}
