#include "bench/model/options.h"

#include <strings.h>

#include "bench/model/config.h"
#include "profiles/system.h"

/* "q8_0" is llama.cpp's name for "int8". */
static struct cli_values read_configs(void)
{
    const char *names[CONFIG_COUNT + 1] = {[CONFIG_COUNT] = "q8_0"};
    for (size_t i = 0; i < CONFIG_COUNT; i++)
        names[i] = configs[i].name;
    const struct cli_values named = flag_choices("--configs", names, QB_COUNT(names));
    struct cli_values chosen = {0};
    bool has_int8 = false;
    for (size_t i = 0; i < named.count; i++) {
        const size_t config = named.values[i] == CONFIG_COUNT ? CONFIG_INT8 : named.values[i];
        if (config != CONFIG_INT8 || !has_int8)
            chosen.values[chosen.count++] = config;
        has_int8 |= config == CONFIG_INT8;
    }
    return chosen;
}

static size_t read_layers(const char *flag)
{
    const char *text = flag_text(flag);
    if (text && strcasecmp(text, "all") == 0)
        return NETWORK_MAX_LAYERS;
    return text ? cli_integer(flag, text, 1, NETWORK_MAX_LAYERS) : 0;
}

void model_read_options(struct session *session, struct model_options *options)
{
    *options = (struct model_options){
        .models = *flag_list("--model"),
        .backends = *flag_list("--backends"),
        .all_configs = flag_given("--configs") && strcasecmp(flag_text("--configs"), "all") == 0,
        .tokens = flag_integers("--tokens"),
        .reference = flag_text("--reference"),
        .text = flag_text("--text"),
        .ranking = flag_text("--ranking"),
        .keep = flag_text("--keep"),
        .token_file = flag_text("--token-file"),
        .save_tokens = flag_text("--save-tokens"),
        .save_logits = flag_text("--save-logits"),
        .imatrix = flag_text("--imatrix"),
        .save_imatrix = flag_text("--save-imatrix"),
        .min_cosine = flag_number("--min-cosine"),
        .max_kl = flag_number("--max-kl"),
        .min_ranking = flag_number("--min-ranking"),
        .has_threads = flag_given("--threads"),
        .requires_ranking = flag_given("--min-ranking"),
        .layers = read_layers("--layers"),
        .resident = read_layers("--resident"),
        .max_memory = flag_given("--max-memory") ? flag_integer("--max-memory")
                                                 : qb_available_memory() / 4 * 3,
        .fit_in = flag_given("--fit-in") ? flag_integer("--fit-in") : qb_available_memory(),
        .context = flag_integer("--context"),
        .quality_tokens = flag_integer("--quality-tokens"),
        .timeout = flag_number("--timeout"),
    };
    if (!options->all_configs)
        options->configs = read_configs();
    if (!session->model_flag)
        session->model_flag = options->reference;
}
