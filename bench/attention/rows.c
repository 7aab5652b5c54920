/* The rows of quantbench-attention: what a turn does, and their keys. */
#include <inttypes.h>

#include "bench/attention/attention.h"
#include "bench/base/text.h"
#include "bench/host/prepared.h"
#include "profiles/process.h"

/* A call this long gains nothing from a warm-up. */
static const double long_call_seconds = 0.1;

struct attention_row {
    struct lineup *lineup;
    struct row *row;
    struct contender *backend;
    struct attention_shape shape;
    enum warmth warmth;
    struct prepared *cache; /* in the backend's worker, for all of its thread counts */

    struct attention_plan plan;
    unsigned gated;      /* the holding of the cache that passed the gate; 0 for none */
    double call_seconds; /* roughly */
};

static bool ask_for_plan(const struct attention_row *row, size_t threads,
                         struct attention_plan *plan, struct gate_verdict *verdict)
{
    const struct qb_type *type = qb_type_by_id(row->shape.type);
    if (row->shape.head_size % type->block_elements)
        return gate_skip(verdict, "a head of %zu values is not whole blocks of %s",
                         row->shape.head_size, type->name);
    struct worker_request request = {WORKER_PLAN_ATTENTION, .threads = threads,
                                     .attention = row->shape};
    struct worker_reply reply;
    backend_request_options(&row->cache->request, request.options);
    const bool accepted = worker_ask(&row->backend->worker, &request, &reply, verdict);
    *plan = reply.attention_plan;
    return accepted;
}

/* The cache keeps one for each declared rounding. NULL without memory. */
static const struct shared *key_for(const struct attention_row *row, struct gate_verdict *verdict)
{
    struct weights *cache = row->cache->weights;
    for (const GSList *item = cache->keys; item; item = item->next) {
        const struct shared *known = item->data;
        const struct attention_key *key = known->data;
        if (attention_rounding_equals(&key->declared, &row->plan.declared))
            return known;
    }
    struct shared key = {0};
    struct qb_error error;
    if (!shared_allocate(&key, attention_key_bytes(&row->shape), &error)) {
        (void)gate_skip(verdict, "%s", error.message);
        return NULL;
    }
    *(struct attention_key *)key.data =
        (struct attention_key){row->shape, cache->seed, row->plan.declared};
    attention_key_make(key.data, cache->tensor.data, cache->threads);
    return weights_keep_key(cache, key);
}

static bool ask(const struct attention_row *row, const struct shared *key,
                struct worker_request request, struct turn *turn)
{
    struct worker_reply reply;
    request.weights = row->cache->number;
    request.threads = row->row->threads;
    request.shared_offset = key->offset;
    request.shared_bytes = key->bytes;
    const bool passed = worker_ask(&row->backend->worker, &request, &reply, &turn->verdict);
    turn->timing = reply.timing;
    return passed;
}

static void record_plan(const struct attention_row *row)
{
    struct result *result = row->row->result;
    result->isa = intern(row->plan.isa);
    result->kernel = intern(row->plan.kernel);
    result->scratch_bytes = (double)row->plan.scratch_bytes;
    result->weight_copies = (double)row->cache->copies;
    result->rounding = interned("%s", attention_rounding_spell(&row->plan.declared).text);
    if (*result->rounding)
        lb_set_label(row->row->self, result->rounding);
    contender_warn(row->backend, row->row, row->plan.warning);
}

/* Only the positions that a token sees are work. The softmax and the sum over V are in f32 whatever
 * the cache's type, so that peak is the limit. */
static struct effort effort_of(const struct attention_row *row)
{
    const struct attention_shape *shape = &row->shape;
    const double tokens = (double)shape->tokens;
    const double seen = tokens * ((double)shape->depth - (tokens - 1) / 2);
    return (struct effort){4 * seen * (double)(shape->heads * shape->head_size),
                           (double)row->cache->weights->tensor.bytes, row->warmth, QB_ROUND_NONE,
                           row->row->threads};
}

static bool measure(void *subject, struct turn *turn)
{
    struct attention_row *row = subject;
    if (!row->gated) {
        if (!ask_for_plan(row, row->row->threads, &row->plan, &turn->verdict))
            return false;
        record_plan(row);
    }
    const struct shared *key =
        prepared_make_ready(row->cache, &turn->verdict) ? key_for(row, &turn->verdict) : NULL;
    if (!key)
        return false;
    if (row->gated != row->cache->preparations) {
        const double start = qb_wall_seconds();
        if (!ask(row, key, (struct worker_request){.operation = WORKER_CHECK_ATTENTION}, turn))
            return false;
        row->call_seconds = qb_wall_seconds() - start;
        row->gated = row->cache->preparations;
    }
    if (!ask(row, key,
             (struct worker_request){WORKER_TIME_ATTENTION, .seed = turn->seed,
                                     .warm_ups = row->call_seconds < long_call_seconds,
                                     .calls = turn->calls},
             turn))
        return false;
    row->call_seconds = turn->timing.clock.wall / (double)turn->calls;
    lineup_count_rates(row->lineup, row->backend, effort_of(row), turn);
    return true;
}

