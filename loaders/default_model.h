/* The model that the programs measure when they are given none. */
#ifndef QB_LOADERS_DEFAULT_MODEL_H
#define QB_LOADERS_DEFAULT_MODEL_H

#include <limits.h>

#include "kernels/error.h"

/* Finds the default synthetic model, or writes it, whole or not at all, in a few seconds. It lives
 * in models/ beside the running program's bin/ if that is a build directory, and otherwise in
 * quantbench/ under the user's cache directory. `note`, unless NULL, is told before writing. */
bool qb_default_model(char path[PATH_MAX], void (*note)(const char *format, ...),
                      struct qb_error *error);

#endif
