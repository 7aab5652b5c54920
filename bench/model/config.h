/* The named configurations, and the weights that each makes of a file's. */
#ifndef QB_BENCH_MODEL_CONFIG_H
#define QB_BENCH_MODEL_CONFIG_H

#include "bench/model/network.h"

struct config { /* NOLINT(clang-analyzer-optin.performance.Padding): in the order of its table */
    const char *name;
    /* The first whose blocks divide a matrix's rows is used. None: the file's own. */
    size_t type_count;
    uint32_t types[3];
    const char *activations; /* for the first type and packed fallbacks; NULL: the backend's best */
    /* What a runtime's quantizer makes of it, if anything, and that file's general.file_type. */
    const char *format;
    unsigned file_type;
    enum { IN_ALL = 0, NOT_IN_A_RUNTIMES_ALL, ONLY_IN_A_RUNTIME } scope;
    bool is_rare; /* it runs only if it is named, or with --configs all */
};

enum {
    CONFIG_AS_STORED,
    CONFIG_F32,
    CONFIG_F16,
    CONFIG_BF16_BF16 = 4,
    CONFIG_INT8,
    CONFIG_Q4_0 = 7,
    CONFIG_COUNT = 17
};
extern const struct config configs[CONFIG_COUNT];

const struct qb_type *config_type(const struct config *config, const struct matrix *matrix);
const char *config_activations(const struct config *config, const struct matrix *matrix);
size_t config_bytes(const struct config *config, const struct matrix *matrix);

/* "Q5_0 for 180 of 211 matrices", or "" if every matrix has the first type. */
const char *config_fallbacks(const struct config *config, const struct network *network);

/* Whether it leaves every weight as the file has it. */
bool config_is_lossless(const struct config *config, const struct network *network);
/* Whether a runtime's quantizer makes it better with an importance matrix. */
bool config_takes_imatrix(const struct config *config);
/* Whether the file says that it is in the configuration's format already. */
bool config_is_format_of(const struct config *config, const struct network *network);

/* All weights of the model, with every expert and the embedding. */
size_t config_model_bytes(const struct config *config, const struct network *network);

#endif
