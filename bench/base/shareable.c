#include "bench/base/shareable.h"

#include <string.h>

#include "bench/base/each.h"
#include "bench/base/interned.h"
#include "bench/base/text.h"

static GPtrArray *known; /* the longest first, since another may be its end */
static const char *preferred;

void shareable_learn(const char *path)
{
    if (!known)
        known = g_ptr_array_new();
    guint at = 0;
    while (at < known->len && strlen(known->pdata[at]) > strlen(path))
        at++;
    if (*basename(path))
        g_ptr_array_insert(known, (int)at, (char *)intern(path));
}

void shareable_prefer(const char *path)
{
    preferred = intern(path);
}

/* A wrong file's path would be worse than none. */
static bool is_meant_by_its_name(const char *path)
{
    if (preferred && g_str_equal(basename(preferred), basename(path)))
        return path == preferred;
    FOR_EACH_IN(const char *, other, known)
        if (other != path && g_str_equal(basename(other), basename(path)))
            return false;
    return true;
}

const char *shareable(const char *text)
{
    static GRegex *folders;
    if (!folders)
        folders = g_regex_new("(?<![^\\s'\"(=+])/([^\\s/'\"]+/)+", G_REGEX_RAW, 0, NULL);
    g_autoptr(GString) shorter = g_string_new(text);
    if (known)
        FOR_EACH_IN(const char *, path, known)
            g_string_replace(shorter, path, basename(path), 0);
    g_autofree char *hidden = g_regex_replace_literal(folders, shorter->str, -1, 0, "", 0, NULL);
    return intern(hidden);
}

const char *shareable_restore(const char *command)
{
    g_autoptr(GString) whole = g_string_new(interned(" %s ", command));
    for (size_t i = 0; known && i < known->len; i++) {
        if (!is_meant_by_its_name(known->pdata[i]))
            continue;
        g_autofree char *name = text_shell_word(basename(known->pdata[i]));
        g_autofree char *path = text_shell_word(known->pdata[i]);
        for (const char *before = " ="; *before; before++)
            g_string_replace(whole, interned("%c%s ", *before, name),
                             interned("%c%s ", *before, path), 0);
    }
    return intern(g_strstrip(whole->str));
}
