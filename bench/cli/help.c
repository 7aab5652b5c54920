#include "bench/cli/help.h"

#include <string.h>

#include "bench/base/interned.h"
#include "bench/base/text.h"
#include "bench/libbench/libbench.h"

enum { INDENT = 28, WIDTH = 100 };

const char *help_usage(const struct command *command)
{
    return interned("quantbench %s%s%s", command->name, *command->name ? " " : "",
                    command->operands);
}

const char *help_spelling(const struct flag *flag)
{
    const char *name = flag->alias ? interned("%s, %s", flag->alias, flag->name) : flag->name;
    return flag->argument ? interned("%s %s", name, flag->argument) : name;
}

const char *help_meaning(const struct flag *flag)
{
    const char *otherwise = flag->preset ? flag->preset : flag->usually;
    return otherwise ? interned("%s (default: %s)", flag->help, otherwise) : flag->help;
}

/* Continues a line that is `column` long. */
static void print_wrapped(int column, int indent, const char *text)
{
    for (; *text; text += strspn(text, " "), column = 0) {
        const size_t length = text_line(text, (size_t)(WIDTH - indent), false);
        printf("%*s%.*s\n", indent - column, "", (int)length, text);
        text += length;
    }
}

void help_print_paragraph(const char *text)
{
    print_wrapped(0, 0, text);
    putchar('\n');
}

static void print_entry(const char *term, const char *meaning)
{
    const int column = printf("  %s", term);
    if (column + 2 > INDENT)
        putchar('\n');
    print_wrapped(column + 2 > INDENT ? 0 : column, INDENT, meaning);
}

void help_print(const struct command *command)
{
    printf("Usage: %s\n\n", help_usage(command));
    help_print_paragraph(command->summary);
    puts("Flags:");
    for (const struct flag *flag = flag_table; flag->name; flag++)
        if (flag_belongs_to(flag, command->name))
            print_entry(help_spelling(flag), help_meaning(flag));
    print_entry("-h, --help", "print this help");
    print_entry("--version", "print the version");
    if (command->takes_google_flags)
        lb_print_help();
    if (!*command->name)
        puts("\nCommands (each has its own --help):");
    for (const struct command *other = command + 1; !*command->name && other->name; other++)
        printf("  %-14s%s\n", other->name, other->brief);
    puts("\nExamples:");
    g_auto(GStrv) examples = g_strsplit(command->examples, "\n", -1);
    for (char **example = examples; *example; example++)
        printf("  %s\n", *example);
}
