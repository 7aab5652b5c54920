/* The flags of every command that calls a backend. */
#ifndef QB_BENCH_CLI_KERNEL_FLAGS_H
#define QB_BENCH_CLI_KERNEL_FLAGS_H

#include "bench/cli/flags.h"
#include "kernels/tier.h"
#include "profiles/roofline.h"

/* The values of --types and --isa, which may be NULL. */
struct cli_values cli_types(const char *text);
struct cli_values cli_tiers(const char *text);

/* The eleven types that are measured unless others are named, Q8_0 and F16 first. */
struct cli_values cli_usual_types(void);

/* The loops that measure the roofline of a tier that --isa named. */
struct qb_probes cli_probes_of(const struct qb_tier *tier);

#endif
