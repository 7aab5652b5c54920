#include <assert.h>
#include <strings.h>

#include "bench/model/model_run.h"
#include "profiles/system.h"

static_assert((int)CLI_MAX_TOKENS <= (int)TOKENS_MAX, "the flags keep to the limit");

static struct cli_values read_configs(void)
{
    const char *names[CONFIG_COUNT];
    for (size_t i = 0; i < CONFIG_COUNT; i++)
        names[i] = configs[i].name;
    return flag_choices("--configs", names, CONFIG_COUNT);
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
        .min_cosine = flag_number("--min-cosine"),
        .max_kl = flag_number("--max-kl"),
        .min_ranking = flag_number("--min-ranking"),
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
    if (options->text && options->token_file)
        die("give --text or --token-file, not both");
    if (!session->model_flag)
        session->model_flag = options->reference;
}
