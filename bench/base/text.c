#include "bench/base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "bench/base/fail.h"
#include "bench/base/interned.h"
#include "bench/base/outputs.h"

/* Reads one chunk past the limit at most. Returns 0, or an errno. */
static int read_bytes(const char *path, size_t limit, char **bytes, size_t *size)
{
    enum { CHUNK = 1 << 20 };
    FILE *file = fopen(path, "rbe");
    if (!file)
        return errno;
    for (size_t count = CHUNK; count == CHUNK && *size <= limit; *size += count) {
        *bytes = reallocate(*bytes, *size + CHUNK + 1, 1);
        count = fread(*bytes + *size, 1, CHUNK, file);
        (*bytes)[*size + count] = '\0';
    }
    const int cause = ferror(file) ? errno : 0;
    fclose(file);
    return cause;
}

/* The mark says which way round it is. */
static bool convert_from_utf16(char **bytes, size_t *size)
{
    char *converted = g_convert(*bytes, (gssize)*size, "UTF-8", "UTF-16", NULL, size, NULL);
    free(*bytes);
    *bytes = converted;
    return converted != NULL;
}

static bool starts_with(const char *text, const char *mark)
{
    return text && g_str_has_prefix(text, mark);
}

char *text_read_file(const char *path, size_t limit, size_t *size, struct qb_error *error)
{
    char *text = NULL;
    *size = 0;
    input_claim(path);
    const int cause = read_bytes(path, limit, &text, size);
    const bool is_utf16 = starts_with(text, "\xFF\xFE") || starts_with(text, "\xFE\xFF");
    if (cause)
        qb_error_set(error, "%s", strerror(cause));
    else if (*size > limit)
        qb_error_set(error, "it is larger than the limit of %zu MiB", limit >> 20);
    else if (is_utf16 && !convert_from_utf16(&text, size))
        qb_error_set(error, "it starts as UTF-16, but is damaged");
    else
        return starts_with(text, "\uFEFF") ? memmove(text, text + 3, (*size -= 3) + 1) : text;
    free(text);
    return NULL;
}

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

void text_append(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *before = *text;
    g_autofree char *added = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    *text = g_strconcat(before ? before : "", added, NULL);
}

const char *text_size(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < QB_COUNT(units); unit++)
        bytes /= 1024;
    return interned("%.*f %s", unit ? 1 : 0, bytes, units[unit]);
}

char *text_shell_word(const char *word)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+./";
    return !*word || word[strspn(word, plain)] ? g_shell_quote(word) : g_strdup(word);
}

void text_append_word(char **command, const char *word)
{
    g_autofree char *quoted = text_shell_word(word);
    text_append(command, " %s", quoted);
}
