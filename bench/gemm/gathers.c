/* Rows that time embedding look-ups in a matrix, as GGUF stores it and in layout `nbits`. */
#include <string.h>

#include "bench/gate/room.h"
#include "bench/gemm/gemm_run.h"
#include "kernels/cpu.h"
#include "kernels/gather.h"
#include "kernels/nbits_check.h"

/* A batch's output stays in the L2 cache. */
enum { BATCH_FLOATS = 32 << 10 };

struct gather {
    struct gemm_run *run;
    struct weights *weights;
    size_t tokens;
    unsigned features;
    struct qb_tensor table; /* with only its layout, until its first use */
    uint32_t *ids;          /* [slots][tokens], during a turn */
    float *out;             /* [slots][tokens][k] */
};

static float *row_of(const struct gather *gather, size_t slot, size_t token)
{
    return gather->out + (slot * gather->tokens + token) * gather->weights->matrix.k;
}

static void reset(void *user, size_t slot, struct qb_random *random)
{
    const struct gather *gather = user;
    const struct matrix *matrix = &gather->weights->matrix;
    for (size_t token = 0; token < gather->tokens; token++)
        gather->ids[slot * gather->tokens + token] = (uint32_t)qb_random_below(random, matrix->n);
    memset(row_of(gather, slot, 0), 0xFF, gather->tokens * matrix->k * sizeof(float));
}

static bool look_up(void *user, size_t slot, struct qb_error *error)
{
    const struct gather *gather = user;
    return qb_gather(&gather->table, gather->ids + slot * gather->tokens, gather->tokens,
                     row_of(gather, slot, 0), gather->features, error);
}

static bool check_values(const struct gather *gather, size_t slot, size_t token, size_t first,
                         size_t count, struct qb_error *error)
{
    const struct qb_tensor *source = &gather->weights->tensor;
    const uint32_t id = gather->ids[slot * gather->tokens + token];
    const enum qb_nbits_fidelity fidelity = gather->table.layout == QB_LAYOUT_NBITS
                                                ? qb_nbits_format_for(source->type).fidelity
                                                : QB_NBITS_LOSSLESS;
    const uint8_t *blocks =
        (uint8_t *)source->data + qb_type_bytes(source->type, id * source->extents[0] + first);
    return qb_nbits_check_values(fidelity, row_of(gather, slot, token) + first, source->type,
                                 blocks, first, count, &(struct qb_nbits_loss){0}, error) ||
           qb_fail(error, "in row %u, %s", id, error->message);
}

static bool check(void *user, size_t slot, struct qb_random *random, struct qb_error *error)
{
    const struct gather *gather = user;
    const size_t k = gather->weights->matrix.k, block = gather->weights->type->block_elements;
    if (random) {
        const size_t token = qb_random_below(random, gather->tokens);
        return check_values(gather, slot, token, qb_random_below(random, k / block) * block, block,
                            error);
    }
    for (size_t token = 0; token < gather->tokens; token++)
        if (!check_values(gather, slot, token, 0, k, error))
            return false;
    return true;
}

static bool measure(void *subject, struct turn *turn)
{
    struct gather *gather = subject;
    if (!gather->table.data && !weights_copy(gather->weights, &gather->table, &turn->verdict))
        return false;
    const size_t floats = gather->tokens * gather->weights->matrix.k,
                 slots = BATCH_FLOATS / floats + 1;
    if (!gate_has_memory(slots * floats * sizeof *gather->out, &turn->verdict))
        return false;
    gather->ids = allocate(slots * gather->tokens, sizeof *gather->ids);
    gather->out = allocate(slots * floats, sizeof *gather->out);
    const bool right = gemm_time_routine(
        gather->run, &(struct gate_routine){gather, slots, reset, look_up, check}, turn);
    free(gather->ids);
    free(gather->out);
    turn->result->table_bytes = (double)gather->table.bytes;
    turn->round.tokens_per_second = turn_rate(turn, (double)gather->tokens);
    return right;
}

static void finish(void *subject, struct gate_verdict *last)
{
    (void)last;
    const struct gather *gather = subject;
    free(gather->table.data);
    weights_let_go(gather->weights);
}

static void add_gather(struct gather gather, const char *group)
{
    static const struct row_kind kind = {.measure = measure, .finish = finish};
    struct weights *weights = gather.weights;
    const char *name = interned("gather/native/%s/tokens:%zu/N:%zu/K:%zu/threads:1/layout:%s",
                                weights->type->name, gather.tokens, weights->matrix.n,
                                weights->matrix.k, qb_layout_names[gather.table.layout]);
    void *subject = lineup_keep(&gather.run->lineup, &gather, sizeof gather);
    const struct row *row = gemm_add_routine(gather.run, weights, gather.table.layout, name, group,
                                             (struct row){&kind, .subject = subject});
    if (row)
        row->result->tokens = (double)gather.tokens;
}

void gemm_add_gathers(struct gemm_run *run, struct weights *weights, size_t tokens)
{
    const struct cli_values *layouts = &run->options.layouts;
    bool has_nbits = false;
    for (size_t i = 0; i < layouts->count; i++)
        has_nbits |= layouts->values[i] == QB_LAYOUT_NBITS;
    if (!has_nbits || !qb_type_is_packed(weights->type) || !run->lineup.native)
        return;
    const char *group = interned("gather %u", run->lineup.memory->len);
    struct gather gather = {run, weights, tokens, qb_cpu_features(),
                            .table.layout = QB_LAYOUT_ROWS};
    add_gather(gather, group);
    gather.table.layout = QB_LAYOUT_NBITS;
    add_gather(gather, group);
}
