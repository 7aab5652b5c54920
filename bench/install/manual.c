/* Usage: manual man > quantbench.1
 *        manual reference docs/reference.md > new.md
 * Writes the parts of the manual that come from the tables of commands, flags and keys. */
#include <string.h>

#include "bench/base/fail.h"
#include "bench/base/text.h"
#include "bench/base/text_file.h"
#include "bench/cli/help.h"
#include "bench/results/fields.h"

enum { MAX_PAGE_BYTES = 1 << 20 };

/* ---- The man page ---- */

/* Lines of text, which roff takes as they are. */
static void print_roff(const char *before, const char *text, const char *after)
{
    g_autoptr(GString) plain = g_string_new(text);
    g_string_replace(plain, "\\", "\\e", 0);
    g_string_replace(plain, "-", "\\-", 0);
    g_string_replace(plain, "'", "\\(aq", 0);
    g_string_replace(plain, "\n", "\n\\&", 0);
    printf("%s%s%s\n", before, plain->str, after);
}

static void print_roff_command(const struct command *command)
{
    print_roff("\\fB", help_usage(command), "\\fR\n.PP");
    print_roff("\\&", command->summary, "");
    for (const struct flag *flag = flag_table; flag->name; flag++) {
        if (!flag_belongs_to(flag, command->name))
            continue;
        print_roff(".TP\n\\fB", help_spelling(flag), "\\fR");
        print_roff("\\&", help_meaning(flag), "");
    }
    if (command->takes_google_flags)
        puts(".PP\nIt also takes Google Benchmark's flags, such as \\-\\-benchmark_filter, which "
             "its \\-\\-help lists.");
    print_roff(".PP\nExamples:\n.RS 2\n.nf\n\\&", command->examples, "\n.fi\n.RE");
}

static void print_man_page(void)
{
    puts(".TH QUANTBENCH 1 \"\" \"quantbench " QB_VERSION "\" \"User Commands\"\n.nh\n.ad l\n"
         ".SH NAME\n"
         "quantbench \\- benchmark and memory\\-profile quantized model loading and GEMM\n"
         ".SH DESCRIPTION");
    print_roff_command(command_table);
    puts(".SH COMMANDS");
    for (const struct command *command = command_table + 1; command->name; command++) {
        printf(".SS %s\n", command->name);
        print_roff_command(command);
    }
    puts(".SH EXIT STATUS\n"
         ".TP\n.B 0\nAll is well.\n"
         ".TP\n.B 1\nThe gate rejected a case, a budget was broken, or a comparison found a "
         "regression.\n"
         ".TP\n.B 2\nBad usage or input, or nothing was measured. One line names the cause.\n"
         ".TP\n.B 128 + signal\nInterrupted. Finished rows are saved.\n"
         ".SH FILES\n"
         ".TP\n.I PREFIX/lib/quantbench/\nBackends that can be given by name.\n"
         ".TP\n.I PREFIX/share/doc/quantbench/\nThe manual, starting with start.md.\n"
         ".TP\n.I $XDG_CACHE_HOME/quantbench/\nThe synthetic model; by default under ~/.cache.");
}

/* ---- The reference ---- */

/* A flag of several commands has its row under the first that it names. */
static bool is_home_of(const struct flag *flag, const struct command *command)
{
    const size_t length = strcspn(flag->commands, " ");
    return length == strlen(command->name) && strncmp(flag->commands, command->name, length) == 0;
}

static void append_borrowed_flags(GString *text, const struct command *command)
{
    const char *lead = " It also takes";
    for (const struct command *home = command_table + 1; home->name; home++) {
        const size_t before = text->len;
        for (const struct flag *flag = flag_table; home != command && flag->name; flag++)
            if (is_home_of(flag, home) && flag_belongs_to(flag, command->name))
                g_string_append_printf(text, "%s `%s`", text->len == before ? lead : ",",
                                       flag->name);
        if (text->len > before) {
            g_string_append_printf(text, " of [%s](#%s).", home->name, home->name);
            lead = " And";
        }
    }
}

static void print_flags(void)
{
    for (const struct command *command = command_table + 1; command->name; command++) {
        g_autoptr(GString) text = g_string_new(command->summary);
        append_borrowed_flags(text, command);
        printf("## %s\n\n`%s`\n\n", command->name, help_usage(command));
        help_print_paragraph(text->str);
        size_t rows = 0;
        for (const struct flag *flag = flag_table; flag->name; flag++) {
            if (!is_home_of(flag, command))
                continue;
            const char *otherwise = flag->preset ? flag->preset : flag->usually;
            printf("%s| `%s` | %s | %s |\n",
                   rows++ ? "" : "| Flag | Default | Meaning |\n|---|---|---|\n",
                   help_spelling(flag), otherwise ? otherwise : "", flag->help);
        }
        fputs(rows ? "\n" : "", stdout);
    }
}

static void print_fields(const char *title, const struct field *field)
{
    printf("| %s | Meaning |\n|---|---|\n", title);
    while (field->key) {
        const struct field *first = field;
        do
            printf("%s`%s`", field == first ? "| " : ", ", field->key);
        while ((++field)->key && !*field->meaning);
        printf(" | %s", first->meaning);
        for (size_t i = 1; first->words && first->words[i]; i++)
            printf("%s`%s`", i == 1 ? ": " : ", ", first->words[i]);
        puts(" |");
    }
    putchar('\n');
}

static void print_keys(void)
{
    print_fields("In `context`", context_fields);
    print_fields("In every row of a case", result_fields);
    print_fields("Of each repetition", round_fields);
    print_fields("In each of `call_sites`", site_fields);
}

/* Prints the text up to a mark, and a new part after it. Returns where the old part ended. */
static const char *replace_part(const char *text, const char *mark, void (*print)(void))
{
    const char *start = strstr(text, mark), *end = start ? strstr(start, "<!-- end -->") : NULL;
    if (!end)
        die("the page has no %s, or no <!-- end --> after it", mark);
    printf("%.*s%s\n\n", (int)(start - text), text, mark);
    print();
    return end;
}

static void print_reference(const char *path)
{
    struct qb_error error;
    size_t size;
    g_autofree char *page = text_read_file(path, MAX_PAGE_BYTES, &size, &error);
    if (!page)
        die("%s: %s", path, error.message);
    const char *rest = replace_part(page, "<!-- flags -->", print_flags);
    fputs(replace_part(rest, "<!-- keys -->", print_keys), stdout);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "man") == 0)
        print_man_page();
    else if (argc == 3 && strcmp(argv[1], "reference") == 0)
        print_reference(argv[2]);
    else
        die("usage: manual man, or manual reference PAGE");
    return fflush(stdout) == 0 ? STATUS_OK : STATUS_BAD_INPUT;
}
