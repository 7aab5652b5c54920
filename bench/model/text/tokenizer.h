/* A file's own tokenizer, in a runtime. It never sees much more of a text than is used. */
#ifndef QB_BENCH_MODEL_TEXT_TOKENIZER_H
#define QB_BENCH_MODEL_TEXT_TOKENIZER_H

#include "bench/host/worker.h"
#include "bench/model/network.h"
#include "bench/model/text/tokens.h"

struct tokenizer {
    struct worker worker; /* to be closed */
    const char *path;
    struct runtime_vocabulary vocabulary;
    struct gate_verdict verdict; /* once it has failed, nothing more is added */
};

struct tokenizer tokenizer_open(const struct plugin *runtime, const struct network *network);

/* Both add a sequence of at most `limit` tokens, and return whether there was more. */

/* The text's first tokens. */
bool tokenizer_add_start(struct tokenizer *tokenizer, const char *text, size_t limit,
                         struct tokens *tokens);
/* A text, or with a `document` a reranker's pair, in its whole frame of special tokens or template,
 * as the end of that is what many models score. To fit, the texts are cut, the longer first. */
bool tokenizer_add_framed(struct tokenizer *tokenizer, const char *text, const char *document,
                          size_t limit, struct tokens *tokens);

#endif
