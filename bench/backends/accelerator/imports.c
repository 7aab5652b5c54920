#include "bench/backends/accelerator/imports.h"

#include "bench/backends/accelerator/symbols.h"

#define GGML_DEFINE(result, name, ...) result (*name)(__VA_ARGS__);
GGML_IMPORTS(GGML_DEFINE)

static const void *user; /* of the ggml that is bound */

/* Python opens llama.cpp locally, so its symbols need not be among the global ones. */
void *imports_find(const char *name)
{
    void *near = symbol_near(user, name);
    return near ? near : dlsym(RTLD_DEFAULT, name);
}

bool imports_bind(const void *caller, struct qb_error *error)
{
#define GGML_ROW(result, name, ...) {#name, (void **)&(name)},
    static const struct {
        const char *name;
        void **pointer;
    } imports[] = {GGML_IMPORTS(GGML_ROW)};
    const void *other = symbol_near(caller, "ggml_version");
    if (ggml_version && other && other != (const void *)ggml_version)
        return qb_fail(error, "it already serves another copy of ggml in this program");
    user = caller;
    for (size_t i = 0; i < QB_COUNT(imports); i++)
        if (!(*imports[i].pointer = imports_find(imports[i].name)))
            return qb_fail(error,
                           "this program's ggml does not export %s: it is static, or too old",
                           imports[i].name);
    return true;
}

struct ggml_backend_device *cpu_device(void)
{
    static struct ggml_backend_device *_Atomic cpu;
    if (!cpu)
        cpu = ggml_backend_dev_by_name("CPU");
    return cpu;
}

void *cpu_function(const char *name)
{
    return ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(cpu_device()), name);
}
