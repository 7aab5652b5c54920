/* The documented example with every optional entry for products. $CARELESS names one to get wrong.
 * It multiplies F32 only. */
#include <sched.h>

#define qb_backend_entry example_entry
#include "docs/examples/backend.c" /* NOLINT(bugprone-suspicious-include) */
#undef qb_backend_entry

static bool is(const char *way)
{
    const char *chosen = getenv("CARELESS");
    return chosen && strcmp(chosen, way) == 0;
}

static enum qb_status prepare_in_room(void *context, const struct qb_weights *weights,
                                      void **prepared)
{
    if (weights->room && is("room"))
        ((char *)weights->room)[-1] = 0;
    return prepare(context, weights, prepared);
}

/* The fault is a buffer that all contexts share. */
static enum qb_status multiply_alone(void *context, void *prepared, const float *x, size_t m,
                                     float *y, int threads)
{
    static float shared[2048];
    const size_t bytes = m * ((const struct qb_weights *)prepared)->k * sizeof *x;
    if (is("is_reentrant") && bytes <= sizeof shared && threads == 2) {
        x = memcpy(shared, x, bytes);
        sched_yield();
    }
    return multiply(context, prepared, x, m, y, threads);
}

static enum qb_status multiply_all(void *context, const struct qb_job *jobs, size_t count,
                                   int threads)
{
    for (size_t i = 0; i < count && !(is("multiply_all") && i == 16); i++)
        multiply(context, jobs[i].prepared, jobs[i].x, jobs[i].m, jobs[i].y, threads);
    return QB_OK;
}

static enum qb_status multiply_in_team(void *context, const struct qb_job *jobs, size_t count,
                                       const struct qb_team *team)
{
    return team->thread ? QB_OK : multiply_all(context, jobs, count - is("multiply_in_team"), 1);
}

static void restore(void *prepared, size_t first, size_t rows, void *blocks)
{
    const struct qb_weights *weights = prepared;
    const size_t row_bytes = weights->k * sizeof(float);
    memcpy(blocks, (const char *)weights->blocks + (is("restore") ? 0 : first) * row_bytes,
           rows * row_bytes);
}

__attribute__((visibility("default"))) const struct qb_backend *qb_backend_entry(void)
{
    static struct qb_backend backend;
    backend = *example_entry();
    backend.prepare = prepare_in_room;
    backend.multiply = multiply_alone;
    backend.multiply_all = multiply_all;
    backend.multiply_in_team = multiply_in_team;
    backend.restore = restore;
    backend.is_reentrant = true;
    return &backend;
}
