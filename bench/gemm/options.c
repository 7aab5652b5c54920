#include "bench/gemm/options.h"

#include <stdio.h>

#include "bench/anatomy/matrices.h"

const char *const gemm_cache_names[GEMM_CACHE_COUNT] = {"hot", "cold"};

bool gemm_has_layout(const struct gemm_options *options, enum qb_layout layout)
{
    for (size_t i = 0; i < options->layouts.count; i++)
        if (options->layouts.values[i] == layout)
            return true;
    return false;
}

static struct gemm_shape parse_shape(const char *text)
{
    char n[32], k[32], extra;
    if (sscanf(text, "%31[0-9] %*1[xX*] %31[0-9]%c", n, k, &extra) != 2 &&
        sscanf(text, "%31[0-9] \u00D7 %31[0-9]%c", n, k, &extra) != 2)
        die("--shapes: '%s' is not NxK, such as 3072x1024 for 3072 rows of 1024", text);
    return (struct gemm_shape){cli_integer("--shapes", n, 1, MATRIX_MAX_EXTENT),
                               cli_integer("--shapes", k, 1, MATRIX_MAX_EXTENT)};
}

static void parse_shapes(const char *text, struct gemm_options *options)
{
    struct cli_list list;
    cli_split("--shapes", text, &list);
    for (size_t i = 0; i < list.count; i++) {
        const struct gemm_shape shape = parse_shape(list.items[i]);
        bool repeated = false;
        for (size_t j = 0; j < options->shape_count; j++)
            repeated |= options->shapes[j].n == shape.n && options->shapes[j].k == shape.k;
        if (!repeated)
            options->shapes[options->shape_count++] = shape;
    }
}

static struct cli_values choices(const char *flag, const char *text, const char *const *names,
                                 size_t count)
{
    return text ? cli_choices(flag, text, names, count) : (struct cli_values){0};
}

void gemm_parse_options(struct session *session, int argc, char **argv,
                        struct gemm_options *options)
{
    struct {
        const char *types, *activations, *shapes, *tokens, *isa, *layouts, *cache, *backends,
            *timeout, *scorecard;
    } given = {0};
    const struct cli_flag flags[] = {
        CLI_SESSION_FLAGS(*session),
        {"--types", NULL, "LIST", "weight types, such as q8_0,f16, or all", &given.types},
        {"--activations", NULL, "LIST", "int8, f16, bf16 or f32 (default: each backend's best)",
         &given.activations},
        {"--shapes", NULL, "LIST",
         "NxK: the model's matrices of that shape, or else synthetic ones", &given.shapes},
        {"--tokens", NULL, "LIST", "rows of activations, M (default: 1,512)", &given.tokens},
        {"--isa", NULL, "LIST", "cap the instruction set: a tier such as avx2, or all", &given.isa},
        {"--layouts", NULL, "LIST",
         "rows, blocks, panels, ordered or nbits; also times converting to them, and with nbits "
         "gathering",
         &given.layouts},
        {"--cache", NULL, "LIST", "hot or cold weights (default: cold for one token, else hot)",
         &given.cache},
        {"--backends", NULL, "LIST",
         "names or paths of plug-ins (default: native and installed peers)", &given.backends},
        {"--timeout", NULL, "SECONDS",
         "how long one call may take before it is a hang (default: 60)", &given.timeout},
        {"--scorecard", NULL, NULL, "end with native's table against the peers and the roofline",
         &given.scorecard},
        {0},
    };
    cli_parse(
        &(struct cli_command){
            .usage = "quantbench-gemm [FLAG...]",
            .summary = "Times matrix products on a model's weights. Only output that passed the "
                       "gate has a time.",
            .flags = flags,
            .examples = "quantbench-gemm --model model.gguf\n"
                        "quantbench-gemm --types q8_0,f16 --shapes 4096x4096 --tokens 1,512\n"
                        "quantbench-gemm --backends native,./mine.so --benchmark_out=gemm.json",
            .more_help = lb_print_help,
        },
        argc, argv);

    *options = (struct gemm_options){
        .types = cli_types(given.types),
        .tiers = cli_tiers(given.isa),
        .activations =
            choices("--activations", given.activations, qb_activation_names, QB_ACT_COUNT),
        .layouts = choices("--layouts", given.layouts, qb_layout_names, QB_LAYOUT_COUNT),
        .caches = choices("--cache", given.cache, gemm_cache_names, GEMM_CACHE_COUNT),
        .timeout = cli_timeout(given.timeout),
        .scorecard = given.scorecard,
    };
    if (given.tokens)
        options->tokens = cli_integers("--tokens", given.tokens, 1, GEMM_MAX_TOKENS);
    if (given.shapes)
        parse_shapes(given.shapes, options);
    if (given.backends)
        cli_split("--backends", given.backends, &options->backends);
}
