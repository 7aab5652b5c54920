#include "kernels/error.h"

#include <stdarg.h>
#include <stdio.h>

void qb_error_set(struct qb_error *error, const char *format, ...)
{
    struct qb_error fresh;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}
