/* Which rows a run has, and which of them take turns in the same rounds. */
#include <stdlib.h>
#include <string.h>

#include "bench/gemm/gemm_run.h"
#include "kernels/gemm.h"
#include "kernels/memory.h"

enum { SOUNDING_ROWS = 64 };

/* Matrices of one shape whose rows share rounds. Most types go alone, to bound the memory. */
struct family {
    struct weights *members[2];
    size_t count;
    double share;
    bool with_default_peers;
};

static const char *name_at(const struct cli_values *list, size_t i, const char *const *names)
{
    return list->count ? names[list->values[i]] : NULL;
}

static struct prepared *find_prepared(struct gemm_run *run, struct prepared wanted)
{
    struct prepared *found = NULL;
    for (size_t i = run->prepared->len; !found && i-- > 0;) {
        struct prepared *known = run->prepared->pdata[i];
        if (known->weights == wanted.weights && known->worker == wanted.worker &&
            known->copies == wanted.copies && known->request.layout == wanted.request.layout &&
            known->request.activations == wanted.request.activations)
            found = known;
    }
    if (!found)
        g_ptr_array_add(run->prepared, found = g_memdup2(&wanted, sizeof wanted));
    found->most_tokens = qb_max(found->most_tokens, wanted.most_tokens);
    return found;
}

/* Asks the backend about a small matrix of the same type, since a row's name says which activations
 * it uses, and has to be known before any weights are read. */
static bool sound_out(struct prepared prepared, struct candidate_plan *plan,
                      struct gate_verdict *verdict)
{
    struct weights small = {prepared.weights->type, .threads = 1,
                            .matrix = {.n = SOUNDING_ROWS, .k = QB_MAX_BLOCK_ELEMENTS}};
    struct product product = {&prepared, .m = prepared.most_tokens};
    prepared.weights = &small;
    prepared.copies = 1;
    const bool described = product_describe(&product, verdict);
    *plan = product.plan;
    prepared_release(&prepared, verdict);
    weights_unload(&small);
    return described;
}

/* `row` has all but its weights and threads. Nobody asked for an `optional` row, so it is left out
 * rather than skipped. */
static void add_thread_counts(struct gemm_row row, struct prepared wanted, bool optional,
                              double share, const char *group)
{
    struct gemm_run *run = row.run;
    struct candidate_plan plan;
    struct gate_verdict verdict = {0};
    const bool described = sound_out(wanted, &plan, &verdict);
    if (optional && verdict.outcome == GATE_SKIPPED)
        return;
    qb_error_set(&verdict.reason, "on %dx%d weights: %s", SOUNDING_ROWS, QB_MAX_BLOCK_ELEMENTS,
                 verdict.reason.message);
    const char *activations =
        wanted.request.activations ? wanted.request.activations
        : described                ? rounding_name(plan.declared.x.to)
                    : qb_activation_names[qb_default_activations(wanted.weights->type)];
    row.product.prepared = find_prepared(run, wanted);
    /* A peer is timed at its best, which is not always with its own layout. */
    if (described && !row.backend->is_native && !wanted.request.layout &&
        strcmp(plan.layout, "rows") != 0) {
        wanted.request.layout = qb_layout_names[QB_LAYOUT_ROWS];
        row.rival = find_prepared(run, wanted);
    }
    for (size_t i = 0; i < run->session.threads.count; i++) {
        struct gemm_row *added = lineup_keep(&run->lineup, &row, sizeof row);
        added->product.threads = run->session.threads.values[i];
        gemm_add_row(added, activations, group);
        if (added->row && share > 0)
            added->row->result->work_share = share;
        if (added->row && verdict.outcome == GATE_REJECTED)
            gate_include(&added->row->verdict, &verdict);
    }
}

/* Unless told, a backend uses its best activations. Ours also shows int8 weights with f16 ones, and
 * BF16 weights with bf16 ones, as the peers and the CPU's bf16 instructions multiply them. */
