#include "bench/base/outputs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "bench/base/each.h"
#include "bench/base/fail.h"
#include "bench/base/interned.h"
#include "bench/base/shareable.h"

/* ---- Recognizing our own files ---- */

#define STAMP_ATTRIBUTE "user.quantbench"
#define PLOT_MARK "<!-- quantbench's %s -->\n"

enum { HEAD_BYTES = 1 << 16 };

/* A file is known by how it starts, which holds for a copy too. A format that has no room for a
 * mark gets a stamp in an extended attribute; where there are none, it is never replaced. */
static const struct {
    const char *noun, *start;
} kinds[] = {
    [OUTPUT_RESULTS] = {"result file", "\\s*\\{\\s*\".*\"quantbench_format\"\\s*:|"
                                       "\\S+\nRunning .*\nquantbench_format: |"
                                       "name,iterations,real_time,[^\n]*\"backend\""},
    [OUTPUT_LOG] = {"log", "# quantbench bench"},
    [OUTPUT_SUMMARY] = {"summary", "# [^\n]*\\s+Measured by quantbench"},
    [OUTPUT_PAGE] = {"report", "<!DOCTYPE html>.*>Measured by quantbench"},
    [OUTPUT_PLOT] = {"plot", "<\\?xml[^>]*>\\s*<svg\\s+viewBox=.*Produced by GNUPLOT"},
    [OUTPUT_SYNTHETIC_MODEL] = {"synthetic model", "GGUF.*quantbench\\.synthetic\\.seed"},
    [OUTPUT_DEQUANTIZED_MODEL] = {"dequantized model", NULL},
    [OUTPUT_CONVERTED_MODEL] = {"converted model", NULL},
    [OUTPUT_IMATRIX] = {"importance matrix", "GGUF.*imatrix\\.datasets.{24}quantbench's"},
    [OUTPUT_EXPORT] = {"export", ".{8}\\{.*\"quantbench_format\":"},
    [OUTPUT_LOGITS] = {"array of logits", "\\x93NUMPY.{4}\\{[^}]*\\)\\}"}, /* NumPy has "), }" */
    [OUTPUT_TOKENS] = {"list of tokens", NULL},
};

/* It holds the time of the last change, so that a file that was edited since is the user's. */
static char *stamp_of(const struct stat *file, enum output_kind kind)
{
    return g_strdup_printf("%s, %jd.%09ld", kinds[kind].noun, (intmax_t)file->st_mtim.tv_sec,
                           file->st_mtim.tv_nsec);
}

static bool has_stamp(const char *path, const struct stat *file, enum output_kind kind)
{
    char found[128] = "";
    g_autofree char *stamp = stamp_of(file, kind);
    return getxattr(path, STAMP_ATTRIBUTE, found, sizeof found - 1) > 0 && !strcmp(found, stamp);
}

/* A plot ends with its own name, so a copy under another name is the user's. */
static bool has_plot_mark(const char *name, const char *text, size_t size)
{
    g_autofree char *mark = g_strdup_printf(PLOT_MARK, name);
    return size > strlen(mark) && memcmp(text + size - strlen(mark), mark, strlen(mark)) == 0;
}

/* Version 0.1.0 wrote no mark, and only these. */
static bool is_unmarked_plot(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return access(interned_path(folder, "report.html"), F_OK) == 0 &&
           g_regex_match_simple("^(\\d+-)?(int8-vs-f16|speed-vs-accuracy|throughput-by-type|"
                                "roofline|heap-ratio|heap-over-time|heap-over-commits)\\.svg$",
                                basename(path), G_REGEX_RAW, 0);
}

bool output_is_ours(const char *path, enum output_kind kind)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size)
        return false;
    if (!kinds[kind].start)
        return has_stamp(path, &status, kind);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, NULL);
    if (!file)
        return false;
    const char *text = g_mapped_file_get_contents(file);
    const size_t size = g_mapped_file_get_length(file);
    if (kind == OUTPUT_PLOT && has_plot_mark(basename(path), text, size))
        return true;
    g_autoptr(GRegex) start =
        g_regex_new(kinds[kind].start, G_REGEX_RAW | G_REGEX_DOTALL | G_REGEX_ANCHORED, 0, NULL);
    return g_regex_match_full(start, text, (gssize)MIN(size, HEAD_BYTES), 0, 0, NULL, NULL) &&
           (kind != OUTPUT_PLOT || is_unmarked_plot(path));
}

