#include "bench/backends/accelerator/products.h"

#include <stdlib.h>
#include <string.h>

#include "bench/backends/accelerator/nodes.h"
#include "kernels/memory.h"
#include "kernels/shares.h"

bool scratch_reserve(struct scratch *scratch, size_t bytes, struct qb_error *error)
{
    if (bytes > scratch->bytes) {
        free(scratch->memory);
        scratch->memory = qb_allocate(bytes);
        scratch->bytes = scratch->memory ? bytes : 0;
    }
    return bytes <= scratch->bytes || qb_fail(error, "out of memory for %zu bytes", bytes);
}

static size_t width_of(const struct ggml_tensor *tensor)
{
    return (size_t)tensor->ne[0];
}

static float *output_row(const struct ggml_tensor *node, size_t index)
{
    return (float *)node->data + index * width_of(node);
}

/* ---- Sorting a node's rows by the matrix that they meet ---- */

struct row {
    const float *x;
    size_t index; /* in the output */
    int64_t matrix;
};

/* With experts, i1 counts a token's choices and i2 the tokens; a negative choice is no expert.
 * Otherwise neighbours along i2 and i3 share a matrix. */
static struct row row_at(const struct ggml_tensor *node, size_t index)
{
    const struct ggml_tensor *w = node->src[0], *x = node->src[1], *ids = node->src[2];
    const size_t n1 = (size_t)node->ne[1], n2 = (size_t)node->ne[2];
    const size_t i1 = index % n1, i2 = index / n1 % n2, i3 = index / n1 / n2;
    const char *values =
        (const char *)x->data + i1 % (size_t)x->ne[1] * x->nb[1] + i2 * x->nb[2] + i3 * x->nb[3];
    const int64_t matrix =
        operation_of(node) == OP_MUL_MAT_ID
            ? *(const int32_t *)((const char *)ids->data + i1 * ids->nb[0] + i2 * ids->nb[1])
            : (int64_t)i3 * w->ne[3] / node->ne[3] * w->ne[2] +
                  (int64_t)i2 * w->ne[2] / node->ne[2];
    return (struct row){(const float *)values, index, matrix};
}

static int compare_rows(const void *a, const void *b)
{
    const struct row *first = a, *second = b;
    if (first->matrix != second->matrix)
        return first->matrix < second->matrix ? -1 : 1;
    return (first->index > second->index) - (first->index < second->index);
}

/* The rows of one matrix. Those that are not adjacent where they lie go through scratch memory. */
struct group {
    const struct row *rows;
    size_t count;
    bool gathers, scatters;
    size_t x_at, y_at[MAX_SIBLINGS]; /* in that memory, counted in floats */
};

/* Adds to `*floats` what the group takes of it. */
static struct group next_group(const struct siblings *siblings, const struct row *rows,
                               const struct row *end, size_t *floats)
{
    const size_t k = width_of(siblings->nodes[0]->src[1]), line = QB_CACHE_LINE / sizeof(float);
    struct group group = {.rows = rows, .x_at = *floats};
    for (; rows + group.count < end && rows[group.count].matrix == rows->matrix; group.count++) {
        group.gathers |= rows[group.count].x != rows->x + group.count * k;
        group.scatters |= rows[group.count].index != rows->index + group.count;
    }
    *floats += group.gathers ? qb_round_up(group.count * k, line) : 0;
    for (size_t s = 0; group.scatters && s < siblings->count; s++) {
        group.y_at[s] = *floats;
        *floats += qb_round_up(group.count * width_of(siblings->nodes[s]), line);
    }
    return group;
}

/* ---- Multiplying a wave: as many groups as stay in cache together ---- */

enum { WAVE_GROUPS = 16, WAVE_FLOATS = 1 << 18 };

struct wave {
    const struct siblings *siblings;
    struct group groups[WAVE_GROUPS];
    size_t count;
    float *values;
};

static void gather(const struct wave *wave, const struct group *group, size_t row)
{
    const size_t k = width_of(wave->siblings->nodes[0]->src[1]);
    if (group->gathers)
        memcpy(wave->values + group->x_at + row * k, group->rows[row].x, k * sizeof(float));
}

