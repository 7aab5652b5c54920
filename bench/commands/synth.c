/* quantbench synth */
#include "loaders/synth.h"

#include "bench/base/outputs.h"
#include "bench/cli/flags.h"
#include "bench/commands/commands.h"

static void choose_types(struct qb_synth *synth, uint32_t ids[CLI_MAX_ITEMS])
{
    enum { RECIPES = QB_RECIPE_LISTED };
    const char *names[CLI_MAX_ITEMS] = {[QB_RECIPE_MIXED] = "mixed", [QB_RECIPE_Q4_K_M] = "Q4_K_M"};
    size_t count = RECIPES;
    for (size_t i = 0; i < qb_type_count; i++)
        if (qb_type_is_packed(&qb_types[i]) ||
            qb_types[i].quantize) /* small weights are no use as integers */
            names[count++] = qb_types[i].name;

    struct cli_values chosen = flag_choices("--types", names, count);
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
    if (flags_parse("synth", argc, argv) + flag_given("--output") != 1)
        die("give one output file: quantbench synth OUT.gguf");
    const char *path = flag_given("--output") ? flag_text("--output") : argv[1];
    struct qb_synth synth = {.layers = flag_integer("--layers"),
                             .vocabulary = flag_integer("--vocabulary"),
                             .seed = flag_integer("--seed")};
    uint32_t ids[CLI_MAX_ITEMS];
    choose_types(&synth, ids);

    struct qb_error error;
    output_claim(NULL, path, OUTPUT_SYNTHETIC_MODEL);
    if (!qb_synth_write(&synth, path, &error))
        die("%s", error.message);
    tell("wrote %s", path);
    return STATUS_OK;
}