void output_adopt(const char *path, enum output_kind kind)
{
    struct stat file;
    if (kinds[kind].start || stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return;
    g_autofree char *stamp = stamp_of(&file, kind);
    setxattr(path, STAMP_ATTRIBUTE, stamp, strlen(stamp), 0);
}

GPtrArray *output_plots_in(const char *folder)
{
    GPtrArray *paths = g_ptr_array_new();
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (g_str_has_suffix(name, ".svg") &&
            output_is_ours(interned_path(folder, name), OUTPUT_PLOT))
            add_text(paths, interned_path(folder, name));
    return paths;
}

/* ---- Claims ---- */

enum { INPUT = -1 };

struct claim {
    int use; /* INPUT, or an output's kind */
    const char *path;
};

/* The same for every name of one file, even if that is yet to be written. To free. */
static char *identity_of(const char *path)
{
    struct stat file;
    if (stat(path, &file) == 0)
        return S_ISREG(file.st_mode)
                   ? g_strdup_printf("%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino)
                   : NULL;
    g_autofree char *folder = g_path_get_dirname(path), *real = realpath(folder, NULL);
    return g_build_filename(real ? real : folder, basename(path), NULL);
}

static void claim(const char *path, int use)
{
    static GPtrArray *claims;
    if (!claims)
        claims = g_ptr_array_new();
    g_autofree char *identity = identity_of(path);
    FOR_EACH_IN(const struct claim *, other, claims) {
        g_autofree char *theirs = other->use == use ? NULL : identity_of(other->path);
        if (!identity || g_strcmp0(identity, theirs) != 0)
            continue;
        if (use != INPUT && other->use != INPUT)
            die("%s cannot be both the %s and the %s", path, kinds[other->use].noun,
                kinds[use].noun);
        die("%s: the output is the same file as the input %s", use == INPUT ? other->path : path,
            use == INPUT ? path : other->path);
    }
    g_ptr_array_add(claims, g_memdup2(&(struct claim){use, intern(path)}, sizeof(struct claim)));
    shareable_learn(path);
}

void input_claim(const char *path)
{
    if (path)
        claim(path, INPUT);
}

/* libbench writes results through such a stream, after what is there. */
static bool is_standard_stream(const struct stat *file)
{
    struct stat stream;
    for (int number = STDOUT_FILENO; number <= STDERR_FILENO; number++)
        if (fstat(number, &stream) == 0 && stream.st_dev == file->st_dev &&
            stream.st_ino == file->st_ino)
            return true;
    return false;
}

void output_claim(const char *flag, const char *path, enum output_kind kind)
{
    if (!path)
        return;
    claim(path, (int)kind);
    struct stat file;
    const bool exists = stat(path, &file) == 0;
    /* To open a pipe on trial would end it for its reader. */
    if (exists && ((!S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode)) ||
                   (kind == OUTPUT_RESULTS && is_standard_stream(&file))))
        return;
    struct qb_output trial = {0};
    struct qb_error error;
    if (exists && S_ISREG(file.st_mode) && file.st_size && !output_is_ours(path, kind))
        qb_error_set(&error,
                     "%.800s is there already, and is no %s of quantbench's: move it, or "
                     "write elsewhere",
                     path, kinds[kind].noun);
    else if (qb_output_open(&trial, path, &error))
        *error.message = '\0';
    qb_output_discard(&trial);
    if (*error.message)
        die("%s%s%s", flag ? flag : "", flag ? ": " : "", error.message);
}

/* ---- Writing ---- */

void output_open(struct qb_output *output, const char *path, enum output_kind kind)
{
    struct qb_error error;
    output_claim(NULL, path, kind);
    if (!qb_output_open(output, path, &error))
        die("%s", error.message);
}

void output_commit(struct qb_output *output, enum output_kind kind)
{
    struct qb_error error;
    if (kind == OUTPUT_PLOT)
        fprintf(output->stream, PLOT_MARK, basename(output->path));
    if (!qb_output_commit(output, &error))
        die("%s", error.message);
    output_adopt(output->path, kind);
}

void output_make_folder(const char *folder)
{
    if (!*folder)
        die("the output folder's name is empty");
    if (g_mkdir_with_parents(folder, 0777) != 0)
        die("cannot create the folder %s: %s", folder, strerror(errno));
    if (access(folder, W_OK | X_OK) != 0)
        die("cannot write to the folder %s: %s", folder, strerror(errno));
}

struct member {
    struct qb_output output;
    const char *path;
    enum output_kind kind;
};

struct output_set {
    const char *folder;
    GPtrArray *members;
};

struct output_set *output_set_new(const char *folder)
{
    output_make_folder(folder);
    struct output_set *set = allocate(1, sizeof *set);
    *set = (struct output_set){intern(folder), g_ptr_array_new_with_free_func(free)};
    return set;
}

FILE *output_set_add(struct output_set *set, const char *name, enum output_kind kind)
{
    struct member *member = allocate(1, sizeof *member);
    *member = (struct member){.path = interned_path(set->folder, name), .kind = kind};
    output_open(&member->output, member->path, kind);
    g_ptr_array_add(set->members, member);
    return member->output.stream;
}

void output_set_commit(struct output_set *set)
{
    g_autoptr(GPtrArray) stale = output_plots_in(set->folder);
    FOR_EACH_IN(const struct member *, member, set->members)
        if (fflush(member->output.stream) != 0)
            die("%s: cannot write: %s", member->output.path, strerror(errno));
    FOR_EACH_IN(struct member *, member, set->members) {
        output_commit(&member->output, member->kind);
        g_ptr_array_remove(stale, (void *)member->path);
    }
    FOR_EACH_IN(const char *, path, stale)
        unlink(path);
    g_ptr_array_unref(set->members);
    free(set);
}
