/* quantbench-gemm's own flags. */
#include <stdio.h>

#include "bench/gemm/gemm_run.h"

static struct gemm_shape parse_shape(const char *text)
{
    char n[32], k[32], extra;
    if (sscanf(text, "%31[0-9] %*1[xX*] %31[0-9]%c", n, k, &extra) != 2 &&
        sscanf(text, "%31[0-9] \u00D7 %31[0-9]%c", n, k, &extra) != 2)
        die("--shapes: '%s' is not NxK, such as 3072x1024 for 3072 rows of 1024", text);
    return (struct gemm_shape){cli_integer("--shapes", n, 1, MATRIX_MAX_EXTENT),
                               cli_integer("--shapes", k, 1, MATRIX_MAX_EXTENT)};
}

static void read_shapes(struct gemm_options *options)
{
    const struct cli_list *list = flag_list("--shapes");
    for (size_t i = 0; i < list->count; i++) {
        const struct gemm_shape shape = parse_shape(list->items[i]);
        bool repeated = false;
        for (size_t j = 0; j < options->shape_count; j++)
            repeated |= options->shapes[j].n == shape.n && options->shapes[j].k == shape.k;
        if (!repeated)
            options->shapes[options->shape_count++] = shape;
    }
}

void gemm_read_options(struct gemm_options *options)
{
    *options = (struct gemm_options){
        .types = cli_types(flag_text("--types")),
        .activations = flag_choices("--activations", qb_activation_names, QB_ACT_COUNT),
        .layouts = flag_choices("--layouts", qb_layout_names, QB_LAYOUT_COUNT),
        .caches = flag_choices("--cache", warmth_names, WARMTH_COUNT),
        .tokens = flag_integers("--tokens"),
    };
    read_shapes(options);
}
