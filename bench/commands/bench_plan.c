/* The steps of `quantbench bench`: which program runs on which model, and with which backends. */
#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/anatomy/scan.h"
#include "bench/base/text.h"
#include "bench/commands/bench.h"
#include "bench/host/plugins.h"
#include "bench/model/corpus.h"
#include "bench/model/network.h"
#include "loaders/default_model.h"

/* ---- Backends and texts ---- */

static void add_backend(char **list, const char *name)
{
    text_append(list, "%s%s", *list ? "," : "", name);
}

/* llama.cpp is for `model`, alone or with a backend inside, and any other backend is for `gemm`. A
 * program that gets none has native. */
static void share_backends(struct bench_plan *plan, const char *given)
{
    struct cli_list list;
    cli_split("--backends", given, &list);
    for (size_t i = 0; i < list.count; i++) {
        const char *name = list.items[i];
        const size_t length = strcspn(name, "+");
        const bool is_runtime =
            length == strlen(PLUGIN_LLAMA) && strncasecmp(name, PLUGIN_LLAMA, length) == 0;
        if (!is_runtime)
            add_backend(&plan->backends[RUN_GEMM], name);
        if (is_runtime || strcasecmp(name, "native") == 0)
            add_backend(&plan->backends[RUN_MODEL], name);
    }
    if (!plan->backends[RUN_GEMM])
        add_backend(&plan->backends[RUN_GEMM], "native");
    if (!plan->backends[RUN_MODEL])
        add_backend(&plan->backends[RUN_MODEL], "native");
}

/* A pipe gives its text once, so the programs inherit a copy in memory. To free(). */
static char *make_rereadable(const char *flag, const char *path)
{
    struct stat file;
    struct qb_error error;
    char *result = NULL;
    if (path && stat(path, &file) == 0 && S_ISREG(file.st_mode)) {
        text_append(&result, "%s", path);
    } else if (path) {
        size_t size;
        char *text = text_read_file(path, CORPUS_MAX_FILE_BYTES, &size, &error);
        if (!text)
            die("%s %s: %s", flag, path, error.message);
        const int copy = memfd_create("quantbench-text", 0);
        if (copy < 0 || write(copy, text, size) != (ssize_t)size)
            die("%s %s: cannot keep a copy: %s", flag, path, strerror(errno));
        text_append(&result, "/dev/fd/%d", copy);
        free(text);
    }
    return result;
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

static void choose_shape(const struct qb_gguf *file, struct bench_model *model)
{
    struct matrix_shape *shapes;
    const size_t count = matrix_shapes(file, &shapes), main = matrix_main_shape(shapes, count);
    if (count)
        snprintf(model->shape, sizeof model->shape, "%zux%zu", shapes[main].n, shapes[main].k);
    free(shapes);
}

static void name_model(struct bench_plan *plan, struct bench_model *model, const char *path)
{
    snprintf(model->name, sizeof model->name, "%s", basename(path));
    for (const struct bench_model *other = plan->models; other < model; other++)
        if (strcmp(other->name, model->name) == 0)
            snprintf(model->name, sizeof model->name, "%.200s#%zu", basename(path),
                     plan->model_count);
}

/* Any file can be loaded, and an adapter's matrices can be multiplied. */
static void add_steps(struct bench_plan *plan, const struct bench_model *model,
                      enum model_kind kind)
{
    for (enum run_program program = 0; program < RUN_PROGRAM_COUNT; program++) {
        if (!kind_can_run(kind) && program != RUN_LOAD && (program != RUN_GEMM || !model->shape[0]))
            tell("%s is %s: quantbench-%s is left out", model->path, model_kind_phrases[kind],
                 run_programs[program]);
        else if (program != RUN_MODEL || model->first == model)
            plan->steps[plan->step_count++] =
                (struct bench_step){program, (size_t)(model - plan->models)};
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

    const enum model_kind kind = anatomy_kind(&file);
    struct bench_model *model = &plan->models[plan->model_count++];
    model->path = given;
    name_model(plan, model, path);
    choose_shape(&file, model);
    if (kind_can_run(kind))
        find_first(plan, model);
    add_steps(plan, model, kind);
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

void bench_plan_make(struct bench_plan *plan, const struct bench_request *request)
{
    plan->request = request;
    if (request->backends)
        share_backends(plan, request->backends);
    plan->text = make_rereadable("--text", request->text);
    plan->ranking = make_rereadable("--ranking", request->ranking);
    if (!request->models.count)
        add_model(plan, request->reference);
    for (size_t i = 0; i < request->models.count; i++)
        add_model(plan, request->models.items[i]);
    if (request->models.count && request->reference)
        share_reference(plan, request->reference);
}

void bench_plan_free(struct bench_plan *plan)
{
    for (enum run_program program = 0; program < RUN_PROGRAM_COUNT; program++)
        free(plan->backends[program]);
    free(plan->text);
    free(plan->ranking);
    list_free(&plan->sources.files);
}
