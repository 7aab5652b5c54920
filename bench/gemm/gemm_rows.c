/* The rows of quantbench-gemm: what a turn does, and their keys. */
#include <inttypes.h>
#include <string.h>

#include "bench/base/text.h"
#include "bench/gemm/gemm_run.h"
#include "kernels/memory.h"

/* A call this long gains nothing from a warm-up. */
static const double long_call_seconds = 0.02;

static void let_go(struct prepared *prepared, struct gate_verdict *verdict)
{
    if (prepared && --prepared->users == 0 && !prepared_release(prepared, verdict))
        qb_error_set(&verdict->reason, "on releasing its weights: %s", verdict->reason.message);
}

/* Whatever a backend sets up on first use, it does for every copy off the clock. */
static size_t warm_ups_for(const struct gemm_row *row, const struct prepared *prepared)
{
    return row->call_seconds == 0 && prepared->copies > 1 ? prepared->copies
                                                          : row->call_seconds < long_call_seconds;
}

/* Times both layouts in a few alternating turns, and keeps the one with the quickest turn. A layout
 * that is not supported just loses, but one that is wrong rejects the row. */
static bool choose_layout(struct gemm_row *row, struct turn *turn)
{
    struct product both[2] = {row->product,
                              {row->rival, row->product.m, row->product.threads, .gated = 0}};
    struct gate_verdict verdict = {0};
    double best[2] = {INFINITY, INFINITY};
    for (size_t step = 0; !gate_has_failed(&verdict) && step < 6; step++) {
        const size_t i = step % 2;
        const uint64_t calls = 1 + (uint64_t)(0.005 / best[i]);
        struct gate_timing timing;
        if (product_time(&both[i], turn->seed + step,
                         step < 2 ? warm_ups_for(row, both[i].prepared) : 0, calls, &timing,
                         &verdict))
            best[i] = fmin(best[i], timing.clock.wall / (double)calls);
        else if (i == 1)
            qb_error_set(&verdict.reason, "in layout 'rows': %s", verdict.reason.message);
    }
    const size_t winner = !gate_has_failed(&verdict) && best[1] < best[0];
    row->product = both[winner];
    row->rival = NULL;
    row->run->gate_seconds += both[!winner].gate_seconds;
    let_go(both[!winner].prepared, &verdict);
    return verdict.outcome != GATE_REJECTED || gate_include(&turn->verdict, &verdict);
}

static struct effort effort_of(const struct product *product, enum warmth warmth)
{
    const struct qb_tensor *weights = &product->prepared->weights->tensor;
    const size_t bytes = strcmp(product->plan.layout, qb_layout_names[QB_LAYOUT_NBITS]) == 0
                             ? qb_nbits_bytes(qb_nbits_format_for(weights->type),
                                              weights->extents[1], weights->extents[0])
                             : weights->bytes;
    return (struct effort){2.0 * (double)product->m * (double)weights->elements, (double)bytes,
                           warmth, product->plan.declared.x.to, product->threads};
}

static void record_plan(const struct gemm_row *row)
{
    const struct candidate_plan *plan = &row->product.plan;
    struct result *result = row->row->result;
    const struct arithmetic *declared = &plan->declared;
    result->activations = rounding_name(declared->x.to);
    result->weight_rounding = declared->w.to ? rounding_name(declared->w.to) : "none";
    result->layout = intern(plan->layout);
    result->isa = intern(plan->isa);
    result->kernel = intern(plan->kernel);
    result->tuning = intern(plan->tuning);
    result->weight_copies = (double)qb_max(row->product.prepared->copies, 1);
    result->prepare_seconds = row->product.prepared->seconds;
    if (declared->w.to != QB_ROUND_NONE)
        lb_set_label(row->row->self, "re-rounds weights");
    row_key_rounding(row->row, declared);
    contender_warn(row->backend, row->row, plan->warning);
}

/* A heap that cannot be profiled only costs these keys. So does an interpreter, or one of its
 * packages, that does not survive the profiler's malloc(). */
static bool record_heap(const struct gemm_row *row, struct turn *turn)
{
    struct gate_verdict verdict = {0};
    struct qb_heap_bytes heap;
    const struct worker *profiler = &row->backend->profiler;
    const bool is_python = plugin_is_python(profiler->plugin);
    if (is_python && profiler->life > 0)
        return true;
    if (prepared_profile(row->product.prepared, &row->backend->profiler, &heap, &verdict)) {
        row->row->result->prepare_peak_bytes = (double)heap.peak;
        row->row->result->prepared_bytes = (double)heap.live;
    }
    return is_python || verdict.outcome != GATE_REJECTED || gate_include(&turn->verdict, &verdict);
}

