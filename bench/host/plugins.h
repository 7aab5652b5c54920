/* Finding and naming plug-ins: backends that multiply, loaders, and runtimes. */
#ifndef QB_BENCH_HOST_PLUGINS_H
#define QB_BENCH_HOST_PLUGINS_H

#include <limits.h>

#include "bench/base/each.h"
#include "bench/base/fail.h"
#include "bench/libbench/libbench.h"
#include "bench/worker/protocol.h"

struct plugin {
    char given[PATH_MAX];            /* the name or path, as typed */
    char path[PATH_MAX];             /* "" for the native loader, which is built in */
    char inner[PATH_MAX];            /* the backend that a runtime multiplies with, or "" */
    const char *inner_name;          /* then "native", or its file's name */
    bool asked_for;                  /* and not a peer that joined because it is built */
    double timeout;                  /* seconds that one call into it may take */
    struct plugin_identity identity; /* its name is distinct within a run */
};

#define PLUGIN_LLAMA "llama.cpp"
/* The library that puts a backend inside it, for the name "llama.cpp+BACKEND". */
#define PLUGIN_ACCELERATOR "libggml-quantbench"

/* What a name such as "ggml", "llama.cpp" or "llama.cpp+./mine.so" stands for. */
struct backend_name {
    const char *runtime; /* PLUGIN_LLAMA, or NULL for a backend on its own */
    const char *inner;   /* what multiplies, within the text; NULL for a runtime on its own */
};
struct backend_name backend_name_parse(const char *text);

enum plugin_job { PLUGIN_MULTIPLIES = 1, PLUGIN_LOADS = 2, PLUGIN_RUNS_MODELS = 4 };

struct plugin_kind {
    const char *noun;
    enum plugin_job job; /* the peers that do it join by default */
    /* Opens it in a process of its own, for its identity. */
    bool (*identify)(struct plugin *plugin, struct qb_error *error);
};

/* A `struct plugin` for each name or path; without any, for native and the peers that are
 * built. Their versions go into the context of `suite`, unless that is NULL. Exits if one that was
 * asked for is missing, or is no plug-in of this kind. */
GPtrArray *plugins_find(const struct plugin_kind *kind, const char *const *names, size_t count,
                        double timeout, struct lb_suite *suite);

/* Its file, and whether that is there. What has no slash and ends in neither ".so" nor ".py" is a
 * name, in any letter case, and stands for ../lib/quantbench/NAME.so or NAME.py. */
bool plugin_path(const char *name, char path[PATH_MAX]);
bool plugin_is_built(const char *name);
/* Whether this is the name of a peer that is a loader too. */
bool peer_loads(const char *name);

bool plugin_is_python(const struct plugin *plugin);
/* What runs a Python plug-in: $QUANTBENCH_PYTHON or python3, unless it brings packages that were
 * built for another. That one is PLUGIN.libs/python, and the result is then true. */
bool plugin_interpreter(const struct plugin *plugin, char interpreter[PATH_MAX]);

#endif
