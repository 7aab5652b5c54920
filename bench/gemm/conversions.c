/* Rows that time the conversion of a matrix from GGUF's layout, and back. */
#include <string.h>

#include "bench/gate/placement.h"
#include "bench/gemm/gemm_run.h"
#include "kernels/nbits_check.h"

enum { SAMPLED_BLOCKS = 64 };

struct conversion {
    struct gemm_run *run;
    struct weights *weights;
    struct qb_tensor from, to; /* with only their layouts, outside a turn */
    struct qb_nbits_loss loss; /* of the last result that was checked whole */
};

static void reset(void *user, size_t slot, struct qb_random *random)
{
    (void)slot, (void)random;
    const struct conversion *conversion = user;
    memset(conversion->to.data, 0xA5, conversion->to.bytes);
}

static bool convert(void *user, size_t slot, struct qb_error *error)
{
    (void)slot;
    const struct conversion *conversion = user;
    return qb_layout_convert(&conversion->from, &conversion->to, error);
}

static bool check_blocks(struct conversion *conversion, size_t first, size_t count,
                         struct qb_error *error)
{
    const struct qb_tensor *source = &conversion->weights->tensor;
    if (conversion->to.layout != QB_LAYOUT_NBITS)
        return count == 1 ? gate_check_block(&conversion->to, source->data, first, error)
                          : gate_check_placement(&conversion->to, source->data, error);
    const struct qb_nbits matrix = qb_tensor_nbits(&conversion->to);
    const struct qb_type *type = source->type;
    conversion->loss = (struct qb_nbits_loss){0};
    return qb_nbits_check(&matrix, type, (uint8_t *)source->data + first * type->block_bytes,
                          first * type->block_elements, count * type->block_elements,
                          &conversion->loss, error);
}

static bool check(void *user, size_t slot, struct qb_random *random, struct qb_error *error)
{
    (void)slot;
    struct conversion *conversion = user;
    const size_t blocks = conversion->to.elements / conversion->to.type->block_elements;
    for (size_t i = 0; random && i < SAMPLED_BLOCKS; i++)
        if (!check_blocks(conversion, qb_random_below(random, blocks), 1, error))
            return false;
    return random || check_blocks(conversion, 0, blocks, error);
}

static bool measure(void *subject, struct turn *turn)
{
    struct conversion *conversion = subject;
    struct qb_tensor *from = &conversion->from, *to = &conversion->to;
    const bool right =
        weights_copy(conversion->weights, from, &turn->verdict) &&
        weights_copy(conversion->weights, to, &turn->verdict) &&
        gemm_time_routine(conversion->run,
                          &(struct gate_routine){conversion, 1, reset, convert, check}, turn);
    turn->round.bytes_per_second = turn_rate(turn, (double)to->bytes);
    if (right && to->layout == QB_LAYOUT_NBITS) {
        struct result *result = turn->result;
        result->lossless = truth_of(qb_nbits_format_for(to->type).fidelity == QB_NBITS_LOSSLESS);
        result->max_error = conversion->loss.max_error;
        result->relative_error = qb_nbits_relative_error(&conversion->loss);
    }
    free(from->data);
    free(to->data);
    from->data = to->data = NULL;
    return right;
}

static void finish(void *subject, struct gate_verdict *last)
{
    (void)last;
    weights_let_go(((struct conversion *)subject)->weights);
}

static void add_conversion(struct gemm_run *run, struct weights *weights, enum qb_layout from,
                           enum qb_layout to)
{
    static const struct row_kind kind = {.measure = measure, .finish = finish};
    const struct conversion blank = {run, weights, .from.layout = from, .to.layout = to};
    struct conversion *conversion = lineup_keep(&run->lineup, &blank, sizeof blank);
    const char *name =
        interned("convert/native/%s/from:%s/to:%s/N:%zu/K:%zu/threads:1", weights->type->name,
                 qb_layout_names[from], qb_layout_names[to], weights->matrix.n, weights->matrix.k);
    const struct row *row =
        gemm_add_routine(run, weights, to, name, NULL, (struct row){&kind, .subject = conversion});
    if (row)
        row->result->from_layout = qb_layout_names[from];
}

void gemm_add_conversions(struct gemm_run *run, struct weights *weights)
{
    for (size_t i = 0; i < run->options.layouts.count && run->lineup.native; i++) {
        const enum qb_layout layout = (enum qb_layout)run->options.layouts.values[i];
        if (layout == QB_LAYOUT_ROWS ||
            (layout == QB_LAYOUT_NBITS && !qb_type_is_packed(weights->type)))
            continue;
        add_conversion(run, weights, QB_LAYOUT_ROWS, layout);
        if (layout != QB_LAYOUT_NBITS)
            add_conversion(run, weights, layout, QB_LAYOUT_ROWS);
    }
}