static void finish(void *subject, struct gate_verdict *last)
{
    const struct attention_row *row = subject;
    if (row_is_timed(row->row))
        row->row->result->error_over_bound = row->row->verdict.error_over_bound;
    row_flag_if_warm(row->row);
    if (--row->cache->users == 0)
        prepared_release(row->cache, last);
    weights_let_go(row->cache->weights);
}

static char *rerun_command(const struct attention_row *row, size_t threads)
{
    const struct attention_shape *shape = &row->shape;
    const char *isa = row->cache->request.isa;
    g_autofree char *backend = text_shell_word(row->backend->worker.plugin->given);
    return g_strdup_printf("quantbench attention --backends %s%s%s --types %s --heads %zu/%zu/%zu "
                           "--depth %zu --tokens %zu --cache %s --threads %zu --seed %" PRIu64,
                           backend, isa ? " --isa " : "", isa ? isa : "",
                           row->cache->weights->type->name, shape->heads, shape->kv_heads,
                           shape->head_size, shape->depth, shape->tokens, warmth_names[row->warmth],
                           threads, row->cache->weights->seed);
}

static void add_row(struct attention_row *row, size_t threads, const char *group)
{
    static const struct row_kind kind = {.measure = measure, .finish = finish};
    const struct attention_shape *shape = &row->shape;
    const struct plugin *plugin = row->backend->worker.plugin;
    const char *type = row->cache->weights->type->name, *isa = row->cache->request.isa;
    g_autofree char *name = g_strdup_printf(
        "attention/%s/%s/heads:%zu/kv:%zu/size:%zu/depth:%zu/tokens:%zu/cache:%s/threads:%zu%s%s",
        plugin->identity.name, type, shape->heads, shape->kv_heads, shape->head_size, shape->depth,
        shape->tokens, warmth_names[row->warmth], threads, isa ? "/isa:" : "", isa ? isa : "");
    row->row =
        rows_add(&row->lineup->session->rows, name, group,
                 (struct row){&kind, row, plugin, threads, .rerun = rerun_command(row, threads)});
    if (!row->row)
        return;
    row->cache->users++;
    row->cache->weights->users++;
    struct result *result = row->row->result;
    result->type = type;
    result->cache = warmth_names[row->warmth];
    result->heads = (double)shape->heads;
    result->kv_heads = (double)shape->kv_heads;
    result->head_size = (double)shape->head_size;
    result->depth = (double)shape->depth;
    result->tokens = (double)shape->tokens;
}

/* A peer that nobody asked for is left out where it would be skipped. */
static bool takes_part(const struct attention_row *row)
{
    struct gate_verdict verdict = {0};
    return row->backend->is_native || row->backend->worker.plugin->asked_for ||
           (row->backend->worker.plugin->identity.offers & OFFERS_ATTENTION &&
            (ask_for_plan(row, 1, &(struct attention_plan){0}, &verdict) ||
             verdict.outcome == GATE_REJECTED));
}

void attention_add_rows(struct lineup *lineup, const struct attention_shape *shape,
                        enum warmth warmth, const char *group)
{
    const struct session *session = lineup->session;
    const struct weights values = {
        qb_type_by_id(shape->type),
        .matrix = {.n = 2 * shape->depth, .k = shape->kv_heads * shape->head_size},
        .seed = session->seed, .threads = session->topology.usable_cores};
    const size_t bytes = qb_type_bytes(values.type, values.matrix.n * values.matrix.k);
    struct weights *shared = lineup_keep(lineup, &values, sizeof values);
    FOR_EACH_IN(struct contender *, backend, lineup->contenders) {
        const struct prepared cache = {
            &backend->worker, shared, .request.isa = backend->cap ? backend->cap->name : NULL,
            .copies = lineup_copies(lineup, warmth, bytes), .is_only_held = true};
        struct attention_row row = {lineup, NULL, backend, *shape, .warmth = warmth};
        row.cache = lineup_keep(lineup, &cache, sizeof cache);
        const size_t counts = takes_part(&row) ? session->threads.count : 0;
        for (size_t i = 0; i < counts; i++)
            add_row(lineup_keep(lineup, &row, sizeof row), session->threads.values[i], group);
    }
}
