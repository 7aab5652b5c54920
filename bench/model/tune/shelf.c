#include "bench/model/tune/shelf.h"

#include <unistd.h>

#include "bench/base/outputs.h"
#include "bench/model/runtime/files.h"
#include "bench/model/runtime/imatrix.h"

static const char *const ladder[] = {"f16",    "int8",   "q6_k", "q5_k_m", "q5_0",  "q4_k_m",
                                     "q4_k_s", "iq4_nl", "q4_0", "iq4_xs", "q3_k_m"};

static const struct config *config_named(const char *name)
{
    const struct config *config = configs;
    while (!g_str_equal(config->name, name))
        config++;
    return config;
}

static bool is_wanted(const struct model_options *options, const struct config *config)
{
    bool is_named = !options->configs.count;
    for (size_t i = 0; i < options->configs.count; i++)
        is_named |= g_strcmp0(configs[options->configs.values[i]].format, config->format) == 0;
    return is_named;
}

/* From a quantized file, a type of its size or more would restore no accuracy. */
static bool shrinks(const struct config *config, const struct network *network)
{
    const size_t bytes = config_model_bytes(&configs[CONFIG_AS_STORED], network);
    return !config_is_format_of(config, network) && !config_is_lossless(config, network) &&
           (!network_is_quantized(network) ||
            config_model_bytes(config, network) < bytes / 32 * 31);
}

static struct ware *ware_of_user(const struct network *network)
{
    struct ware *ware = g_new0(struct ware, 1);
    ware->entrant =
        (struct entrant){network, &configs[CONFIG_AS_STORED], .offer.is_the_file = true,
                         .name = interned("as-stored:%s", network->name),
                         .weight_bytes = config_model_bytes(&configs[CONFIG_AS_STORED], network)};
    ware->name = ware->path = network->file.shards[0].path;
    return ware;
}

static struct ware *plan_ware(const struct shelf *shelf, const struct config *config,
                              const char *imatrix, const char *folder)
{
    const struct network *reference = shelf->conditions->reference;
    struct ware *ware = g_new0(struct ware, 1);
    ware->entrant = (struct entrant){reference,
                                     config,
                                     {.plugin = shelf->conditions->plain_runtime},
                                     .name = config->name,
                                     .imatrix = config_takes_imatrix(config) ? imatrix : NULL,
                                     .weight_bytes = config_model_bytes(config, reference)};
    ware->name = converted_name(&ware->entrant, folder);
    FOR_EACH_IN(struct ware *, given, shelf->wares)
        if (!qb_output_spares(ware->name, given->name, &(struct qb_error){""})) {
            g_free(ware); /* an earlier run made it, and it competes as it is */
            return given;
        }
    g_ptr_array_add(shelf->wares, ware);
    output_claim("--output", ware->name, OUTPUT_CONVERTED_MODEL);
    return ware;
}

/* The user's, or where ours will be kept; NULL if there are no words to make one from. */
static const char *name_imatrix(struct shelf *shelf, const char *folder)
{
    const struct conditions *conditions = shelf->conditions;
    if (conditions->options->imatrix)
        return shelf->imatrix = imatrix_open(conditions);
    if (!conditions->texts->sample.count)
        return NULL;
    const char *name =
        interned("%s/%s.imatrix.gguf", folder, converted_stem(conditions->reference));
    output_open(&shelf->imatrix_output, name, OUTPUT_IMATRIX);
    return name;
}

/* The user's file of that format, or NULL. */
static struct ware *given_as(const struct shelf *shelf, const struct config *config)
{
    FOR_EACH_IN(struct ware *, ware, shelf->wares)
        if (ware->entrant.offer.is_the_file && config_is_format_of(config, ware->entrant.network))
            return ware;
    return NULL;
}

void shelf_open(struct shelf *shelf, const struct conditions *conditions,
                const struct models *models, const char *folder)
{
    const struct network *reference = conditions->reference;
    const struct config *stock = config_named("q4_k_m");
    *shelf = (struct shelf){conditions, .wares = g_ptr_array_new_with_free_func(g_free)};
    const char *imatrix = name_imatrix(shelf, folder);
    for (size_t i = 0; i < models->count; i++)
        g_ptr_array_add(shelf->wares, ware_of_user(&models->networks[i]));
    shelf->baseline = given_as(shelf, stock);
    if (!shelf->baseline && shrinks(stock, reference))
        shelf->baseline = plan_ware(shelf, stock, NULL, folder);
    if (!shelf->baseline)
        shelf->baseline = shelf->wares->pdata[reference - models->networks];
    shelf->likeliest = shelf->baseline;

    for (size_t i = 0; i < QB_COUNT(ladder); i++) {
        const struct config *config = config_named(ladder[i]);
        const bool is_new = (imatrix && config_takes_imatrix(config)) ||
                            (!given_as(shelf, config) && config != stock);
        if (!is_new || !is_wanted(conditions->options, config) || !shrinks(config, reference))
            continue;
        struct ware *ware = plan_ware(shelf, config, imatrix, folder);
        shelf->likeliest = config == stock ? ware : shelf->likeliest;
    }
}

void shelf_close(struct shelf *shelf)
{
    FOR_EACH_IN(struct ware *, ware, shelf->wares)
        shelf_drop(ware);
    qb_output_discard(&shelf->imatrix_output);
    g_ptr_array_unref(shelf->wares);
}

/* A worker can only write it under a name, which it then gives up. */
static bool make_imatrix(struct shelf *shelf, struct gate_verdict *verdict)
{
    const struct conditions *conditions = shelf->conditions;
    const char *written = conditions->options->save_imatrix;
    const struct launch launch = {conditions, &(struct worker){.plugin = conditions->plain_runtime},
                                  .path = conditions->reference->file.shards[0].path};
    if (!imatrix_make(&launch, verdict))
        return false;
    g_autoptr(GMappedFile) file = g_mapped_file_new(written, false, NULL);
    unlink(written);
    FILE *stream = shelf->imatrix_output.stream;
    if (!file ||
        !fwrite(g_mapped_file_get_contents(file), g_mapped_file_get_length(file), 1, stream) ||
        fflush(stream) != 0)
        return gate_skip(verdict, "%s cannot be written", shelf->imatrix_output.path);
    shelf->imatrix = interned("/proc/%d/fd/%d", getpid(), fileno(stream));
    return true;
}

bool shelf_make(struct shelf *shelf, struct ware *ware, struct gate_verdict *verdict)
{
    if (ware->path)
        return true;
    if (ware->entrant.imatrix && !shelf->imatrix && !make_imatrix(shelf, verdict))
        return false;
    struct entrant maker = ware->entrant;
    maker.imatrix = maker.imatrix ? shelf->imatrix : NULL;
    output_open(&ware->output, ware->name, OUTPUT_CONVERTED_MODEL);
    ware->path =
        converted_make(&ware->output, &maker, false, shelf->conditions->topology->usable_cores);
    ware->entrant.weight_bytes = maker.weight_bytes;
    return ware->path || gate_include(verdict, &maker.verdict);
}

void shelf_drop(struct ware *ware)
{
    qb_output_discard(&ware->output);
    if (!ware->entrant.offer.is_the_file)
        ware->path = NULL;
}

void shelf_keep(struct shelf *shelf, struct ware *ware)
{
    if (ware->output.stream)
        output_commit(&ware->output, OUTPUT_CONVERTED_MODEL);
    if (ware->entrant.imatrix && shelf->imatrix_output.stream)
        output_commit(&shelf->imatrix_output, OUTPUT_IMATRIX);
}
