#include "bench/base/fail.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/base/escape.h"

void (*before_telling)(void);

QB_PRINTF(1, 0) static void print_line(const char *format, va_list arguments)
{
    char message[4096], line[TEXT_ESCAPE_BYTES * sizeof message];
    vsnprintf(message, sizeof message, format, arguments);
    text_escape(message, line);
    if (before_telling)
        before_telling();
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, line);
}

void tell(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

void die(const char *format, ...)
{
    flockfile(stderr); /* for good, so that of several threads only the first is heard */
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    /* Not exit(): what the caller still holds is no leak for a sanitizer to report. */
    fflush(stdout);
    _Exit(STATUS_BAD_INPUT);
}

static void *insist(void *memory, size_t count, size_t size)
{
    if (!memory)
        die("out of memory for %zu items of %zu bytes", count, size);
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return insist(calloc(count ? count : 1, size ? size : 1), count, size);
}

void *reallocate(void *items, size_t count, size_t size)
{
    return insist(reallocarray(items, count, size), count, size);
}
