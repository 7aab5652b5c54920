#include "bench/base/text_file.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/base/fail.h"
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
