/* Stand-ins for the functions that end a process or its program: the last chance to count the pages
 * that it has touched. After a crash, the count is that of the watcher's latest glance. */
#include <errno.h>
#include <stdarg.h>

#include "profiles/preload/preload.h"

__attribute__((destructor)) void qb_settle(void)
{
    int saved = errno;
    if (qb_enter(NULL)) {
        qb_before_end();
        qb_leave();
    }
    errno = saved;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */

EXPORTED void _exit(int status)
{
    qb_settle();
    qb_next()->_exit(status);
    __builtin_unreachable();
}

EXPORTED void _Exit(int status)
{
    _exit(status);
}

EXPORTED int kill(pid_t process, int signal)
{
    if (signal != 0)
        qb_settle();
    return qb_next()->kill(process, signal);
}

EXPORTED int execve(const char *path, char *const words[], char *const environment[])
{
    qb_settle();
    return qb_next()->execve(path, words, environment);
}

EXPORTED int execvpe(const char *name, char *const words[], char *const environment[])
{
    qb_settle();
    return qb_next()->execvpe(name, words, environment);
}

EXPORTED int execv(const char *path, char *const words[])
{
    return execve(path, words, environ);
}

EXPORTED int execvp(const char *name, char *const words[])
{
    return execvpe(name, words, environ);
}

static int execute_list(__typeof__(execve) *execute, const char *name, const char *first,
                        va_list rest)
{
    size_t count = 1;
    va_list again;
    va_copy(again, rest);
    for (const char *word = first; word; word = va_arg(again, char *))
        count++;
    va_end(again);
    char *words[count];
    for (size_t i = 0; i < count; i++)
        words[i] = i ? va_arg(rest, char *) : (char *)first;
    return execute(name, words, environ);
}

EXPORTED int execl(const char *path, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = execute_list(execve, path, first, rest);
    va_end(rest);
    return result;
}

EXPORTED int execlp(const char *name, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = execute_list(execvpe, name, first, rest);
    va_end(rest);
    return result;
}

/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