static bool measure(void *subject, struct turn *turn)
{
    struct gemm_row *row = subject;
    if (row->call_seconds == 0) {
        if ((row->rival && !choose_layout(row, turn)) ||
            !product_describe(&row->product, &turn->verdict))
            return false;
        record_plan(row);
        if (!record_heap(row, turn))
            return false;
        row->row->empty_seconds =
            worker_time_empty_call(&row->backend->worker, row->product.m,
                                   &row->product.prepared->weights->matrix, row->product.threads);
    }
    if (!product_time(&row->product, turn->seed, warm_ups_for(row, row->product.prepared),
                      turn->calls, &turn->timing, &turn->verdict))
        return false;
    row->call_seconds = turn->timing.clock.wall / (double)turn->calls;
    lineup_count_rates(&row->run->lineup, row->backend, effort_of(&row->product, row->cache), turn);
    return true;
}

static void finish(void *subject, struct gate_verdict *last)
{
    struct gemm_row *row = subject;
    const struct gate_verdict *verdict = &row->row->verdict;
    const bool timed = row_is_timed(row->row);
    if (timed || verdict->error_over_bound > 1) {
        row->row->result->error_over_bound = verdict->error_over_bound;
        row->row->result->cosine = timed ? row->product.cosine : verdict->cosine;
        row->row->result->magnitude = timed ? row->product.magnitude : verdict->magnitude;
    }
    if (row_is_bound_by_calls(row->row) && !*row->product.plan.warning)
        row->row->result->warning = "the empty call is over 5% of the time in some cases";
    row_flag_if_warm(row->row);
    let_go(row->product.prepared, last);
    let_go(row->rival, last);
    weights_let_go(row->product.prepared->weights);

    row->run->gate_seconds += row->product.gate_seconds;
    lb_set_context(row->run->session.suite, CONTEXT_KEY(gate_seconds),
                   interned("%.2f", row->run->gate_seconds));
}

static void describe_case(const struct gemm_row *row, const char *activations)
{
    const struct weights *weights = row->product.prepared->weights;
    const struct qb_gguf_tensor *source = weights->matrix.tensor;
    struct result *result = row->row->result;
    result->type = weights->type->name;
    result->activations = intern(activations);
    result->cache = warmth_names[row->cache];
    result->M = (double)row->product.m;
    result->N = (double)weights->matrix.n;
    result->K = (double)weights->matrix.k;
    if (!source)
        return;
    result->tensor = source->name;
    result->as_stored = truth_of(!weights_are_converted(weights));
    if (weights_are_converted(weights))
        result->converted_from = source->tensor.type->name;
}

static char *rerun_command(const struct gemm_row *row)
{
    const struct weights *weights = row->product.prepared->weights;
    const struct backend_request *request = &row->product.prepared->request;
    GString *command = g_string_new("quantbench-gemm");
    text_append_flag(command, "--backends", row->backend->worker.plugin->given);
    text_append_flag(command, "--model",
                     weights->matrix.tensor ? row->run->session.model_path : NULL);
    text_append_flag(command, "--isa", request->isa);
    text_append_flag(command, "--layouts", request->layout);
    text_append_flag(command, "--activations", request->activations);
    g_string_append_printf(
        command,
        " --types %s --shapes %zux%zu --tokens %zu --cache %s --threads %zu --seed %" PRIu64,
        weights->type->name, weights->matrix.n, weights->matrix.k, row->product.m,
        warmth_names[row->cache], row->product.threads, weights->seed);
    return g_string_free(command, false);
}

void gemm_add_row(struct gemm_row *row, const char *activations, const char *group)
{
    static const struct row_kind kind = {.measure = measure, .finish = finish};
    const struct plugin *plugin = row->backend->worker.plugin;
    struct prepared *prepared = row->product.prepared;
    const struct backend_request *request = &prepared->request;
    const char *name = interned(
        "gemm/%s/%s/act:%s/M:%zu/N:%zu/K:%zu/cache:%s/threads:%zu%s%s%s%s", plugin->identity.name,
        prepared->weights->type->name, activations, row->product.m, prepared->weights->matrix.n,
        prepared->weights->matrix.k, warmth_names[row->cache], row->product.threads,
        request->isa ? "/isa:" : "", request->isa ? request->isa : "",
        request->layout ? "/layout:" : "", request->layout ? request->layout : "");
    row->row = rows_add(
        &row->run->session.rows, name, group,
        (struct row){&kind, row, plugin, row->product.threads, .rerun = rerun_command(row)});
    if (!row->row)
        return;
    prepared->weights->users++;
    prepared->users++;
    if (row->rival)
        row->rival->users++;
    describe_case(row, activations);
}

struct row *gemm_add_routine(struct gemm_run *run, struct weights *weights, enum qb_layout layout,
                             const char *name, const char *group, struct row row)
{
    row.backend = run->lineup.native;
    row.threads = 1;
    struct row *added = rows_add(&run->session.rows, name, group, row);
    if (!added)
        return NULL;
    weights->users++;
    added->result->type = weights->type->name;
    added->result->layout = qb_layout_names[layout];
    return added;
}

bool gemm_time_routine(const struct gemm_run *run, const struct gate_routine *routine,
                       struct turn *turn)
{
    qb_topology_pin(&run->session.topology, 0);
    const bool right =
        gate_time_routine(routine, turn->seed, turn->calls, &turn->timing, &turn->verdict);
    qb_topology_release(&run->session.topology);
    return right;
}
