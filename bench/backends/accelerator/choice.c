#include "bench/backends/accelerator/choice.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/accelerator/tables.h"
#include "kernels/types.h"

#define VARIABLE "QUANTBENCH_LEAVE"

static regex_t pattern;
static bool has_pattern;
static const char *_Atomic reason;

bool choice_read(struct qb_error *error)
{
    const char *text = getenv(VARIABLE);
    if (has_pattern)
        regfree(&pattern);
    has_pattern = text && *text;
    const int fault = has_pattern ? regcomp(&pattern, text, REG_EXTENDED | REG_NOSUB) : 0;
    if (!fault)
        return true;
    char cause[128];
    regerror(fault, &pattern, cause, sizeof cause);
    has_pattern = false;
    return qb_fail(error, VARIABLE " is no regular expression: %s", cause);
}

static bool because(const char *clause)
{
    reason = clause;
    return true;
}

static bool is_named(const char *name)
{
    return regexec(&pattern, name, 0, NULL, 0) == 0 && because(VARIABLE " names it");
}

/* llama.cpp lends weights in host memory to a GPU for long prompts, which it cannot do with ours.
 */
static bool yields_to_gpu(void)
{
    for (size_t i = 0; i < ggml_backend_dev_count(); i++) {
        const int type = ggml_backend_dev_type(ggml_backend_dev_get(i));
        if (type != ggml_backend_dev_type(cpu_device()) && type != layout.accelerator)
            return because("it has a GPU (" VARIABLE "=none overrules that)");
    }
    return false;
}

/* ggml offers this type of buffer only where it can use AMX. */
static struct ggml_backend_buffer_type *amx_buffer_type(void)
{
    struct ggml_backend_buffer_type **(*list)(struct ggml_backend_device *);
    *(void **)&list = cpu_function("ggml_backend_dev_get_extra_bufts");
    for (struct ggml_backend_buffer_type **type = list ? list(cpu_device()) : NULL; type && *type;
         type++)
        if (strcmp(ggml_backend_buft_name(*type), "AMX") == 0)
            return *type;
    return NULL;
}

/* Asks ggml about a product with these weights, as if they were in that buffer. */
static bool yields_to_amx(const struct ggml_tensor *weights)
{
    struct ggml_backend_buffer_type *amx = amx_buffer_type();
    struct ggml_context *context =
        amx ? ggml_init((struct ggml_init_params){3 * ggml_tensor_overhead(), NULL, true}) : NULL;
    if (!context)
        return false;
    struct ggml_tensor *w = ggml_new_tensor_2d(context, weights->type, weights->ne[0],
                                               weights->ne[1]),
                       *x = ggml_new_tensor_2d(context, QB_F32, weights->ne[0], 512);
    w->buffer = ggml_backend_buft_alloc_buffer(amx, 0);
    const bool takes = ggml_backend_dev_supports_op(cpu_device(), ggml_mul_mat(context, w, x));
    ggml_backend_buffer_free(w->buffer);
    ggml_free(context);
    return takes && because("it has AMX (" VARIABLE "=none overrules that)");
}

/* ggml's AMX code has no products of experts, and no attention. */
bool choice_leaves_weights(const struct ggml_tensor *weights)
{
    if (has_pattern)
        return is_named(weights->name);
    return yields_to_gpu() || (weights->ne[2] == 1 && yields_to_amx(weights));
}

bool choice_leaves_attention(void)
{
    return has_pattern ? is_named("attention") : yields_to_gpu();
}

const char *choice_reason(void)
{
    return reason;
}
