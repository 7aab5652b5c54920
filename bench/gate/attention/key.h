/* The answer key for a benchmark's attention under one declared rounding: a few base queries for
 * each KV head, and what the oracle says of them at every token. Each head of each token of a call
 * is one of those, so all of its output can be checked at little cost. */
#ifndef QB_BENCH_GATE_ATTENTION_KEY_H
#define QB_BENCH_GATE_ATTENTION_KEY_H

#include "bench/gate/attention/oracle.h"
#include "bench/gate/findings.h"

/* The last `tokens` of `depth` positions attend under a causal mask. */
struct attention_shape {
    uint32_t type;
    size_t heads, kv_heads, head_size, depth, tokens;
};

/* `cache` is a matrix of 2 * depth rows, k's and then v's, that each hold all KV heads, as in
 * llama.cpp. q and the mask are dense. */
struct qb_attention attention_of_shape(const struct attention_shape *shape, const void *q,
                                       const void *cache, const void *mask);

/* Timed calls use only the first few, whose scores are spread as a model's are. */
enum { KEY_QUERIES = 8, KEY_TIMED_QUERIES = 4 };

/* The head of one block of memory without pointers, which processes can share. */
struct attention_key {
    struct attention_shape shape;
    uint64_t seed;
    struct attention_rounding declared;
};

size_t attention_key_bytes(const struct attention_shape *shape);

/* Fills attention_key_bytes() at `key`, whose head is set. More than one thread ends the process's
 * OpenMP pool. */
void attention_key_make(struct attention_key *key, const void *cache, size_t threads);

const float *attention_key_query(const struct attention_key *key, size_t kv_head, size_t query);
struct expected_row attention_key_answer(const struct attention_key *key, size_t kv_head,
                                         size_t query, size_t token);

#endif
