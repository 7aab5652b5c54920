/* What the programs say, a line at a time. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/cli/flags.h"

enum { MAX_MESSAGE = 4096 };

/* How many bytes from `text` on are a control character: C0, DEL, or C1 in UTF-8. */
static int control_bytes(const unsigned char *text)
{
    if (text[0] == 0xC2 && text[1] >= 0x80 && text[1] <= 0x9F)
        return 2;
    return text[0] < 0x20 || text[0] == 0x7F;
}

QB_PRINTF(2, 0) static void print_line(FILE *stream, const char *format, va_list arguments)
{
    char message[MAX_MESSAGE], escaped[4 * MAX_MESSAGE], *out = escaped;
    vsnprintf(message, sizeof message, format, arguments);
    for (const unsigned char *at = (const unsigned char *)message; *at;) {
        int controls = control_bytes(at);
        if (!controls)
            *out++ = (char)*at++;
        while (controls--)
            out += sprintf(out, "\\x%02X", *at++);
    }
    *out = '\0';
    if (stream == stderr)
        fprintf(stream, "%s: %s\n", program_invocation_short_name, escaped);
    else
        fprintf(stream, "%s\n", escaped);
}

void cli_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(stdout, format, arguments);
    va_end(arguments);
}

void cli_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(stderr, format, arguments);
    va_end(arguments);
}

void cli_die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(stderr, format, arguments);
    va_end(arguments);
    /* Not exit(): what the caller still holds is no leak for a sanitizer to report. */
    fflush(NULL);
    _Exit(CLI_BAD_INPUT);
}

void *cli_allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        cli_die("out of memory for %zu items of %zu bytes", count, size);
    return memory;
}
