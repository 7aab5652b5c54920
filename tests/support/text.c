#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/support.h"

static struct kept {
    struct kept *next;
    void *memory;
    void (*release)(void *);
} * newest;

__attribute__((destructor)) static void release_kept(void)
{
    while (newest) {
        struct kept *kept = newest;
        newest = kept->next;
        kept->release(kept->memory);
        free(kept);
    }
}

void *keep_until_exit(void *memory, void (*release)(void *))
{
    struct kept *kept = malloc(sizeof *kept);
    if (!kept || !memory)
        abort();
    *kept = (struct kept){newest, memory, release};
    newest = kept;
    return memory;
}

const char *format_text(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    assert_true(length >= 0);
    return keep_until_exit(text, free);
}

void check_contains(const char *text, const char *part, bool wanted, const char *file, int line)
{
    if (text && (strstr(text, part) != NULL) == wanted)
        return;
    fprintf(stderr, "'%s' is %s:\n%s\n", part, wanted ? "missing from" : "unwanted in",
            text ? text : "(null)");
    _fail(file, line);
}
