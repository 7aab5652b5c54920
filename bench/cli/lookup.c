/* Finding rows in the two tables. */
#include <glib.h>

#include "bench/cli/table.h"
#include "bench/cli/values.h"

bool flag_belongs_to(const struct flag *flag, const char *command)
{
    g_auto(GStrv) names = g_strsplit(flag->commands, " ", -1);
    return g_strv_contains((const char *const *)names, command);
}

bool flag_spells(const char *typed, const char *name)
{
    for (; *name; typed++, name++)
        if (*typed != *name && !(*typed == '_' && *name == '-'))
            return false;
    return *typed == '\0' || *typed == '=';
}

const struct flag *flag_find(const char *command, const char *typed)
{
    for (const struct flag *flag = flag_table; flag->name; flag++)
        if ((flag_spells(typed, flag->name) || (flag->alias && flag_spells(typed, flag->alias))) &&
            (!command || flag_belongs_to(flag, command)))
            return flag;
    return NULL;
}

const struct command *command_find(const char *name)
{
    const char *names[CLI_MAX_ITEMS];
    size_t count = 0;
    for (const struct command *command = command_table + 1; command->name; command++)
        names[count++] = command->name;
    return *name ? &command_table[1 + cli_choice("command", name, names, count)] : command_table;
}
