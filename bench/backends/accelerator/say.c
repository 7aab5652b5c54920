#include "bench/backends/accelerator/say.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/backends/accelerator/accelerator.h"

const char *our_name(void)
{
    return ACCELERATOR_NAME;
}

void say(const char *format, ...)
{
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, ACCELERATOR_NAME ": %s\n", line);
}

void *or_abort(void *memory)
{
    if (memory)
        return memory;
    say("out of memory");
    abort();
}
