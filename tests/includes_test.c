/* The code keeps to the table of includes in docs/internals.md, and its names do not clash. */
#include <glib.h>
#include <string.h>

#include "tests/support/support.h"

enum { MAX_LAYERS = 64 };

/* A row of the table. Its cells name directories and files between backquotes. */
static struct layer {
    const char *members, *includes;
} layers[MAX_LAYERS];
static size_t layer_count;

static char *copy_of(const char *text)
{
    return (char *)format_text("%s", text);
}

/* The length of the longest name in `cell` that `path` starts with, or 0. */
static size_t match(const char *cell, const char *path)
{
    size_t longest = 0;
    for (const char *name = cell; (name = strchr(name, '`')); name++) {
        const size_t length = strcspn(++name, "`");
        if (length > longest && strncmp(name, path, length) == 0)
            longest = length;
        name += length;
    }
    return longest;
}

static size_t layer_of(const char *path)
{
    size_t best = 0;
    for (size_t i = 1; i < layer_count; i++)
        if (match(layers[i].members, path) > match(layers[best].members, path))
            best = i;
    if (!match(layers[best].members, path))
        fail_msg("the table has no row for %s", path);
    return best;
}

static int read_table(void **unused)
{
    (void)unused;
    const char *table = strstr(read_file("docs/internals.md", NULL), "| May include |\n");
    assert_non_null(table);
    for (char *rest = copy_of(strstr(table, "\n| `") + 1); rest && *rest == '|'; layer_count++) {
        char *cells = strsep(&rest, "\n") + 1;
        assert_true(layer_count < MAX_LAYERS);
        layers[layer_count].members = strsep(&cells, "|");
        strsep(&cells, "|");
        const char *inherited =
            g_str_has_prefix(cells, " As `") ? layers[layer_of(cells + 5)].includes : "";
        layers[layer_count].includes = format_text("%s%s", cells, inherited);
    }
    return 0;
}

static bool same_directory(size_t layer, const char *file, const char *header)
{
    const size_t length = match(layers[layer].members, file);
    return layer == layer_of(header) && strncmp(file, header, length) == 0;
}

static void every_include_is_allowed_by_the_table(void **unused)
{
    (void)unused;
    const struct execution found =
        RUN("grep", "-rEo", "--include=*.[ch]", "^#include \"[a-z]+/[^\"]+", "bench", "kernels",
            "loaders", "plots", "profiles");
    size_t count = 0;
    for (char *rest = copy_of(found.out), *line; *(line = strsep(&rest, "\n")); count++) {
        const char *file = strsep(&line, ":"), *header = strchr(line, '"') + 1;
        const size_t own = layer_of(file);
        if (!file_exists(header) || same_directory(own, file, header))
            continue;
        /* To name a directory is not to name those in it that have rows of their own. */
        const bool is_allowed = match(layers[own].includes, header) >=
                                    match(layers[layer_of(header)].members, header) ||
                                g_str_has_prefix(file, "bench/commands/");
        if (!is_allowed || layer_of(header) >= own)
            fail_msg("%s includes %s, against docs/internals.md", file, header);
    }
    assert_true(count > 500);
}

/* The files with this ending, and the headers that they include, as pairs of names without endings.
 */
static void assert_no_cycle(const char *ending)
{
    static const char pairs[] =
        "grep -rEo --include=\"*$1\" '^#include \"[^\"]+' bench kernels loaders plots profiles | "
        "sed -E 's|^(.*/)([^/]*):#include \"([^/]*)$|\\1\\2 \\1\\3|; s|:#include \"| |; "
        "s/\\.[ch]\\b//g'";
    const struct execution sorted = RUN("sh", "-c", format_text("%s | tsort", pairs), "sh", ending);
    assert_status(sorted, 0);
    assert_contains(sorted.out, "kernels/error\n");
}

static void no_files_depend_on_each_other(void **unused)
{
    (void)unused;
    assert_no_cycle(".h");
    assert_no_cycle(".c");
}

/* The peers' adapters and the instruction sets' bodies need flags and libraries of their own. */
static void all_headers_compile_together(void **unused)
{
    (void)unused;
    assert_status(RUN("sh", "-c",
                      "ls bench/*/*.h bench/worker/*/*.h kernels/*.h loaders/*.h plots/*.h "
                      "profiles/*.h | grep -v '^bench/backends\\|internal.h$\\|_body.h$' | "
                      "sed 's/.*/#include \"&\"/' | "
                      "cc -std=c11 -D_GNU_SOURCE -I. $(pkg-config --cflags glib-2.0) -Werror "
                      "-fsyntax-only -x c -"),
                  0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_include_is_allowed_by_the_table),
        cmocka_unit_test(no_files_depend_on_each_other),
        cmocka_unit_test(all_headers_compile_together),
    };
    return cmocka_run_group_tests(tests, read_table, NULL);
}
