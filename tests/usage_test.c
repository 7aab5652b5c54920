/* docs/reference.md names every flag of the programs' help, under the command that takes it. */
#include <limits.h>
#include <string.h>

#include "tests/support/support.h"

/* The word after each line's indent of two spaces, between `heading` and the next blank line. */
static size_t check_list(const char *help, const char *heading, void (*check)(const char *word))
{
    size_t count = 0;
    assert_contains(help, heading);
    for (const char *line = strchr(strstr(help, heading), '\n') + 1; *line == ' ';
         line = strchr(line, '\n') + 1) {
        const char *word = line[2] == '-' ? strstr(line, "--") : line + 2;
        if (*word != ' ') {
            check(format_text("%.*s", (int)strcspn(word, " ,\n"), word));
            count++;
        }
    }
    return count;
}

static const char *passages; /* about the command that is being checked */

static void add_passage(const char *start, const char *end)
{
    const char *stop = strstr(start + 1, end);
    passages = format_text("%s%.*s", passages, stop ? (int)(stop - start) : INT_MAX, start);
}

/* The opening, each section whose heading names the command, and its row in a table. */
static void find_passages(const char *command)
{
    const char *page = read_file("docs/reference.md", NULL);
    const char *row = strstr(page, format_text("\n| `%s ", command));
    passages = "";
    add_passage(page, "\n## ");
    for (const char *at = page; (at = strstr(at + 1, "\n## "));)
        if (strstr(format_text("%.*s", (int)strcspn(at + 1, "\n"), at + 1), command))
            add_passage(at, "\n## ");
    if (row)
        add_passage(row, "\n");
}

static void check_mention(const char *word)
{
    if (!strstr(passages, format_text("%s`", word)) && !strstr(passages, format_text("`%s ", word)))
        fail_msg("docs/reference.md lacks %s in:\n%s", word, passages);
}

static void check_command(const char *name)
{
    find_passages(name);
    check_mention(name);
    struct run help = RUN("quantbench", name, "--help");
    assert_status(help, 0);
    assert_contains(help.out, "\nExamples:\n");
    assert_true(check_list(help.out, "Flags:", check_mention) >= 2);
}

static void every_command_and_flag_is_documented(void **unused)
{
    (void)unused;
    assert_true(check_list(RUN("quantbench", "--help").out, "Commands (", check_command) >= 12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_command_and_flag_is_documented)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
