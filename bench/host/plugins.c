#include "bench/host/plugins.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "bench/base/interned.h"
#include "bench/base/paths.h"
#include "bench/base/shareable.h"
#include "bench/base/text.h"

/* Those that `make peers` can build. */
static const struct peer {
    const char *name;
    unsigned jobs;
} peers[] = {
    {"ggml", PLUGIN_MULTIPLIES | PLUGIN_LOADS},
    {"ik", PLUGIN_MULTIPLIES},
    {"onednn", PLUGIN_MULTIPLIES},
    {"blas", PLUGIN_MULTIPLIES},
    {"onnxruntime", PLUGIN_MULTIPLIES},
    {"openvino", PLUGIN_MULTIPLIES},
    {PLUGIN_LLAMA, PLUGIN_RUNS_MODELS},
    {PLUGIN_LLAMA "+native", PLUGIN_RUNS_MODELS},
};

static bool ends_with(const char *name, const char *suffix)
{
    const char *dot = strrchr(name, '.');
    return dot && strcasecmp(dot, suffix) == 0;
}

static bool is_path(const char *name)
{
    return strchr(name, '/') || ends_with(name, ".so") || ends_with(name, ".py");
}

struct backend_name backend_name_parse(const char *text)
{
    const size_t length = strcspn(text, "+");
    if (length != strlen(PLUGIN_LLAMA) || strncasecmp(text, PLUGIN_LLAMA, length) != 0)
        return (struct backend_name){.inner = text};
    return (struct backend_name){PLUGIN_LLAMA, text[length] ? text + length + 1 : NULL};
}

bool peer_loads(const char *name)
{
    for (size_t i = 0; i < QB_COUNT(peers); i++)
        if (strcasecmp(name, peers[i].name) == 0)
            return peers[i].jobs & PLUGIN_LOADS;
    return false;
}

/* The file of exactly that name, or else one that differs only in letter case. */
static bool find_installed(const char *name, const char *suffix, char path[PATH_MAX])
{
    char folder[PATH_MAX];
    program_path("../lib/quantbench", folder);
    g_autofree char *wanted = g_strconcat(name, suffix, NULL);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *file = wanted; file; file = listing ? g_dir_read_name(listing) : NULL)
        if (strcasecmp(file, wanted) == 0 &&
            g_snprintf(path, PATH_MAX, "%s/%s", folder, file) < PATH_MAX && access(path, F_OK) == 0)
            return true;
    return false;
}

bool plugin_path(const char *name, char path[PATH_MAX])
{
    if (!is_path(name))
        return find_installed(name, ".so", path) || find_installed(name, ".py", path);
    /* Without a slash, dlopen() would search the library path instead. */
    snprintf(path, PATH_MAX, "%s%s", strchr(name, '/') ? "" : "./", name);
    return access(path, F_OK) == 0;
}

bool plugin_is_built(const char *name)
{
    char path[PATH_MAX];
    return plugin_path(name, path);
}

bool plugin_is_python(const struct plugin *plugin)
{
    return ends_with(plugin->path, ".py");
}

bool plugin_interpreter(const struct plugin *plugin, char interpreter[PATH_MAX])
{
    if (snprintf(interpreter, PATH_MAX, "%s.libs/python", plugin->path) < PATH_MAX &&
        faccessat(AT_FDCWD, interpreter, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return true;
    const char *named = getenv("QUANTBENCH_PYTHON");
    snprintf(interpreter, PATH_MAX, "%s", named && *named ? named : "python3");
    return false;
}

static noreturn void refuse_missing(const struct plugin_kind *kind, const char *name)
{
    if (is_path(name))
        die("%s %s: no such file", kind->noun, name);
    GString *names = g_string_new("");
    for (size_t i = 0; i < QB_COUNT(peers); i++)
        if (peers[i].jobs & (kind->job == PLUGIN_RUNS_MODELS ? ~0U : kind->job))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", peers[i].name);
    die("there is no %s '%s': give native, a peer that `make peers` built (%s), or a plug-in's "
        "path",
        kind->noun, name, names->str);
}

/* Sets the plug-in's paths. Returns the name of a part that is missing, or NULL. */
static const char *locate(const char *name, struct plugin *plugin)
{
    const struct backend_name parts = backend_name_parse(name);
    if (!parts.runtime || !parts.inner)
        return plugin_path(name, plugin->path) ? NULL : name;
    const char *inner = parts.inner;
    char path[PATH_MAX];
    if (!plugin_path(inner, path) || !realpath(path, plugin->inner))
        return inner;
    plugin->inner_name = strcasecmp(inner, "native") ? intern(basename(path)) : "native";
    if (ends_with(path, ".py"))
        die("%s: a Python plug-in cannot run inside llama.cpp", name);
    if (!plugin_path(PLUGIN_LLAMA, plugin->path))
        return PLUGIN_LLAMA;
    return plugin_is_built(PLUGIN_ACCELERATOR) ? NULL : PLUGIN_ACCELERATOR;
}

/* Two builds of one plug-in must not share row names: the second becomes "NAME#2". */
static void make_name_distinct(const GPtrArray *plugins, struct plugin_identity *identity)
{
    const struct plugin_identity original = *identity;
    size_t number = 1;
    FOR_EACH_IN(const struct plugin *, other, plugins)
        if (strcmp(other->identity.name, identity->name) == 0)
            snprintf(identity->name, sizeof identity->name, "%.40s#%zu", original.name, ++number);
}

static void add_plugin(GPtrArray *plugins, const struct plugin_kind *kind, const char *name,
                       struct plugin plugin, struct lb_suite *suite)
{
    snprintf(plugin.given, sizeof plugin.given, "%s", name);
    const bool is_built_in = kind->job == PLUGIN_LOADS && strcasecmp(name, "native") == 0;
    const char *missing = is_built_in ? NULL : locate(name, &plugin);
    struct qb_error error;
    shareable_learn(plugin.path);
    if (missing) {
        if (plugin.asked_for)
            refuse_missing(kind, missing);
    } else if (plugin_is_python(&plugin) && kind->job == PLUGIN_LOADS) {
        die("%s: a Python plug-in only multiplies; `quantbench profile` measures a Python loader",
            name);
    } else if (!kind->identify(&plugin, &error)) {
        if (plugin.asked_for && (plugin_is_python(&plugin) || *plugin.inner))
            die("cannot use %s: %s", name, error.message);
        if (plugin.asked_for)
            die("%s is not a quantbench %s: %s", name, kind->noun, error.message);
        tell("warning: leaving out %s: %s", name, error.message);
    } else {
        make_name_distinct(plugins, &plugin.identity);
        g_ptr_array_add(plugins, g_memdup2(&plugin, sizeof plugin));
        if (suite)
            lb_set_context(suite, interned("backend_%s", plugin.identity.name),
                           plugin.identity.version);
    }
}

GPtrArray *plugins_find(const struct plugin_kind *kind, const char *const *names, size_t count,
                        double timeout, struct lb_suite *suite)
{
    GPtrArray *plugins = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < count || i == 0; i++)
        add_plugin(plugins, kind, count ? names[i] : "native",
                   (struct plugin){.asked_for = true, .timeout = timeout}, suite);
    for (size_t i = 0; !count && i < QB_COUNT(peers); i++)
        if (peers[i].jobs & kind->job)
            add_plugin(plugins, kind, peers[i].name, (struct plugin){.timeout = timeout}, suite);
    return plugins;
}
