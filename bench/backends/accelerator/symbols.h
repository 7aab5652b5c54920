/* Finding functions in libraries that may have been opened locally. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_SYMBOLS_H
#define QB_BENCH_BACKENDS_ACCELERATOR_SYMBOLS_H

#include <dlfcn.h>
#include <stddef.h>

/* A symbol of the library that holds this code, or of one that it names; or NULL. */
static inline void *symbol_near(const void *code, const char *name)
{
    Dl_info found;
    void *library = dladdr(code, &found) ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *symbol = library ? dlsym(library, name) : NULL;
    if (library)
        dlclose(library);
    return symbol;
}

#endif
