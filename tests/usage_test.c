/* The reference is what the tables say, and each command takes the flags that they give it. */
#include <glib.h>
#include <string.h>

#include "bench/cli/table.h"
#include "tests/support/support.h"

static void the_reference_is_up_to_date(void **unused)
{
    (void)unused;
    const struct execution made = RUN(build_path("obj/manual"), "reference", "docs/reference.md");
    assert_status(made, 0);
    if (strcmp(made.out, read_file("docs/reference.md", NULL)) != 0)
        fail_msg("docs/reference.md differs from the tables: run `make reference`");
}

static void a_flag_has_one_row_for_each_of_its_commands(void **unused)
{
    (void)unused;
    for (const struct flag *flag = flag_table; flag->name; flag++) {
        g_auto(GStrv) names = g_strsplit(flag->commands, " ", -1);
        assert_true(!flag->argument == (flag->type == FLAG_SWITCH));
        for (char **name = names; *name; name++) {
            assert_string_equal(command_find(*name)->name, *name);
            assert_ptr_equal(flag_find(*name, flag->name), flag);
            assert_ptr_equal(flag_find(*name, flag->alias ? flag->alias : flag->name), flag);
        }
    }
}

/* A flag's value is checked where it stands, so the refusal of a later word shows that it passed.
 */
static void run_flag(const struct command *command, const struct flag *flag)
{
    const char *value = flag->preset                 ? flag->preset
                        : flag->type >= FLAG_INTEGER ? format_text("%.0f", MAX(flag->min, 1))
                                                     : "x";
    const char *name = flag->alias ? flag->alias : flag->name;
    assert_refused(RUN("quantbench", command->name,
                       flag->argument ? format_text("%s=%s", name, value) : name, "--zzz"),
                   "unknown flag '--zzz'");
    if (flag->type >= FLAG_INTEGER)
        assert_refused(RUN("quantbench", command->name, flag->name, "much"),
                       format_text("%s: 'much' is not", flag->name));
}

static void every_command_takes_and_explains_its_flags(void **unused)
{
    (void)unused;
    for (const struct command *command = command_table + 1; command->name; command++) {
        const struct execution help = RUN("quantbench", "help", command->name);
        assert_status(help, 0);
        for (const struct flag *flag = flag_table; flag->name; flag++) {
            if (!flag_belongs_to(flag, command->name))
                continue;
            assert_contains(help.out, flag->name);
            run_flag(command, flag);
        }
    }
}

/* A row that no code asks for would be accepted, and ignored. */
static void every_flag_is_read_somewhere(void **unused)
{
    (void)unused;
    const char *read =
        RUN("grep", "-rhoE", "--include=*.c", "--exclude=table.c", "\"--[a-z_-]+\"", "bench").out;
    for (const struct flag *flag = flag_table; flag->name; flag++)
        if (!strstr(read, format_text("\"%s\"", flag->name)))
            fail_msg("nothing reads %s", flag->name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reference_is_up_to_date),
        cmocka_unit_test(a_flag_has_one_row_for_each_of_its_commands),
        cmocka_unit_test(every_command_takes_and_explains_its_flags),
        cmocka_unit_test(every_flag_is_read_somewhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
