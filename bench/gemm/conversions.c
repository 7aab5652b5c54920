/* Rows that time the conversion of a matrix from GGUF's layout, and back. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/gate/placement.h"
#include "bench/gemm/run.h"

struct conversion {
    struct gemm_run *run;
    struct gemm_matrix *matrix;
    enum qb_layout from, to;
};

static void time_conversion(struct lb_state *state, const struct qb_tensor *from,
                            const struct qb_tensor *to)
{
    const struct conversion *conversion = state->user;
    struct qb_error error;
    bool right = qb_layout_convert(&conversion->matrix->tensor, from, &error);
    memset(to->data, 0xA5, to->bytes);
    qb_topology_pin(&conversion->run->session.topology, 0);
    while (lb_keep_running(state))
        right = right && qb_layout_convert(from, to, &error);
    qb_topology_release(&conversion->run->session.topology);
    if (right && gate_check_placement(to, conversion->matrix->tensor.data, &error))
        lb_pass(state);
    else
        lb_reject(state->self, "%s", error.message);
    lb_counter(state, "bytes_per_second", (double)to->bytes, LB_PER_ITERATION_RATE);
}

static void measure(struct lb_state *state)
{
    const struct conversion *conversion = state->user;
    struct qb_error error;
    if (!gemm_matrix_load(conversion->matrix, &error)) {
        lb_skip(state->self, "%s", error.message);
        return;
    }
    struct qb_tensor from = conversion->matrix->tensor, to = from;
    from.layout = conversion->from;
    to.layout = conversion->to;
    to.data = NULL;
    if (qb_tensor_allocate(&from, &error) && qb_tensor_allocate(&to, &error))
        time_conversion(state, &from, &to);
    else
        lb_skip(state->self, "%s", error.message);
    free(from.data);
    free(to.data);
}

static void finish(struct lb_case *self)
{
    const struct conversion *conversion = lb_case_user(self);
    if (--conversion->matrix->users == 0)
        gemm_matrix_unload(conversion->matrix);
}

static void add_conversion(struct conversion conversion)
{
    struct gemm_matrix *matrix = conversion.matrix;
    struct lb_suite *suite = conversion.run->session.suite;
    char name[256];
    snprintf(name, sizeof name, "convert/native/%s/from:%s/to:%s/N:%zu/K:%zu/threads:1",
             matrix->type->name, qb_layout_names[conversion.from], qb_layout_names[conversion.to],
             matrix->shape.n, matrix->shape.k);
    if (!lb_selects(suite, name))
        return;
    struct conversion *kept = gemm_list_add(&conversion.run->others, sizeof *kept);
    *kept = conversion;
    matrix->users++;
    struct lb_case *self = lb_add(suite, &(struct lb_spec){.name = name,
                                                           .body = measure,
                                                           .user = kept,
                                                           .exact_name = true,
                                                           .needs_verdict = true,
                                                           .clock = LB_REAL_TIME,
                                                           .finished = finish});
    lb_key_string(self, "backend", "native");
    lb_key_integer(self, "compute_threads", 1);
    lb_key_string(self, "type", matrix->type->name);
    lb_key_string(self, "from_layout", qb_layout_names[conversion.from]);
    lb_key_string(self, "layout", qb_layout_names[conversion.to]);
}

void gemm_add_conversions(struct gemm_run *run, struct gemm_matrix *matrix)
{
    for (size_t i = 0; i < run->options.layouts.count && run->backends[0].is_native; i++) {
        const enum qb_layout layout = (enum qb_layout)run->options.layouts.values[i];
        if (layout == QB_LAYOUT_ROWS)
            continue;
        add_conversion((struct conversion){run, matrix, QB_LAYOUT_ROWS, layout});
        add_conversion((struct conversion){run, matrix, layout, QB_LAYOUT_ROWS});
    }
}
