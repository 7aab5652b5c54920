#include "bench/results/folder.h"

#include <stdlib.h>
#include <string.h>

#include "bench/results/groups.h"

const char *const run_programs[] = {[RUN_GEMM] = "gemm",
                                    [RUN_ATTENTION] = "attention",
                                    [RUN_LOAD] = "load",
                                    [RUN_MODEL] = "model",
                                    [RUN_TUNE] = "tune"};

const char *folder_of_model(const char *folder, size_t index)
{
    return index ? interned_path(folder, interned("model-%zu", index + 1)) : folder;
}

const char *folder_result_file(const char *folder, enum run_program program)
{
    return interned_path(folder, interned("%s.json", run_programs[program]));
}

static bool is_folder(const char *path)
{
    return g_file_test(path, G_FILE_TEST_IS_DIR);
}

/* It is named after its folder, or a file's folder and name, so that a report shows no whole path.
 */
static bool add_run(GPtrArray *runs, struct run *run, const char *path, struct qb_error *error)
{
    g_autofree char *real = realpath(path, NULL);
    const char *full = real ? real : path, *name = full + strlen(full);
    for (int slashes = is_folder(path) ? 1 : 2; name > full; name--)
        if (name[-1] == '/' && --slashes == 0)
            break;
    g_ptr_array_add(runs, run);
    run->name = interned("%u: %s", runs->len, name);
    return runs->len <= MAX_RUNS ||
           qb_fail(error,
                   "a report holds at most %d runs, and %s would be one more: leave out the oldest",
                   MAX_RUNS, path);
}

/* Leaves `*run` NULL if the folder holds no result file. */
static bool read_model(struct run **run, const char *folder, struct qb_error *error)
{
    for (enum run_program program = 0; program < RUN_FILE_COUNT; program++) {
        const char *path = folder_result_file(folder, program);
        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            continue;
        struct run *file = run_from_file(path, error);
        if (!file) {
            g_clear_pointer(run, run_free);
            return false;
        }
        if (*run)
            run_merge(*run, file);
        else
            *run = file;
    }
    return true;
}

static bool read_folder(GPtrArray *runs, const char *path, bool is_alone, struct qb_error *error)
{
    for (size_t i = 0;; i++) {
        struct run *run = NULL;
        if (!read_model(&run, folder_of_model(path, i), error))
            return false;
        if (!run)
            return i > 0 ||
                   qb_fail(
                       error,
                       "%s holds no result file, such as gemm.json; `quantbench bench` writes them",
                       path);
        if (!add_run(runs, run, folder_of_model(path, i), error))
            return false;
        run->name = is_alone ? run->model : run->name;
    }
}

/* Another program's cases, or a profile of another name, of the same model, machine and commit. */
static bool continues(const struct run *run, const struct run *file)
{
    const struct result *first = file->results->len ? first_of(file->results) : NULL;
    bool clashes = !run_same_origin(run, file) || run_models_differ(run, file);
    FOR_EACH_IN(const struct result *, earlier, run->results)
        clashes |= first && earlier->kind == first->kind &&
                   (first->kind != RESULT_PROFILE || earlier->name == first->name);
    return !clashes;
}

/* Only a profile joins a folder's run. */
static bool read_file(GPtrArray *runs, const char *path, bool follows_folder,
                      struct qb_error *error)
{
    struct run *file = run_from_file(path, error);
    struct run *last = runs->len ? runs->pdata[runs->len - 1] : NULL;
    if (!file)
        return false;
    const bool is_profile = file->results->len && first_of(file->results)->kind == RESULT_PROFILE;
    if (!last || (follows_folder && !is_profile) || !continues(last, file))
        return add_run(runs, file, path, error);
    run_merge(last, file);
    return true;
}

GPtrArray *runs_read(const char *const *paths, size_t count, struct qb_error *error)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)run_free);
    for (size_t i = 0; i < count; i++)
        if (is_folder(paths[i]) ? !read_folder(runs, paths[i], count == 1, error)
                                : !read_file(runs, paths[i], i && is_folder(paths[i - 1]), error))
            return NULL;
    return g_steal_pointer(&runs);
}
