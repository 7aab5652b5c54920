#include "bench/gate/attention/key.h"

#include <math.h>
#include <omp.h>

#include "bench/gate/attention/queries.h"

struct qb_attention attention_of_shape(const struct attention_shape *shape, const void *q,
                                       const void *cache, const void *mask)
{
    const size_t width = shape->head_size, depth = shape->depth, tokens = shape->tokens;
    const size_t q_bytes = width * sizeof(float), mask_bytes = depth * sizeof(uint16_t);
    const size_t head_bytes = qb_type_bytes(qb_type_by_id(shape->type), width);
    const size_t half = depth * shape->kv_heads * head_bytes;
    struct qb_attention attention = {
        .size = sizeof attention,
        .q = {q, QB_F32, width, tokens, shape->heads, 1, shape->heads * q_bytes, q_bytes,
              tokens * shape->heads * q_bytes},
        .k = {cache, shape->type, width, depth, shape->kv_heads, 1, shape->kv_heads * head_bytes,
              head_bytes, half},
        .mask = {mask, QB_F16, depth, tokens, 1, 1, mask_bytes, tokens * mask_bytes,
                 tokens * mask_bytes},
        .depth = depth,
        .scale = 1 / sqrtf((float)width),
    };
    attention.v = attention.k;
    attention.v.data = (const uint8_t *)cache + half;
    return attention;
}

/* After the head: for each KV head a table of answers and one of bounds, then all the queries. */
static size_t table_length(const struct attention_shape *shape)
{
    return shape->tokens * KEY_QUERIES * shape->head_size;
}

static double *answers_of(const struct attention_key *key, size_t kv_head)
{
    return (double *)(key + 1) + 2 * kv_head * table_length(&key->shape);
}

size_t attention_key_bytes(const struct attention_shape *shape)
{
    return sizeof(struct attention_key) +
           shape->kv_heads * (2 * table_length(shape) * sizeof(double) +
                              KEY_QUERIES * shape->head_size * sizeof(float));
}

const float *attention_key_query(const struct attention_key *key, size_t kv_head, size_t query)
{
    return (const float *)answers_of(key, key->shape.kv_heads) +
           (kv_head * KEY_QUERIES + query) * key->shape.head_size;
}

struct expected_row attention_key_answer(const struct attention_key *key, size_t kv_head,
                                         size_t query, size_t token)
{
    const double *value =
        answers_of(key, kv_head) + (token * KEY_QUERIES + query) * key->shape.head_size;
    return (struct expected_row){value, value + table_length(&key->shape), NULL, 1};
}

static float deviation_of(const struct query_keys *keys)
{
    float values[ATTENTION_MAX_WIDTH], squares = 0;
    qb_decode(keys->type, keys->target, keys->width, values);
    for (size_t i = 0; i < keys->width; i++)
        squares += values[i] * values[i];
    return sqrtf(squares / (float)keys->width);
}

/* The dominant score is at the last position, which only the last token may see. */
static void make_queries(const struct attention_key *key, const struct qb_rows *k, size_t kv_head)
{
    static const enum query_kind kinds[KEY_QUERIES] = {
        [KEY_TIMED_QUERIES] = QUERY_REALISTIC, QUERY_EQUAL, QUERY_DOMINANT, QUERY_LARGE};
    struct qb_random random = qb_random_stream(~key->seed, kv_head);
    struct query_keys keys = {qb_type_by_id(k->type), k->width, 0,
                              (const uint8_t *)k->data + (k->rows - 1) * k->row_stride +
                                  kv_head * k->head_stride};
    keys.deviation = deviation_of(&keys);
    for (size_t query = 0; query < KEY_QUERIES; query++)
        attention_query(kinds[query], &keys, &random,
                        (float *)attention_key_query(key, kv_head, query));
}

void attention_key_make(struct attention_key *key, const void *cache, size_t threads)
{
    /* One token without a mask, whose heads are the base queries. */
    struct attention_shape shape = key->shape;
    shape.heads = shape.kv_heads * KEY_QUERIES;
    shape.tokens = 1;
    const struct qb_attention bases =
        attention_of_shape(&shape, attention_key_query(key, 0, 0), cache, NULL);
#pragma omp parallel for num_threads((int)threads) schedule(dynamic)
    for (size_t kv_head = 0; kv_head < shape.kv_heads; kv_head++) {
        double *answers = answers_of(key, kv_head);
        make_queries(key, &bases.k, kv_head);
        attention_answer(&bases, &key->declared,
                         &(struct attention_question){0, 0, kv_head * KEY_QUERIES, KEY_QUERIES,
                                                      key->shape.tokens, answers,
                                                      answers + table_length(&key->shape)});
    }
    if (threads > 1)
        omp_pause_resource_all(omp_pause_soft); /* idle threads would spin into a timing */
}
