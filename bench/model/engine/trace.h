/* What some tokens leave behind in a model. */
#ifndef QB_BENCH_MODEL_ENGINE_TRACE_H
#define QB_BENCH_MODEL_ENGINE_TRACE_H

#include <stdint.h>
#include <stdlib.h>

enum { TRACE_NO_TOKEN = -1 };

/* It may have no layers, and any of the arrays after `rows` may be NULL. */
struct trace {
    size_t layers, width;
    size_t *starts; /* the first row after each layer, then of the final state, then the end */
    float *rows;
    size_t tokens, vocabulary;
    float *logits;
    int32_t *next; /* for each row of logits, the token that perplexity is taken of */

    size_t unrated_rows; /* at the start of the final state: they are there only to be ranked */
    float *embeddings;   /* an encoder's, for each sequence */
    float *scores;       /* a reranker's, likewise */
};

static inline float *trace_row(const struct trace *trace, size_t row)
{
    return trace->rows + row * trace->width;
}

static inline void trace_free(struct trace *trace)
{
    free(trace->starts);
    free(trace->rows);
    free(trace->logits);
    free(trace->next);
    free(trace->embeddings);
    free(trace->scores);
    *trace = (struct trace){0};
}

#endif
