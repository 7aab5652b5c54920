/* What a backend declares that it rounds, and how far each rounding may move a value. */
#ifndef QB_BENCH_GATE_ROUNDING_H
#define QB_BENCH_GATE_ROUNDING_H

#include "bench/abi/quantbench_backend.h"
#include "kernels/error.h"

enum {
    GATE_ROUNDINGS = QB_ROUND_INT8 + 1,
    GATE_MAX_SHIFT = 3, /* the gate scales a token by 2^-3 to 2^3 */
    GATE_BLOCK = 32, /* the fewest values that an int8 scale covers, unless a group is declared */
    GATE_SPAN = 256, /* and the most */
};

struct number_format {
    const char *name, *constant; /* as rows and C spell it */
    /* The rest is for floating-point formats. */
    int digits; /* binary ones */
    float least_step, largest;
    float (*nearest)(float value);
};

extern const struct number_format number_formats[GATE_ROUNDINGS];

/* The least and the greatest of some values and zero. */
struct extent {
    float low, high;
};

struct extent extent_with(struct extent extent, const float *values, size_t count);

/* Of activations or of weights. The first four are as in qb_plan. */
struct rounding {
    enum qb_rounding to;
    int32_t group;
    uint32_t levels;
    bool asymmetric;
    struct extent tensor; /* for QB_GROUP_TENSOR, where only a part of the tensor is at hand */
};

/* Zeroed, it is f32 throughout. */
struct arithmetic {
    struct rounding x, w;
    enum qb_rounding y, sums;
};

static inline const char *rounding_name(enum qb_rounding to)
{
    return number_formats[to].name;
}

/* Of a row of k values, how many share a scale at most. */
size_t rounding_group(const struct rounding *rounding, size_t k);

/* How many int8 steps make a group's largest magnitude or, with a zero point, its whole extent. */
int rounding_top(const struct rounding *rounding);

/* The size of one step in the group of these values. */
double rounding_scale(const struct rounding *rounding, const float *group, size_t count);

/* Symmetric int8 with all 256 codes scales a group's largest value to 127.5, which is no code. */
bool rounding_has_exact_input(const struct rounding *rounding);

/* Whether it declares an int8 that QB_ROUND_INT8 alone does not cover. */
bool rounding_is_coarse(const struct rounding *rounding);

/* The most that it can move each value of a row, which may be scaled as tokens are. */
void rounding_limits(const struct rounding *rounding, const float *values, size_t k, float *limits);

/* A row as a kernel would round it. `rounded` may be `values`. */
void rounding_apply(const struct rounding *rounding, const float *values, size_t k, float *rounded);

/* The most that rounding to a floating-point format moves a value of this magnitude or less. */
double rounding_half_step(enum qb_rounding to, double magnitude);

/* Fails, naming the field, on a declaration that means nothing. */
bool arithmetic_from_plan(const struct qb_plan *plan, struct arithmetic *arithmetic,
                          struct qb_error *error);
bool arithmetic_equals(const struct arithmetic *a, const struct arithmetic *b);

/* Whether it says more than the formats of x and w. */
bool arithmetic_is_detailed(const struct arithmetic *arithmetic);

/* x=int8 x_group=row, or {"x": "int8", "x_group": "row"}, or plan->x = QB_ROUND_INT8; ... */
enum spelling { SPELL_PLAIN, SPELL_PYTHON, SPELL_C };

struct arithmetic_text {
    char text[256];
};

struct arithmetic_text arithmetic_spell(const struct arithmetic *arithmetic,
                                        enum spelling spelling);

/* ---- The same for attention ---- */

/* As in qb_attention_plan. Zeroed, it is f32 throughout. */
struct attention_rounding {
    enum qb_rounding q, p;
    uint32_t q_bits; /* these are never 0 for QB_ROUND_INT8, and always otherwise */
    int32_t q_group;
};

/* Fails, naming the field, on a declaration that means nothing. */
bool attention_rounding_from_plan(const struct qb_attention_plan *plan,
                                  struct attention_rounding *declared, struct qb_error *error);

bool attention_rounding_equals(const struct attention_rounding *a,
                               const struct attention_rounding *b);
/* Such as "q=int8 q_bits=16 q_group=row", or "" for f32 throughout. */
struct arithmetic_text attention_rounding_spell(const struct attention_rounding *declared);

#endif