static void scatter(const struct wave *wave, const struct group *group, size_t row)
{
    for (size_t s = 0; group->scatters && s < wave->siblings->count; s++) {
        const struct ggml_tensor *node = wave->siblings->nodes[s];
        memcpy(output_row(node, group->rows[row].index),
               wave->values + group->y_at[s] + row * width_of(node),
               width_of(node) * sizeof(float));
    }
}

struct move {
    const struct wave *wave;
    void (*row)(const struct wave *wave, const struct group *group, size_t row);
};

static void move_share(void *argument, const struct qb_team *team)
{
    const struct move *move = argument;
    const struct wave *wave = move->wave;
    const size_t thread = (size_t)team->thread, threads = (size_t)team->threads;
    for (const struct group *group = wave->groups; group < wave->groups + wave->count; group++)
        for (size_t row = qb_split(group->count, threads, thread);
             row < qb_split(group->count, threads, thread + 1); row++)
            move->row(wave, group, row);
}

static bool run_wave(const struct multiplier *multiplier, const struct wave *wave,
                     struct qb_error *error)
{
    const struct siblings *siblings = wave->siblings;
    struct qb_job jobs[WAVE_GROUPS * MAX_SIBLINGS];
    size_t count = 0;
    bool gathers = false, scatters = false;
    for (const struct group *group = wave->groups; group < wave->groups + wave->count; group++) {
        gathers |= group->gathers;
        scatters |= group->scatters;
        for (size_t s = 0; s < siblings->count; s++)
            jobs[count++] = (struct qb_job){
                siblings->prepared[s][group->rows->matrix],
                group->gathers ? wave->values + group->x_at : group->rows->x, group->count,
                group->scatters ? wave->values + group->y_at[s]
                                : output_row(siblings->nodes[s], group->rows->index)};
    }
    if (gathers)
        crew_run(multiplier->crew, move_share, &(struct move){wave, gather});
    if (!session_multiply(multiplier->session, jobs, count, multiplier->crew, error))
        return false;
    if (scatters)
        crew_run(multiplier->crew, move_share, &(struct move){wave, scatter});
    return true;
}

static bool run_rows(struct multiplier *multiplier, const struct siblings *siblings,
                     const struct row *rows, const struct row *end, struct qb_error *error)
{
    for (; rows < end && rows->matrix < 0; rows++)
        for (size_t s = 0; s < siblings->count; s++)
            memset(output_row(siblings->nodes[s], rows->index), 0, siblings->nodes[s]->nb[1]);
    while (rows < end) {
        struct wave wave; /* too large to clear for each product */
        wave.siblings = siblings;
        wave.count = 0;
        size_t floats = 0;
        for (; rows < end && wave.count < WAVE_GROUPS && floats < WAVE_FLOATS; wave.count++) {
            wave.groups[wave.count] = next_group(siblings, rows, end, &floats);
            rows += wave.groups[wave.count].count;
        }
        if (!scratch_reserve(&multiplier->values, floats * sizeof(float), error))
            return false;
        wave.values = multiplier->values.memory;
        if (!run_wave(multiplier, &wave, error))
            return false;
    }
    return true;
}

bool multiplier_run(struct multiplier *multiplier, const struct siblings *siblings,
                    struct qb_error *error)
{
    const struct ggml_tensor *node = siblings->nodes[0], *w = node->src[0];
    const size_t count = rows_of(node);
    if (!scratch_reserve(&multiplier->lists, count * sizeof(struct row), error))
        return false;
    struct row *rows = multiplier->lists.memory;
    for (size_t i = 0; i < count; i++)
        rows[i] = row_at(node, i);
    if (operation_of(node) == OP_MUL_MAT_ID)
        qsort(rows, count, sizeof *rows, compare_rows);
    if (rows[count - 1].matrix >= w->ne[2] * w->ne[3])
        return qb_fail(error, "%s has no expert %lld", w->name, (long long)rows[count - 1].matrix);
    return run_rows(multiplier, siblings, rows, rows + count, error);
}

void multiplier_close(struct multiplier *multiplier)
{
    session_close(multiplier->session);
    free(multiplier->lists.memory);
    free(multiplier->values.memory);
}
