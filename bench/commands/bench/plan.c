/* The steps of `quantbench bench`: which program runs on which model, and with which backends. */
#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench/anatomy/heads.h"
#include "bench/anatomy/scan.h"
#include "bench/base/text_file.h"
#include "bench/commands/bench/bench.h"
#include "bench/host/plugins.h"
#include "bench/model/network.h"
#include "bench/model/text/corpus.h"
#include "loaders/default_model.h"

/* ---- Backends and texts ---- */

/* llama.cpp is for `model`, and any other backend for `gemm` and `attention`, and for `load` if it
 * is a peer that loads too. A program that gets none has native. */
static const char *backends_for(enum run_program program)
{
    const struct cli_list *given = flag_list("--backends");
    g_autoptr(GString) list = g_string_new("");
    for (size_t i = 0; i < given->count; i++) {
        const char *name = given->items[i];
        const bool is_runtime = backend_name_parse(name).runtime;
        if (strcasecmp(name, "native") == 0 ||
            (program == RUN_LOAD ? peer_loads(name) : is_runtime == (program == RUN_MODEL)))
            g_string_append_printf(list, "%s%s", list->len ? "," : "", name);
    }
    return list->len ? intern(list->str) : "native";
}

/* A pipe gives its text once, so the programs inherit a copy in memory. */
static const char *make_rereadable(const char *flag)
{
    const char *path = flag_text(flag);
    if (!path || g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return path;
    struct qb_error error;
    size_t size;
    g_autofree char *text = text_read_file(path, CORPUS_MAX_FILE_BYTES, &size, &error);
    if (!text)
        die("%s %s: %s", flag, path, error.message);
    const int copy = memfd_create("quantbench-text", 0);
    if (copy < 0 || write(copy, text, size) != (ssize_t)size)
        die("%s %s: cannot keep a copy: %s", flag, path, strerror(errno));
    return interned("/dev/fd/%d", copy);
}

/* ---- Models ---- */

static bool are_one_model(const char *path, const char *other_path)
{
    struct network one, other;
    struct qb_error difference;
    network_open(&one, path);
    network_open(&other, other_path);
    const bool matches = network_matches(&one, &other, &difference);
    network_close(&one);
    network_close(&other);
    return matches;
}

static void find_first(struct bench_plan *plan, struct bench_model *model)
{
    model->first = plan->models;
    while (model->first != model &&
           (model->first->first != model->first || !are_one_model(model->first->path, model->path)))
        model->first++;
}

static const char *main_shape_of(const struct qb_gguf *file)
{
    g_autofree struct matrix_shape *shapes = NULL;
    const size_t count = matrix_shapes(file, &shapes), main = matrix_main_shape(shapes, count);
    return count ? interned("%zux%zu", shapes[main].n, shapes[main].k) : NULL;
}

/* For the next model. */
static const char *unique_name(const struct bench_plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->model_count; i++)
        if (strcmp(plan->models[i].name, basename(path)) == 0)
            return interned("%.200s#%zu", basename(path), plan->model_count + 1);
    return intern(basename(path));
}

/* Any file can be loaded, and an adapter's matrices can be multiplied. */
static void add_steps(struct bench_plan *plan, const struct bench_model *model,
                      const struct qb_gguf *file)
{
    const enum model_kind kind = anatomy_kind(file);
    struct heads heads[MAX_HEAD_SHAPES];
    const bool has_cache =
        kind == KIND_DECODER && model->first == model && heads_of_model(file, heads);
    for (enum run_program program = 0; program < RUN_PROGRAM_COUNT; program++) {
        if (program == RUN_ATTENTION && !has_cache)
            continue;
        if (!kind_can_run(kind) && program != RUN_LOAD && (program != RUN_GEMM || !model->shape))
            tell("%s is %s: quantbench-%s is left out", model->path, model_kind_phrases[kind],
                 run_programs[program]);
        else if (program != RUN_MODEL || model->first == model)
            plan->steps[plan->step_count++] =
                (struct bench_step){program, .model = (size_t)(model - plan->models)};
    }
}

static void add_model(struct bench_plan *plan, const char *given)
{
    char default_path[PATH_MAX];
    const char *path = given ? given : default_path;
    struct qb_gguf file;
    struct qb_error error;
    if ((!given && !qb_default_model(default_path, tell, &error)) ||
        !qb_gguf_open(&file, path, &error))
        die("%s", error.message);
    scan_before_measuring(&file);
    sources_watch(&plan->sources, &file);

    struct bench_model *model = &plan->models[plan->model_count];
    *model = (struct bench_model){given, unique_name(plan, path), .shape = main_shape_of(&file)};
    plan->model_count++;
    if (kind_can_run(anatomy_kind(&file)))
        find_first(plan, model);
    add_steps(plan, model, &file);
    qb_gguf_close(&file);
}

/* One that belongs to none of the models goes to all, so that `model` says how they differ. */
static void share_reference(struct bench_plan *plan, const char *reference)
{
    bool belongs = false;
    for (struct bench_model *model = plan->models; model < plan->models + plan->model_count;
         model++) {
        model->has_reference = model->first == model && are_one_model(model->path, reference);
        belongs |= model->has_reference;
    }
    for (size_t i = 0; !belongs && i < plan->model_count; i++)
        plan->models[i].has_reference = true;
}

static void share_time(struct bench_plan *plan)
{
    /* Roughly as on the default model. */
    static const double costs[RUN_PROGRAM_COUNT] = {
        [RUN_GEMM] = 3, [RUN_ATTENTION] = 0.7, [RUN_LOAD] = 1, [RUN_MODEL] = 3};
    double total = 0, start = 0;
    for (size_t i = 0; i < plan->step_count; i++)
        total += costs[plan->steps[i].program];
    for (struct bench_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        step->start = start;
        step->share = costs[step->program] / total;
        start += step->share;
    }
}

void bench_plan_make(struct bench_plan *plan)
{
    const struct cli_list *models = flag_list("--model");
    for (enum run_program program = 0; program < RUN_PROGRAM_COUNT; program++)
        plan->backends[program] = flag_given("--backends") ? backends_for(program) : NULL;
    plan->text = make_rereadable("--text");
    plan->ranking = make_rereadable("--ranking");
    if (!models->count)
        add_model(plan, flag_text("--reference"));
    for (size_t i = 0; i < models->count; i++)
        add_model(plan, models->items[i]);
    if (models->count && flag_given("--reference"))
        share_reference(plan, flag_text("--reference"));
    share_time(plan);
}
