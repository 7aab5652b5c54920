#include "bench/model/tokens.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/cli/flags.h"
#include "bench/model/pass.h"
#include "kernels/memory.h"
#include "kernels/random.h"

static const float temperature = 0.8F;

/* The file's text, without a byte-order mark, and with UTF-16 narrowed to its ASCII. */
static char *read_text(const char *path)
{
    FILE *file = fopen(path, "re");
    char *text = cli_allocate(TOKENS_MAX_FILE_BYTES + 1, 1);
    const size_t size = file ? fread(text, 1, TOKENS_MAX_FILE_BYTES + 1, file) : 0;
    if (!file || ferror(file))
        cli_die("--token-file %s: %s", path, strerror(errno));
    fclose(file);
    if (size > TOKENS_MAX_FILE_BYTES)
        cli_die("--token-file %s: it is larger than %d bytes", path, TOKENS_MAX_FILE_BYTES);
    const bool wide = memcmp(text, "\xFF\xFE", 2) == 0 || memcmp(text, "\xFE\xFF", 2) == 0;
    size_t length = 0;
    for (size_t i = wide ? 2 : memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0; i < size; i++)
        if (text[i] || !wide)
            text[length++] = (char)(text[i] ? text[i] : '?');
    text[length] = '\0';
    return text;
}

struct tokens tokens_read(const char *path, size_t vocabulary)
{
    static const char separators[] = " \t\r\n,;[]";
    struct tokens tokens = {cli_allocate(TOKENS_MAX, sizeof(uint32_t)), 0};
    char *text = read_text(path), *rest, *end;
    for (char *word = strtok_r(text, separators, &rest); word;
         word = strtok_r(NULL, separators, &rest)) {
        const unsigned long long id = strtoull(word, &end, 10);
        if (!isdigit((unsigned char)*word) || *end)
            cli_die("--token-file %s: '%.40s' is not a token id; give numbers, as "
                    "`llama-tokenize --ids` prints them",
                    path, word);
        if (id >= vocabulary)
            cli_die("--token-file %s: the id %.40s is beyond the model's %zu tokens", path, word,
                    vocabulary);
        if (tokens.count == TOKENS_MAX)
            cli_die("--token-file %s: it has more than %d ids", path, TOKENS_MAX);
        tokens.ids[tokens.count++] = (uint32_t)id;
    }
    free(text);
    if (!tokens.count)
        cli_die("--token-file %s: it holds no token id", path);
    return tokens;
}

struct tokens tokens_draw(const struct network *network, size_t count, uint64_t seed)
{
    struct tokens tokens = {cli_allocate(count, sizeof(uint32_t)), count};
    struct qb_random random = qb_random_stream(seed, 0);
    for (size_t i = 0; i < count; i++)
        tokens.ids[i] = (uint32_t)qb_random_below(&random, qb_max(network->embedding.n, 1));
    uint64_t first;
    if (qb_gguf_natural(&network->file, "tokenizer.ggml.bos_token_id", &first) &&
        first < network->embedding.n)
        tokens.ids[0] = (uint32_t)first;
    return tokens;
}

/* Overwrites the logits with their weights. */
static uint32_t pick(float *logits, size_t count, struct qb_random *random)
{
    float largest = -INFINITY;
    double total = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmaxf(largest, logits[i]);
    for (size_t i = 0; i < count; i++)
        total += logits[i] = expf((logits[i] - largest) / temperature);
    double left = total * qb_random_uniform(random);
    uint32_t id = 0;
    while (id + 1 < count && (left -= logits[id]) >= 0)
        id++;
    return id;
}

bool tokens_sample(struct tokens *tokens, struct instance *instance, size_t layers, size_t threads,
                   uint64_t seed, struct gate_verdict *verdict)
{
    const struct network *network = instance->network;
    size_t *order = cli_allocate(layers, sizeof *order);
    for (size_t i = 0; i < layers; i++)
        order[i] = i;
    float *row = cli_allocate(network->shape.hidden, sizeof *row);
    struct pass step = {
        .job = {.threads = threads,
                .passes = 1,
                .tokens = 1,
                .capacity = tokens->count,
                .layers = layers,
                .head_tokens = 1,
                .input_rows = 1},
        .layers = order,
        .head = network->head,
        .input = row,
        .logits = cli_allocate(network->head.n, sizeof(float)),
    };
    struct qb_random random = qb_random_stream(seed, 1);
    bool ran = true;
    for (size_t i = 1; ran && i < tokens->count; i++) {
        step.job.position = i - 1;
        instance_embed(instance, &tokens->ids[i - 1], 1, row);
        ran = pass_run(instance, &step, verdict);
        tokens->ids[i] = pick(step.logits, network->head.n, &random);
    }
    free(step.logits);
    free(row);
    free(order);
    return ran;
}
