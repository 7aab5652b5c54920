/* The checks of a backend's optional entries for products, which corners.c lists. Each holds an
 * entry to what multiply gave under the oracle's eye, on weights that were lent a room. */
#ifndef QB_BENCH_GATE_ENTRIES_H
#define QB_BENCH_GATE_ENTRIES_H

#include "bench/gate/trial.h"

bool entry_multiply_all(struct trial *trial, size_t m);
bool entry_multiply_in_team(struct trial *trial, size_t m);
bool entry_restore(struct trial *trial, size_t m);
bool entry_is_reentrant(struct trial *trial, size_t m);

#endif
