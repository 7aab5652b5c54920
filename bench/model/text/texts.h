/* The tokens that quality is measured on: the user's words or ours, or ids from a file. */
#ifndef QB_BENCH_MODEL_TEXT_TEXTS_H
#define QB_BENCH_MODEL_TEXT_TEXTS_H

#include "bench/host/plugins.h"
#include "bench/model/network.h"
#include "bench/model/text/corpus.h"
#include "bench/model/text/tokens.h"

struct model_options;

struct text {
    struct tokens tokens;
    struct ranking_set ranking; /* whose texts are the first sequences; it may be empty */
    size_t unrated_sequences;   /* at the start, that are only ranked */
    size_t cut_sequences;
    bool has_perplexity;
};

struct texts {
    struct text full;            /* with a decoder's text in windows, as llama-perplexity has it */
    struct text brief;           /* less of it, and by default the same on every machine */
    struct tokens sample;        /* for an importance matrix, if one is made: none is rated */
    size_t vocabulary;           /* by the tokenizer; 0 without one */
    struct gate_verdict verdict; /* failed if the runtime cannot read the file, or the text */
};

/* How many of a decoder's window are rated, at its end: the second half, up to a limit. */
size_t texts_rated_in(size_t window);

/* Without a `runtime` to tokenize, llama.cpp is borrowed for the user's words. Exits on bad input.
 */
struct texts texts_open(const struct network *reference, const struct plugin *runtime,
                        const struct model_options *options, struct lb_suite *suite, uint64_t seed);
void texts_close(struct texts *texts);

#endif
