/* Every `quantbench` command in the manual's shell examples runs, on tiny files of those names. */
#include <glib.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/python.h"
#include "tests/support/support.h"
#include "tests/support/transformer.h"

/* What is added to a command to make it short, by the first pattern that matches it. */
static const struct shortcut {
    const char *pattern, *flag;
    const char *refusal; /* that may end it instead */
} shortcuts[] = {
    /* These take minutes. A flag is checked where it stands, so they end at one that is unknown. */
    {"bench tune |--vocabulary|compare \\S*build", "--zzz", "unknown flag '--zzz'"},
    {"llama\\.cpp|--text|--ranking", "--benchmark_list_tests", "`make peers`"},
    {"bench load .*--max-", "--benchmark_dry_run", "budget broken"}, /* by a tiny model */
    {"bench (gemm|attention|load|model) (?!.*\\.gguf)", "--benchmark_list_tests", NULL},
    {"bench (gemm|attention|load|model) ", "--benchmark_dry_run", NULL},
    {"bench bench ", "--quick --threads=1 --backends=native", NULL},
    {"bench check ", "--quick", NULL},
    {"", "", NULL},
};

/* What a reader's folder holds. */
static const char furnish[] =
    "set -e; checkout=$PWD; cd \"$1\"; ln -s \"$checkout/docs\" \"$checkout/bench\" .\n"
    "for name in model model-f16 f16 smollm2-135m-f16 decoder-f16; do ln $2 $name.gguf; done\n"
    "for name in model-q4_k_m q4_k_m q8_0; do ln $3 $name.gguf; done\n"
    "cp \"$checkout/README.md\" mine.txt; cp docs/examples/numpy_f32.py mine.py; touch load.py\n"
    "cc -shared -fPIC -I bench/abi docs/examples/backend.c -o mine.so\n"
    "echo '{\"query\": \"a\", \"documents\": [\"b\", \"c\"]}' >mine.jsonl\n"
    "printf '#!/bin/sh\\necho listening on; exec sleep 9\\n' >server; chmod +x server; ln server "
    "llama-server\n"
    "for name in x86 arm; do cp -r \"$checkout/tests/data/stored/dc02cb4\" $name; done\n"
    "cp x86/load.json old.json; cp x86/load.json new.json\n";

static const char *folder;

static int furnish_folder(void **unused)
{
    (void)unused;
    struct tiny_model model = {"llama", QB_F16, .layers = 1, .has_tokenizer = true};
    const char *exact = write_tiny_model("exact.gguf", model);
    model.type = QB_Q8_0;
    const char *packed = write_tiny_model("packed.gguf", model);
    model.pooling = 4;
    folder = scratch_directory("reader");
    write_tiny_model("reader/reranker-f16.gguf", model);
    assert_status(RUN("sh", "-c", furnish, "sh", folder, exact, packed), 0);
    return 0;
}

static void run_example(const char *page, const char *command)
{
    const struct shortcut *shortcut = shortcuts;
    while (!g_regex_match_simple(shortcut->pattern, command, 0, 0))
        shortcut++;
    const char *end = strstr(command, " -- ");
    const int own = (int)(end ? (size_t)(end - command) : strlen(command));
    const char *script = format_text("cd \"$1\"; PATH=$1:$2:$PATH; %.*s %s%s", own, command,
                                     shortcut->flag, command + own);
    const struct execution run =
        RUN("bash", "-eo", "pipefail", "-c", script, "sh", folder, build_path("bin"));
    if (run.status && !(shortcut->refusal && strstr(run.err, shortcut->refusal)))
        fail_msg("%s: `%s` ends with %d:\n%s", page, command, run.status, run.err);
}

/* Returns how many there were. */
static size_t run_examples_of(const char *page)
{
    g_autoptr(GString) text = g_string_new(read_file(page, NULL));
    g_string_replace(text, "\\\n", "", 0);
    g_string_replace(text, "build/bin/", "", 0);
    g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
    size_t count = 0;
    bool is_shell = false;
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, "```"))
            is_shell = g_str_equal(*line, "```sh");
        else if (is_shell &&
                 g_regex_match_simple("^(\\w+=\\S+ )?quantbench |^cc .* docs/", *line, 0, 0)) {
            (*line)[strcspn(*line, "#")] = '\0';
            run_example(page, *line);
            count++;
        }
    }
    return count;
}

static void the_manuals_examples_run(void **unused)
{
    (void)unused;
    if (!HEAP_IS_PROFILED) /* which some of them hold to a budget */
        skip();
    need_python();
    glob_t pages;
    assert_int_equal(glob("{README.md,docs/*.md}", GLOB_BRACE, NULL, &pages), 0);
    size_t count = 0;
    for (size_t i = 0; i < pages.gl_pathc; i++)
        count += run_examples_of(pages.gl_pathv[i]);
    globfree(&pages);
    assert_true(count > 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_manuals_examples_run)};
    return cmocka_run_group_tests(tests, furnish_folder, NULL);
}
