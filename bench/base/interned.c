#include "bench/base/interned.h"

/* GLib's own table of them leaks as it grows, which would fail every check for leaks. */
const char *intern(const char *text)
{
    static GMutex lock;
    static GStringChunk *texts;
    if (!text)
        return NULL;
    g_mutex_lock(&lock);
    texts = texts ? texts : g_string_chunk_new(1 << 12);
    const char *lasting = g_string_chunk_insert_const(texts, text);
    g_mutex_unlock(&lock);
    return lasting;
}

const char *interned(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return intern(text);
}

const char *interned_path(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return intern(path);
}
