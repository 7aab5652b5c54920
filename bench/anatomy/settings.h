/* A model's settings: the metadata named ARCHITECTURE.`key`. */
#ifndef QB_BENCH_ANATOMY_SETTINGS_H
#define QB_BENCH_ANATOMY_SETTINGS_H

#include "loaders/gguf.h"

/* The values of the setting "pooling_type". */
enum pooling { POOLING_NONE, POOLING_MEAN, POOLING_CLS, POOLING_LAST, POOLING_RANK };

/* "unknown" if the file names none. */
const char *settings_architecture(const struct qb_gguf *model);

/* NULL, or `fallback`, for a key that is absent or holds another kind of value. A bool is a number.
 */
const struct qb_gguf_entry *setting_entry(const struct qb_gguf *model, const char *key);
double setting_number(const struct qb_gguf *model, const char *key, double fallback);
const char *setting_text(const struct qb_gguf *model, const char *key, const char *fallback);

/* For a setting that is one number, or an array with one for each layer. */
double setting_of_layer(const struct qb_gguf *model, const char *key, size_t layer,
                        double fallback);

#endif
