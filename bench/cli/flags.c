#include "bench/cli/flags.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/base/interned.h"
#include "bench/base/outputs.h"
#include "bench/cli/help.h"

bool flag_is_among(const char *command, const char *word, char *const *words, size_t count)
{
    const struct flag *flag = flag_find(command, word);
    for (size_t i = 0; flag && i < count; i++)
        if (flag_find(command, words[i]) == flag)
            return true;
    return false;
}

/* ---- Values ---- */

struct value {
    const struct flag *flag;
    bool is_given;
    const char *text;
    struct cli_list list; /* of a flag that may repeat */
};

static GHashTable *values; /* of the flags that have one, by name */

static uint64_t integer_of(const struct flag *flag, const char *text)
{
    if (flag->type == FLAG_SIZE)
        return cli_bytes(flag->name, text);
    return cli_integer(flag->name, text, (uint64_t)flag->min,
                       flag->max ? (uint64_t)flag->max : UINT64_MAX);
}

static double number_of(const struct flag *flag, const char *text)
{
    if (flag->type == FLAG_NUMBER)
        return cli_number(flag->name, text, flag->min, flag->max);
    if (flag->type == FLAG_FRACTION)
        return cli_fraction(flag->name, text, flag->min, flag->max);
    if (flag->type != FLAG_DURATION)
        return (double)integer_of(flag, text);
    const double seconds = cli_duration(flag->name, text);
    if (seconds < flag->min || seconds > flag->max)
        die("%s: '%s' is not a time from %g to %g seconds", flag->name, text, flag->min, flag->max);
    return seconds;
}

/* A list has no repeats, so two items with one key have two values. */
static void check_keys(const struct value *value)
{
    const char *const *items = value->list.items;
    for (size_t i = 0; i < value->list.count; i++) {
        const size_t key = strcspn(items[i], " =");
        for (size_t j = 0; j < i && strchr(items[i], '='); j++)
            if (strcspn(items[j], " =") == key && !g_ascii_strncasecmp(items[i], items[j], key))
                die("%s has both '%s' and '%s'", value->flag->name, items[j], items[i]);
    }
}

static void check_item(const struct flag *flag, const char *text)
{
    if (flag->type == FLAG_INPUT)
        input_claim(text);
    else if (flag->type >= FLAG_INTEGER)
        number_of(flag, text);
}

static void store(const struct flag *flag, const char *text, bool is_given)
{
    struct value *value = g_hash_table_lookup(values, flag->name);
    if (value && flag->repeat == FLAG_ONCE) {
        if (strcmp(value->text, text) != 0)
            die("%s takes one value, but got '%s' and '%s'", flag->name, value->text, text);
        return;
    }
    if (!value) {
        value = allocate(1, sizeof *value);
        *value = (struct value){.flag = flag, .is_given = is_given};
        g_hash_table_insert(values, (char *)flag->name, value);
    }
    value->text = value->text ? interned("%s,%s", value->text, text) : intern(text);
    if (flag->repeat == FLAG_EACH && value->list.count == CLI_MAX_ITEMS)
        die("%s may be given at most %d times", flag->name, CLI_MAX_ITEMS);
    if (flag->repeat == FLAG_EACH)
        value->list.items[value->list.count++] = text;
    if (flag->repeat != FLAG_LIST) {
        check_item(flag, text);
        return;
    }
    cli_split(flag->name, value->text, &value->list);
    for (size_t i = 0; i < value->list.count; i++)
        check_item(flag, value->list.items[i]);
    if (flag->type == FLAG_PAIR)
        check_keys(value);
}

static const struct value *value_of(const char *name)
{
    static const struct value none;
    if (!flag_find(NULL, name))
        g_error("%s is not in the table of flags", name);
    const struct value *value = values ? g_hash_table_lookup(values, name) : NULL;
    return value ? value : &none;
}

bool flag_given(const char *name)
{
    return value_of(name)->is_given;
}

const char *flag_text(const char *name)
{
    return value_of(name)->text;
}

uint64_t flag_integer(const char *name)
{
    const struct value *value = value_of(name);
    return value->text ? integer_of(value->flag, value->text) : 0;
}

double flag_number(const char *name)
{
    const struct value *value = value_of(name);
    return value->text ? number_of(value->flag, value->text) : NAN;
}

const struct cli_list *flag_list(const char *name)
{
    return &value_of(name)->list;
}

struct cli_values flag_integers(const char *name)
{
    const struct value *value = value_of(name);
    return value->text ? cli_integers(name, value->text, 0, SIZE_MAX) : (struct cli_values){0};
}

struct cli_values flag_choices(const char *name, const char *const *choices, size_t count)
{
    const char *text = flag_text(name);
    return text ? cli_choices(name, text, choices, count) : (struct cli_values){0};
}

/* ---- The line ---- */

void flag_refuse(const char *commands, const char *typed)
{
    g_auto(GStrv) takers = g_strsplit(commands, " ", -1);
    const char *names[CLI_MAX_ITEMS] = {"--help", "--version"};
    size_t count = 2;
    for (char **command = takers; *command; command++)
        for (const struct flag *flag = flag_table; flag->name && count < CLI_MAX_ITEMS; flag++)
            if (flag_belongs_to(flag, *command))
                names[count++] = flag->name;
    const char *name = g_strndup(typed, strcspn(typed, "=")),
               *nearest = cli_nearest(name, names, count);
    if (nearest)
        die("unknown flag '%s'; did you mean '%s'?", name, nearest);
    die("unknown flag '%s'; --help lists the flags", name);
}

/* Stores the flag that starts at words[0], and returns how many more words it took. */
static int take_flag(const char *command, char **words, int count)
{
    const struct flag *flag = flag_find(command, words[0]);
    if (!flag)
        flag_refuse(command, words[0]);
    const char *equals = strchr(words[0], '=');
    if (flag->type == FLAG_SWITCH) {
        if (equals)
            die("%s takes no value", flag->name);
        store(flag, "", true);
        return 0;
    }
    if (!equals && (count < 2 || g_str_has_prefix(words[1], "--")))
        die("%s needs a value: %s %s", flag->name, flag->name, flag->argument);
    store(flag, equals ? equals + 1 : words[1], true);
    return !equals;
}

/* These two win over any mistake on the line. */
static void answer_help_or_version(const struct command *command, int argc, char **argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        if (flag_spells(argv[i], "--help") || flag_spells(argv[i], "-h"))
            help_print(command);
        else if (flag_spells(argv[i], "--version"))
            puts("quantbench " QB_VERSION);
        else
            continue;
        exit(STATUS_OK);
    }
}

size_t flags_parse(const char *name, int argc, char **argv)
{
    const struct command *command = command_find(name);
    answer_help_or_version(command, argc, argv);
    g_clear_pointer(&values, g_hash_table_unref);
    values = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free);
    size_t operands = 0;
    bool flags_ended = false;
    for (int i = 1; i < argc; i++) {
        if (flags_ended || argv[i][0] != '-' || argv[i][1] == '\0')
            argv[++operands] = argv[i];
        else if (strcmp(argv[i], "--") == 0)
            flags_ended = true;
        else
            i += take_flag(name, argv + i, argc - i);
    }
    if (operands > command->max_operands)
        die("unexpected argument '%s'; usage: %s", argv[command->max_operands + 1],
            help_usage(command));
    if (operands < command->min_operands)
        die("an argument is missing; usage: %s", help_usage(command));
    for (const struct flag *flag = flag_table; flag->name; flag++)
        if (flag->preset && flag_belongs_to(flag, name) && !flag_given(flag->name))
            store(flag, flag->preset, false);
    return operands;
}
