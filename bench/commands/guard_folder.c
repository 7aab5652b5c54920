#include "bench/commands/guard_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "bench/base/fail.h"
#include "bench/base/outputs.h"
#include "bench/results/history.h"

enum { MOST_RUNS = 500, COMMIT_CHARACTERS = 40 };

static bool is_run_file(const char *name)
{
    return g_regex_match_simple("^[0-9]{6,12}-.*\\.json$", name, G_REGEX_RAW, 0);
}

static int by_name(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static GPtrArray *names_in(const char *path)
{
    GPtrArray *names = g_ptr_array_new();
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) listing = g_dir_open(path, 0, &error);
    if (!listing)
        die("%s", error->message);
    for (const char *name; (name = g_dir_read_name(listing));)
        add_text(names, intern(name));
    g_ptr_array_sort(names, by_name);
    return names;
}

/* Returns whether the folder has not seen this text before. */
static bool remember(struct guard_folder *folder, const char *text)
{
    return g_hash_table_add(folder->checksums,
                            g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1));
}

static void set_aside(struct guard_folder *folder, const char *name, const char *cause)
{
    const char *from = interned_path(folder->path, name);
    if (rename(from, interned("%s.damaged", from)) != 0)
        die("cannot set %s aside: %s", from, strerror(errno));
    add_text(folder->warnings,
             interned("A file of the history was set aside as %s.damaged, and its "
                      "run is missing here (%s).",
                      name, cause));
}

static void read_entry(struct guard_folder *folder, const char *name)
{
    struct qb_error error;
    const char *path = interned_path(folder->path, name);
    g_autofree char *text = NULL;
    struct run *run = run_from_file(path, &error);
    if (!run) {
        const bool names_it = g_str_has_prefix(error.message, path);
        set_aside(folder, name, error.message + (names_it ? strlen(path) + strlen(": ") : 0));
        return;
    }
    if (g_file_get_contents(path, &text, NULL, NULL))
        remember(folder, text);
    run->name = name;
    g_ptr_array_add(folder->runs, run);
}

struct guard_folder guard_folder_open(const char *path)
{
    struct guard_folder folder = {.path = path,
                                  .runs = g_ptr_array_new_with_free_func((GDestroyNotify)run_free),
                                  .warnings = g_ptr_array_new(),
                                  .lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                                  .checksums =
                                      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    if (folder.lock < 0 || flock(folder.lock, LOCK_EX) != 0)
        die("cannot lock the history %s: %s", path, strerror(errno));
    g_autoptr(GPtrArray) names = names_in(path);
    FOR_EACH_IN(const char *, name, names) {
        if (is_run_file(name))
            read_entry(&folder, name);
        if (is_run_file(name) || g_str_has_suffix(name, ".json.damaged"))
            folder.last_number = MAX(folder.last_number, g_ascii_strtoull(name, NULL, 10));
    }
    sort_by_date(folder.runs);
    return folder;
}

void guard_folder_close(struct guard_folder *folder)
{
    g_ptr_array_unref(folder->runs);
    g_ptr_array_unref(folder->warnings);
    g_hash_table_unref(folder->checksums);
    close(folder->lock);
}

bool guard_folder_list(const char *path, GPtrArray *paths)
{
    const size_t known = paths->len;
    g_autoptr(GPtrArray) names = names_in(path);
    FOR_EACH_IN(const char *, name, names)
        if (is_run_file(name))
            add_text(paths, interned_path(path, name));
    return paths->len > known;
}

static void store(struct guard_folder *folder, struct run *run, const char *text)
{
    const char *commit = run->context.project_commit;
    const size_t length = strspn(commit, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-");
    run->name = interned("%06" G_GUINT64_FORMAT "-%.*s.json", ++folder->last_number,
                         length ? (int)MIN(length, COMMIT_CHARACTERS) : COMMIT_CHARACTERS,
                         length ? commit : "unknown");
    struct qb_output output;
    output_open(&output, interned_path(folder->path, run->name), OUTPUT_RESULTS);
    fputs(text, output.stream);
    output_commit(&output, OUTPUT_RESULTS);
    g_ptr_array_add(folder->runs, run);
}

static void merge_file(struct guard_folder *folder, const char *path)
{
    struct qb_error error;
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL) || !remember(folder, text))
        return;
    struct run *run = run_from_file(path, &error);
    if (run)
        store(folder, run, text);
    else
        tell("a run was not merged: %s", error.message);
}

void guard_folder_merge(struct guard_folder *folder, const char *other)
{
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    add_text(pending, other);
    FOR_EACH_IN(const char *, place, pending) {
        g_autoptr(GPtrArray) names = names_in(place);
        FOR_EACH_IN(const char *, name, names) {
            const char *path = interned("%s/%s", place, name);
            if (g_file_test(path, G_FILE_TEST_IS_DIR) && !g_file_test(path, G_FILE_TEST_IS_SYMLINK))
                add_text(pending, path);
            else if (is_run_file(name) && g_file_test(path, G_FILE_TEST_IS_REGULAR))
                merge_file(folder, path);
        }
    }
    sort_by_date(folder->runs);
}

void guard_folder_add(struct guard_folder *folder, struct run *run, const char *text)
{
    store(folder, run, text);
    while (folder->runs->len > MOST_RUNS) {
        const struct run *oldest = folder->runs->pdata[0];
        unlink(interned_path(folder->path, oldest->name));
        g_ptr_array_remove_index(folder->runs, 0);
    }
}