static size_t list_activations(const struct gemm_row *row, const struct weights *weights,
                               const char **names)
{
    const struct gemm_options *options = &row->run->options;
    size_t count = 0;
    for (; count < qb_max(options->activations.count, 1); count++)
        names[count] = name_at(&options->activations, count, qb_activation_names);
    if (options->activations.count || !row->backend->is_native)
        return count;
    if (weights->type->id == QB_Q8_0 && !flag_given("--scorecard"))
        names[count++] = qb_activation_names[QB_ACT_F16];
    if (weights->type->id == QB_BF16)
        names[count++] = qb_activation_names[QB_ACT_BF16];
    return count;
}

static void add_variants(struct gemm_row row, struct weights *weights, double share,
                         const char *group)
{
    const struct gemm_options *options = &row.run->options;
    const bool optional =
        !row.backend->is_native && (!flag_given("--backends") || flag_given("--scorecard"));
    const size_t bytes = qb_type_bytes(weights->type, weights->matrix.n * weights->matrix.k);
    const char *activations[CLI_MAX_ITEMS];
    const size_t activation_count = list_activations(&row, weights, activations);
    for (size_t layout = 0; layout < qb_max(options->layouts.count, 1); layout++) {
        for (size_t a = 0; a < activation_count; a++) {
            const struct prepared wanted = {
                .worker = &row.backend->worker,
                .weights = weights,
                .request = {row.backend->cap ? row.backend->cap->name : NULL,
                            name_at(&options->layouts, layout, qb_layout_names), activations[a]},
                .copies = lineup_copies(&row.run->lineup, row.cache, bytes),
                .most_tokens = row.product.m,
            };
            add_thread_counts(row, wanted, optional, share, group);
        }
    }
}

static void add_group(struct gemm_run *run, const struct family *family, size_t m,
                      enum warmth cache)
{
    const char *group = interned("%u", run->lineup.memory->len);
    for (size_t i = 0; i < family->count; i++) {
        FOR_EACH_IN(struct contender *, backend, run->lineup.contenders) {
            /* The Python peer compiles a model for each cold copy, which takes minutes. */
            const bool joins = family->with_default_peers &&
                               (cache == WARMTH_HOT || !plugin_is_python(backend->worker.plugin));
            if (backend->is_native || flag_given("--backends") || joins)
                add_variants(
                    (struct gemm_row){
                        .run = run, .backend = backend, .product.m = m, .cache = cache},
                    family->members[i], family->share, group);
        }
    }
}

static void add_family(struct gemm_run *run, const struct family *family,
                       const struct cli_values *tokens)
{
    const struct cli_values *caches = &run->options.caches;
    for (const size_t *m = tokens->values; m < tokens->values + tokens->count; m++) {
        for (size_t i = 0; i < caches->count; i++)
            add_group(run, family, *m, (enum warmth)caches->values[i]);
        if (caches->count == 0)
            add_group(run, family, *m,
                      *m == 1 || (flag_given("--scorecard") && *m <= 32) ? WARMTH_COLD
                                                                         : WARMTH_HOT);
    }
    for (size_t i = 0; i < family->count && !flag_given("--scorecard"); i++) {
        gemm_add_conversions(run, family->members[i]);
        for (size_t t = 0; t < tokens->count; t++)
            gemm_add_gathers(run, family->members[i], tokens->values[t]);
    }
}

static void note_conversion(struct gemm_run *run, const struct weights *weights)
{
    if (weights_are_converted(weights) && qb_type_is_packed(weights->matrix.tensor->tensor.type))
        lb_set_context(run->session.suite, CONTEXT_KEY(model_note),
                       "some types were converted from weights that were already quantized: their "
                       "speed is real, but they are no more accurate than their source");
}

