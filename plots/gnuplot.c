#include "plots/gnuplot.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Some versions of gnuplot cut a line at 1,024 bytes, and each byte of a text takes four. */
enum { PIECE_BYTES = 128 };

/* Quotes alone are not safe: gnuplot runs what stands between backticks. So every byte is written
 * in octal, after replacing the characters that XML forbids. */
void qb_gnuplot_define(GString *script, const char *name, const GPtrArray *texts)
{
    g_string_append_printf(script, "array %s[%u]\n", name, texts->len);
    for (guint i = 0; i < texts->len; i++) {
        g_string_append(script, "Text = \"");
        size_t written = 0;
        for (const char *at = texts->pdata[i]; *at;) {
            const bool is_forbidden =
                g_str_has_prefix(at, "\xEF\xBF\xBE") || g_str_has_prefix(at, "\xEF\xBF\xBF");
            g_string_append_printf(script, "\\%03o",
                                   is_forbidden || g_ascii_iscntrl(*at) ? '?' : (unsigned char)*at);
            at += is_forbidden ? 3 : 1;
            if (++written % PIECE_BYTES == 0)
                g_string_append(script, "\"\nText = Text . \"");
        }
        g_string_append_printf(script, "\"\n%s[%u] = Text\n", name, i + 1);
    }
}

bool qb_can_draw(void)
{
    g_autofree char *path = g_find_program_in_path("gnuplot");
    return path;
}

static char *run_on(char *path, struct qb_error *error)
{
    char *words[] = {"gnuplot", "--default-settings", path, NULL};
    g_autofree char *svg = NULL, *messages = NULL;
    g_autoptr(GError) failure = NULL;
    int status;
    if (!g_spawn_sync(NULL, words, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &svg, &messages, &status,
                      &failure)) {
        qb_error_set(error, "%s", failure->message);
        return NULL;
    }
    if (status == 0 && *svg)
        return g_steal_pointer(&svg);
    const char *last_line = strrchr(g_strstrip(messages), '\n');
    qb_error_set(error, "gnuplot failed: %s", last_line ? last_line + 1 : messages);
    return NULL;
}

/* Given as a file, a script stops at its first error. */
char *qb_gnuplot(const GString *script, struct qb_error *error)
{
    const int file = memfd_create("chart.gp", MFD_CLOEXEC);
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", getpid(), file);
    char *svg = NULL;
    if (file >= 0 && write(file, script->str, script->len) == (ssize_t)script->len)
        svg = run_on(path, error);
    else
        qb_error_set(error, "cannot write gnuplot's script: %s", strerror(errno));
    close(file);
    return svg;
}
