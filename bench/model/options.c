#include <strings.h>

#include "bench/cli/kernel_flags.h"
#include "bench/model/model_run.h"
#include "profiles/system.h"

/* The mean position of llama-bench's 128 generated tokens. */
enum { DEFAULT_CONTEXT = 64 };

/* A cosine can miss the damage to a model whose hidden state has a few huge values, as GPT-2's has,
 * and to a reranker's order. In other models, a cosine of 0.99 goes with figures near these. */
static const double default_max_kl = 0.1, default_min_ranking = 0.95;

static struct cli_values parse_configs(const char *text)
{
    const char *names[CONFIG_COUNT];
    for (size_t i = 0; i < CONFIG_COUNT; i++)
        names[i] = configs[i].name;
    return cli_choices("--configs", text, names, CONFIG_COUNT);
}

static size_t parse_layers(const char *flag, const char *text)
{
    if (text && strcasecmp(text, "all") == 0)
        return NETWORK_MAX_LAYERS;
    return text ? cli_integer(flag, text, 1, NETWORK_MAX_LAYERS) : 0;
}

struct given {
    const char *configs, *tokens, *backends, *min_cosine, *layers, *resident, *max_memory, *context,
        *quality_tokens, *timeout, *fit_in, *max_kl, *min_ranking;
};

static void interpret(const struct given *given, struct model_options *options)
{
    options->all_configs = given->configs && strcasecmp(given->configs, "all") == 0;
    if (given->configs && !options->all_configs)
        options->configs = parse_configs(given->configs);
    if (given->tokens)
        options->tokens = cli_integers("--tokens", given->tokens, 1, TOKENS_MAX);
    if (given->backends)
        cli_split("--backends", given->backends, &options->backends);
    if (options->text && options->token_file)
        die("give --text or --token-file, not both");
    options->min_cosine =
        given->min_cosine ? cli_number("--min-cosine", given->min_cosine, -1, 1) : 0.99;
    options->max_kl = default_max_kl;
    if (given->max_kl)
        options->max_kl = cli_number("--max-kl", given->max_kl, 0, 1000);
    options->min_ranking = default_min_ranking;
    options->requires_ranking = given->min_ranking != NULL;
    if (given->min_ranking)
        options->min_ranking = cli_number("--min-ranking", given->min_ranking, -1, 1);
    options->layers = parse_layers("--layers", given->layers);
    options->resident = parse_layers("--resident", given->resident);
    options->max_memory = given->max_memory ? cli_bytes("--max-memory", given->max_memory)
                                            : qb_available_memory() / 4 * 3;
    options->fit_in = given->fit_in ? cli_bytes("--fit-in", given->fit_in) : qb_available_memory();
    options->context =
        given->context ? cli_integer("--context", given->context, 0, TOKENS_MAX) : DEFAULT_CONTEXT;
    if (given->quality_tokens)
        options->quality_tokens =
            cli_integer("--quality-tokens", given->quality_tokens, 1, TOKENS_MAX);
    options->timeout = cli_timeout(given->timeout);
}

void model_parse_options(struct session *session, int argc, char **argv,
                         struct model_options *options)
{
    struct given given = {0};
    const struct cli_flag flags[] = {
        CLI_SESSION_FLAGS(*session),
        {"--reference", NULL, "FILE",
         "what quality is measured against, and configurations are made from (default: the most "
         "precise --model)",
         &options->reference},
        {"--configs", NULL, "LIST",
         "as-stored, f32, f16, bf16, bf16-bf16, int8, int8-f16, q4_0, q4_k, q6_k, q4_k_m, q5_k_m "
         "or all (default: all for one --model, as-stored for several)",
         &given.configs},
        {"--tokens", NULL, "LIST",
         "prompt lengths, and 1 for generation (default: 1,512; 512 for an encoder)",
         &given.tokens},
        {"--backends", NULL, "LIST",
         "native, llama.cpp, paths of plug-ins, or llama.cpp+BACKEND for one inside llama.cpp "
         "(default: native, and if they are built llama.cpp and llama.cpp+native)",
         &given.backends},
        {"--min-cosine", NULL, "C", "the least quality to recommend (default: 0.99)",
         &given.min_cosine},
        {"--max-kl", NULL, "NATS", "the most divergence to recommend (default: 0.1)",
         &given.max_kl},
        {"--min-ranking", NULL, "TAU",
         "the least Kendall's tau to recommend (default: 0.95 where it is measured)",
         &given.min_ranking},
        {"--text", NULL, "FILE", "text to measure quality on; it takes llama.cpp's tokenizer",
         &options->text},
        {"--ranking", NULL, "FILE", "queries and documents to rank, as JSON Lines",
         &options->ranking},
        {"--keep", NULL, "DIR", "keep the files that llama.cpp's quantizer makes", &options->keep},
        {"--layers", NULL, "N", "measure quality on the first N layers only, and time at most N",
         &given.layers},
        {"--resident", NULL, "N",
         "how many layers to time, or all (default: more than the caches hold)", &given.resident},
        {"--max-memory", NULL, "SIZE", "such as 6G (default: three quarters of what is available)",
         &given.max_memory},
        {"--fit-in", NULL, "SIZE",
         "recommend only what fits whole in this much memory (default: what is available)",
         &given.fit_in},
        {"--context", NULL, "N", "tokens before a generated one (default: 64)", &given.context},
        {"--token-file", NULL, "FILE", "token ids to use (default: sampled from the reference)",
         &options->token_file},
        {"--quality-tokens", NULL, "N",
         "how many tokens quality is measured on (default: 128, all of --token-file, or up to 2048 "
         "of a text)",
         &given.quality_tokens},
        {"--save-tokens", NULL, "FILE", "write the token ids", &options->save_tokens},
        {"--save-logits", NULL, "FILE", "write the f32 reference's logits, as a .npy array",
         &options->save_logits},
        {"--timeout", NULL, "SECONDS",
         "how long one product may take before it is a hang (default: 60)", &given.timeout},
        {0},
    };
    cli_parse(
        &(struct cli_command){
            .usage = "quantbench-model [FLAG...]",
            .summary = "Runs a whole model in each weight format, and names the fastest that is "
                       "right and accurate enough.\nRepeat --model to compare files of one model.",
            .flags = flags,
            .examples = "quantbench-model --model model-f16.gguf\n"
                        "quantbench-model -m model-f16.gguf --backends llama.cpp --text mine.txt\n"
                        "quantbench-model -m q4_k_m.gguf -m q5_k_m.gguf -m q8_0.gguf\n"
                        "quantbench-model --configs f16,int8 --tokens 512,2048 --min-cosine 0.999",
            .more_help = lb_print_help,
            .repeatable = "--model",
            .repeats = &options->models,
        },
        argc, argv);
    interpret(&given, options);
    session->model_flag = options->models.count ? options->models.items[0] : options->reference;
}