/* A type that nobody asked for is left out if the shape does not allow it. */
static void add_member(struct gemm_run *run, struct family *family,
                       const struct matrix_shape *shape, const struct qb_type *type)
{
    const struct weights wanted = {.type = type,
                                   .file = &run->session.model,
                                   .matrix = matrix_of_type(shape, type),
                                   .seed = run->session.seed,
                                   .threads = run->session.topology.usable_cores};
    struct qb_error why_not;
    if (!run->options.types.count && !weights_are_possible(&wanted, &why_not))
        return;
    note_conversion(run, &wanted);
    family->members[family->count++] = lineup_keep(&run->lineup, &wanted, sizeof wanted);
}

static void add_type(struct cli_values *types, const struct qb_type *type)
{
    for (size_t i = 0; i < types->count; i++)
        if (&qb_types[types->values[i]] == type)
            return;
    types->values[types->count++] = (size_t)(type - qb_types);
}

/* Every shape is measured as stored, and as Q8_0 and F16. A `main` one gets all the usual types. */
static struct cli_values types_for(const struct gemm_run *run, const struct matrix_shape *shape,
                                   bool main)
{
    if (run->options.types.count)
        return run->options.types;
    struct cli_values types = main ? cli_usual_types() : cli_types("q8_0,f16");
    for (size_t i = 0; i < shape->tensor_count; i++)
        add_type(&types, shape->tensors[i]->tensor.type);
    return types;
}

static void add_shape(struct gemm_run *run, const struct matrix_shape *shape, bool main)
{
    struct cli_values tokens = run->options.tokens;
    if (tokens.count == 0)
        tokens = (struct cli_values){shape->is_head ? 1 : 2, {1, 512}};
    const struct cli_values types = types_for(run, shape, main);
    const struct family empty = {.share = shape->share, .with_default_peers = main};

    /* Q8_0 against F16 is the headline, so those two are timed in the same rounds. */
    struct family headline = empty, others[CLI_MAX_ITEMS];
    for (size_t i = 0; i < types.count; i++) {
        const struct qb_type *type = &qb_types[types.values[i]];
        others[i] = empty;
        add_member(run, type->id == QB_Q8_0 || type->id == QB_F16 ? &headline : &others[i], shape,
                   type);
    }
    add_family(run, &headline, &tokens);
    for (size_t i = 0; i < types.count; i++)
        add_family(run, &others[i], &tokens);
}

static void add_given_shape(struct gemm_run *run, struct gemm_shape shape,
                            const struct matrix_shape *shapes, size_t count)
{
    struct qb_error known = {""};
    for (size_t i = 0; i < count; i++) {
        if (shapes[i].n == shape.n && shapes[i].k == shape.k) {
            add_shape(run, &shapes[i], true);
            return;
        }
        qb_error_set(&known, "%s %zux%zu", known.message, shapes[i].n, shapes[i].k);
    }
    if (count > 0)
        die("--shapes: %s has no %zux%zu matrix; it has%s", run->session.model_path, shape.n,
            shape.k, known.message);
    add_shape(run, &(struct matrix_shape){.n = shape.n, .k = shape.k}, true);
}

void gemm_add_cases(struct gemm_run *run)
{
    const struct gemm_options *options = &run->options;
    struct matrix_shape *shapes = NULL;
    size_t count = 0;
    if (run->session.model_flag || options->shape_count == 0) {
        session_open_model(&run->session);
        count = matrix_shapes(&run->session.model, &shapes);
        if (count == 0)
            die("%s has no weight matrix to multiply: it is %s", run->session.model_path,
                model_kind_phrases[anatomy_kind(&run->session.model)]);
    }
    for (size_t i = 0; i < options->shape_count; i++)
        add_given_shape(run, options->shapes[i], shapes, count);
    for (size_t i = 0; !options->shape_count && i < count; i++)
        add_shape(run, &shapes[i], i == matrix_main_shape(shapes, count));
    free(shapes);
}
