#include "bench/base/text.h"

#include <string.h>

#include "bench/base/interned.h"

/* Moves past one character, or a byte that is none, and returns its columns. */
static size_t pass_character(const char **text)
{
    const gunichar character = g_utf8_get_char_validated(*text, -1);
    if (!g_unichar_validate(character)) {
        ++*text;
        return 1;
    }
    *text = g_utf8_next_char(*text);
    return g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
}

size_t text_width(const char *text)
{
    size_t columns = 0;
    while (*text)
        columns += pass_character(&text);
    return columns;
}

size_t text_span(const char *text, size_t columns)
{
    const char *end = text;
    size_t used = 0;
    for (const char *next = text; *next; end = next) {
        used += pass_character(&next);
        if (used > columns && (end > text || !columns))
            break;
    }
    return (size_t)(end - text);
}

size_t text_line(const char *text, size_t columns, bool may_cut)
{
    const size_t most = text_span(text, columns);
    for (size_t end = most; end > 0; end--)
        if (!text[end] || text[end] == ' ')
            return end;
    return may_cut ? most : strcspn(text, " ");
}

const char *text_count(double count, const char *noun)
{
    return interned("%g %s%s", count, noun, text_plural(count));
}

const char *text_size(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < QB_COUNT(units); unit++)
        bytes /= 1024;
    return interned("%.*f %s", unit ? 1 : 0, bytes, units[unit]);
}

const char *text_escaped(const char *text)
{
    g_autofree char *escaped = g_malloc(strlen(text) * TEXT_ESCAPE_BYTES + 1);
    text_escape(text, escaped);
    return intern(escaped);
}

char *text_shell_word(const char *word)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+./";
    return !*word || word[strspn(word, plain)] ? g_shell_quote(word) : g_strdup(word);
}

void text_append_flag(GString *command, const char *flag, const char *value)
{
    if (!value)
        return;
    g_autofree char *quoted = text_shell_word(value);
    g_string_append_printf(command, " %s %s", flag, quoted);
}
