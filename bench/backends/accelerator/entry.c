/* libggml-quantbench.so: a quantbench backend, inside any program that uses ggml. */
#include <stdlib.h>
#include <string.h>

#include "bench/backends/accelerator/accelerator.h"
#include "bench/backends/accelerator/buffer.h"
#include "bench/backends/accelerator/choice.h"
#include "bench/backends/accelerator/device.h"
#include "bench/backends/accelerator/notice.h"
#include "bench/backends/accelerator/plugin.h"
#include "bench/backends/accelerator/probe.h"
#include "bench/backends/accelerator/say.h"
#include "bench/backends/accelerator/stream.h"
#include "bench/backends/accelerator/walk.h"

static size_t get_device_count(void)
{
    return 1;
}

static struct ggml_backend_device *get_device(struct ggml_backend_reg *registry)
{
    return registry->context;
}

static void *get_proc_address(struct ggml_backend_reg *registry, const char *name)
{
    (void)registry;
    if (strcmp(name, "ggml_backend_set_n_threads") == 0)
        return (void *)stream_set_threads;
    return strcmp(name, "ggml_backend_set_abort_callback") == 0 ? (void *)stream_set_abort : NULL;
}

static struct ggml_backend_reg registry = {.slots = {[REG_NAME] = our_name,
                                                     [REG_DEVICE_COUNT] = get_device_count,
                                                     [REG_DEVICE] = get_device,
                                                     [REG_PROC_ADDRESS] = get_proc_address}};
static const struct qb_backend *running;

static const char *variable_or(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

static bool start_for(const void *caller, struct qb_error *error)
{
    if (!imports_bind(caller, error))
        return false;
    if (running)
        return true;
    if (!probe_ggml(error) || !choice_read(error))
        return false;
    const struct qb_backend *loaded = plugin_load(variable_or("QUANTBENCH_BACKEND", "native"),
                                                  variable_or("QUANTBENCH_ISA", ""), error);
    if (!loaded)
        return false;
    registry.interface = layout.interface;
    registry.context = device_create(&registry);
    running = probe_product(registry.context, error) ? loaded : NULL;
    return running != NULL;
}

static const struct qb_backend *start(struct qb_error *error)
{
    return start_for(__builtin_return_address(0), error) ? running : NULL;
}

static bool describe(const struct ggml_tensor *weights, size_t m, struct qb_plan *plan)
{
    void *const *prepared = buffer_holds_weights(weights) ? buffer_prepared(weights) : NULL;
    if (prepared)
        plugin_describe(prepared[0], m, plan);
    return prepared != NULL;
}

const struct accelerator qb_accelerator = {start, describe, walk_last_attention};

__attribute__((visibility("default"))) struct ggml_backend_reg *ggml_backend_init(void)
{
    static bool is_refused; /* a program may ask more than once */
    const bool is_new = !running;
    struct qb_error error;
    if (is_refused)
        return NULL;
    if (!start_for(__builtin_return_address(0), &error)) {
        is_refused = is_new;
        say("not used: %s", error.message);
        return NULL;
    }
    if (is_new)
        notice_expect();
    return &registry;
}
