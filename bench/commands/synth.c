/* quantbench synth */
#include "loaders/synth.h"

#include "bench/base/outputs.h"
#include "bench/cli/flags.h"
#include "bench/commands/commands.h"

static void choose_types(const char *text, struct qb_synth *synth, uint32_t ids[CLI_MAX_ITEMS])
{
    enum { RECIPES = QB_RECIPE_LISTED };
    const char *names[CLI_MAX_ITEMS] = {[QB_RECIPE_MIXED] = "mixed", [QB_RECIPE_Q4_K_M] = "Q4_K_M"};
    size_t count = RECIPES;
    for (size_t i = 0; i < qb_type_count; i++)
        if (qb_type_is_packed(&qb_types[i]) ||
            qb_types[i].quantize) /* small weights are no use as integers */
            names[count++] = qb_types[i].name;

    struct cli_values chosen = cli_choices("--types", text, names, count);
    if (chosen.count == 1 && chosen.values[0] < RECIPES) {
        synth->recipe = (enum qb_recipe)chosen.values[0];
        return;
    }
    for (size_t i = 0; i < chosen.count; i++) {
        if (chosen.values[i] < RECIPES)
            die("--types: '%s' is a whole recipe, and cannot be one of a list",
                names[chosen.values[i]]);
        ids[i] = qb_type_by_name(names[chosen.values[i]])->id;
    }
    synth->recipe = QB_RECIPE_LISTED;
    synth->types = ids;
    synth->type_count = chosen.count;
}

int command_synth(int argc, char **argv)
{
    const char *path = NULL, *layers = NULL, *vocabulary = NULL, *seed = NULL, *types = "mixed";
    const struct cli_flag flags[] = {
        {"--output", "-o", "FILE", "another way to give OUT.gguf", &path},
        {"--layers", NULL, "N", "layers (default: 4; the real model has 28)", &layers},
        {"--vocabulary", "--vocab", "N", "rows of the embedding (default: 8192; real: 151669)",
         &vocabulary},
        {"--types", NULL, "LIST",
         "mixed (the default), q4_k_m, or types that matrices take in turn", &types},
        {"--seed", NULL, "N", "decides the weights (default: 1)", &seed},
        {0},
    };
    const struct cli_command command = {
        .usage = "quantbench synth OUT.gguf [FLAG...]",
        .summary = "Writes a model with Qwen3-0.6B's tensors and seeded random weights.",
        .flags = flags,
        .examples = "quantbench synth small.gguf\n"
                    "quantbench synth full.gguf --layers 28 --vocabulary 151669 --types q4_k_m\n"
                    "quantbench synth two.gguf --types q8_0,f16 --seed 7",
        .max_operands = 1,
    };
    if (cli_parse(&command, argc, argv) + (path != NULL) != 1)
        die("give one output file: %s", command.usage);
    path = path ? path : argv[1];

    struct qb_synth synth = qb_synth_defaults;
    uint32_t ids[CLI_MAX_ITEMS];
    choose_types(types, &synth, ids);
    if (layers)
        synth.layers = cli_integer("--layers", layers, 1, QB_SYNTH_MAX_LAYERS);
    if (vocabulary)
        synth.vocabulary = cli_integer("--vocabulary", vocabulary, 1, QB_SYNTH_MAX_VOCABULARY);
    if (seed)
        synth.seed = cli_integer("--seed", seed, 0, UINT64_MAX);

    struct qb_error error;
    output_claim(NULL, path, OUTPUT_SYNTHETIC_MODEL);
    if (!qb_synth_write(&synth, path, &error))
        die("%s", error.message);
    tell("wrote %s", path);
    return STATUS_OK;
}
