#include "bench/cli/values.h"

#include <ctype.h>
#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "kernels/memory.h"

enum { MAX_COMPARED = 48 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The fewest insertions, deletions, replacements and swaps of neighbours from one to the other. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, MAX_COMPARED), columns = strnlen(b, MAX_COMPARED);
    size_t cost[MAX_COMPARED + 1][MAX_COMPARED + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = qb_min(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = qb_min(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = qb_min(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

const char *cli_nearest(const char *text, const char *const *choices, size_t count)
{
    text += strspn(text, "-");
    size_t length = strlen(text), best = qb_max(1, (length + 3) / 3) + 1;
    const char *nearest = NULL;
    for (size_t i = 0; i < count; i++) {
        const char *choice = choices[i] + strspn(choices[i], "-");
        size_t distance = edit_distance(text, choice);
        if (length >= 3 && (strcasestr(choice, text) || strcasestr(text, choice)))
            distance = qb_min(distance, 2);
        if (distance < best && distance < length) {
            best = distance;
            nearest = choices[i];
        }
    }
    return nearest;
}

size_t cli_choice(const char *flag, const char *text, const char *const *choices, size_t count)
{
    char all[1024] = "";
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(text, choices[i]) == 0)
            return i;
        size_t used = strlen(all);
        snprintf(all + used, sizeof all - used, "%s%s", i ? ", " : "", choices[i]);
    }
    const char *nearest = cli_nearest(text, choices, count);
    if (nearest)
        die("%s: unknown value '%s'; did you mean '%s'? The choices are %s", flag, text, nearest,
            all);
    die("%s: unknown value '%s'; the choices are %s", flag, text, all);
}

uint64_t cli_integer(const char *flag, const char *text, uint64_t min, uint64_t max)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (end == text || *end || errno || strchr(text, '-') || value < min || value > max)
        die("%s: '%s' is not a whole number from %" PRIu64 " to %" PRIu64, flag, text, min, max);
    return value;
}

double cli_number(const char *flag, const char *text, double min, double max)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= min && value <= max))
        die("%s: '%s' is not a number from %g to %g", flag, text, min, max);
    return value;
}

double cli_fraction(const char *flag, const char *text, double min, double max)
{
    char *end;
    double value = strtod(text, &end);
    const bool is_number = end != text, is_percentage = strcmp(end + strspn(end, " "), "%") == 0;
    value /= is_percentage ? 100 : 1;
    if (!is_number || (*end && !is_percentage) || !(value >= min && value <= max))
        die("%s: '%s' is not a fraction from %g%% to %g%%, such as 0.03 or 3%%", flag, text,
            100 * min, 100 * max);
    return value;
}

double cli_duration(const char *flag, const char *text)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"sec", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
    double total = *text ? 0 : NAN;
    for (char *at = (char *)text, *unit; *at && !isnan(total); at += strspn(at, " ")) {
        const double value = strtod(at, &unit);
        const bool is_number = unit != at && value >= 0;
        unit += strspn(unit, " ");
        for (at = unit; isalpha((unsigned char)*at);)
            at++;
        size_t i = 0;
        while (i < QB_COUNT(units) &&
               (strlen(units[i].name) != (size_t)(at - unit) ||
                strncasecmp(units[i].name, unit, strlen(units[i].name)) != 0))
            i++;
        total += is_number && i < QB_COUNT(units) && (i || !*at) ? value * units[i].seconds : NAN;
    }
    if (!isfinite(total))
        die("%s: '%s' is not a time such as 90s, 5m or 1h30m", flag, text);
    return total;
}

/* The bytes in one of `unit`, or NaN if there is no such unit. */
static double unit_bytes(const char *unit)
{
    static const char prefixes[] = "KMGT";
    if (!unit[0] || strcasecmp(unit, "B") == 0)
        return 1;
    const char *prefix = strchr(prefixes, toupper((unsigned char)unit[0]));
    if (prefix && (!unit[1] || strcasecmp(unit + 1, "iB") == 0 || strcasecmp(unit + 1, "i") == 0))
        return pow(1024, (double)(prefix - prefixes + 1));
    if (prefix && strcasecmp(unit + 1, "B") == 0)
        return pow(1000, (double)(prefix - prefixes + 1));
    return NAN;
}

uint64_t cli_bytes(const char *flag, const char *text)
{
    char *end;
    double bytes = strtod(text, &end);
    bytes *= unit_bytes(end + strspn(end, " "));
    if (end == text || !(bytes >= 0 && bytes < 0x1p63))
        die("%s: '%s' is not a size such as 4096, 512K or 1.5GiB", flag, text);
    return (uint64_t)llround(bytes);
}

/* Letter case tells only paths apart. */
static bool is_listed(const struct cli_list *list, const char *item)
{
    for (size_t i = 0; i < list->count; i++)
        if ((strpbrk(item, "/.") ? strcmp : strcasecmp)(list->items[i], item) == 0)
            return true;
    return false;
}

void cli_split(const char *flag, const char *text, struct cli_list *list)
{
    if (strlen(text) >= sizeof list->text)
        die("%s: the list is longer than %zu bytes", flag, sizeof list->text - 1);
    memcpy(list->text, text, strlen(text) + 1);
    list->count = 0;
    for (char *rest = list->text; rest;) {
        const char *item = g_strstrip(strsep(&rest, ","));
        if (!*item || is_listed(list, item))
            continue;
        if (list->count == CLI_MAX_ITEMS)
            die("%s: the list has more than %d items", flag, CLI_MAX_ITEMS);
        list->items[list->count++] = item;
    }
    if (list->count == 0)
        die("%s: the list is empty", flag);
}

static void add_once(struct cli_values *values, size_t value)
{
    for (size_t i = 0; i < values->count; i++)
        if (values->values[i] == value)
            return;
    values->values[values->count++] = value;
}

struct cli_values cli_choices(const char *flag, const char *text, const char *const *choices,
                              size_t count)
{
    struct cli_list list;
    struct cli_values values = {0};
    cli_split(flag, text, &list);
    for (size_t i = 0; i < list.count; i++)
        add_once(&values, cli_choice(flag, list.items[i], choices, count));
    return values;
}

struct cli_values cli_integers(const char *flag, const char *text, uint64_t min, uint64_t max)
{
    struct cli_list list;
    struct cli_values values = {0};
    cli_split(flag, text, &list);
    for (size_t i = 0; i < list.count; i++)
        add_once(&values, (size_t)cli_integer(flag, list.items[i], min, max));
    return values;
}
