/* A plain attention in f32, over blocks of columns with an online softmax, that can be wrong on
 * purpose. */
#ifndef QB_TESTS_FAULTS_ATTENTION_H
#define QB_TESTS_FAULTS_ATTENTION_H

#include "bench/gate/attention/gate.h"

enum attention_fault {
    NO_FAULT,
    MASK_OFF_BY_ONE,
    WRONG_KV_HEAD,
    MISSED_RESCALING,
    DROPPED_LAST_BLOCK,
    DOUBLED_SINK,
    UNDECLARED_F16_QUERIES,
    ATTENTION_FAULTS
};

extern const char *const attention_fault_names[ATTENTION_FAULTS];

struct attender {
    enum attention_fault fault;
    struct attention_rounding rounding; /* which it applies and declares */
    size_t right_calls;                 /* before its fault begins */
};

void attender_open(struct attender *attender, struct candidate *candidate);

/* The first rejection among the trials of `quantbench check`, or else a pass. */
struct gate_verdict attender_try(struct attender attender, uint32_t type, uint64_t seed);
/* The gate of `quantbench attention`, and then some timed calls. */
struct gate_verdict attender_time(struct attender attender, const struct attention_shape *shape);

#endif
