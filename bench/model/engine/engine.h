/* An engine runs whole models: native/ with our own forward pass, runtime/ in llama.cpp. It gets
 * its own entrants and no others, writes facts into their results, and decides nothing. */
#ifndef QB_BENCH_MODEL_ENGINE_ENGINE_H
#define QB_BENCH_MODEL_ENGINE_ENGINE_H

#include "bench/host/row.h"
#include "bench/host/worker.h"
#include "bench/model/config.h"
#include "bench/model/engine/quality.h"
#include "bench/results/result.h"

/* What is the same for all entrants. */
struct conditions {
    const struct model_options *options;
    struct lb_suite *suite; /* for notes and the progress display */
    const struct qb_topology *topology;
    uint64_t seed;
    const struct network *reference;
    const struct texts *texts;
    const struct plugin *plain_runtime; /* one with no backend inside it, or NULL */
};

/* What an engine makes of a configuration of a file, before anything is measured. */
struct offer {
    bool is_possible, is_usual;
    bool is_the_file;    /* it runs the file as that is stored, whatever the configuration's name */
    bool sweeps_threads; /* one thread is worth its time, though nobody asked for it */
};

/* A configuration on a backend: what competes. */
struct entrant {
    const struct network *network;
    const struct config *config;
    struct worker worker; /* it may be closed between turns, to make room for another's */
    struct offer offer;
    const char *name;
    GPtrArray *heats;

    /* The engine sets the rest. */
    struct gate_verdict verdict; /* a failure here is that of all its heats */
    const char *imatrix;         /* that its file is made with, or NULL */
    struct quality quality;
    size_t weight_bytes; /* of the whole model */
    size_t held_bytes;   /* by its worker, roughly */
    void *own;
};

/* An entrant at one amount of work, on some threads: a row of the results. */
struct heat {
    struct entrant *entrant;
    size_t tokens, threads;
    bool generates;
    size_t position; /* how many tokens come before its own */
    size_t turns;    /* that it has had */
    struct row *row;
    struct result *result;

    /* The engine sets the rest. */
    size_t needed_bytes; /* the memory to deploy it so; 0 until that is known */
    uint64_t digest;     /* of the output that was checked, if timed passes must reproduce it */
};

/* The calls, in their order. */
struct engine {
    struct offer (*offer)(const struct entrant *entrant);
    /* Plans, and exits on what the user has to change. It is quick. `entrants` may be empty. */
    void (*open)(const struct conditions *conditions, const GPtrArray *entrants);
    /* Sets each entrant's quality, or fails its verdict. Leaves every worker closed. */
    void (*rate)(const struct conditions *conditions, const GPtrArray *entrants);
    /* Writes what does not depend on a turn. */
    void (*describe)(const struct conditions *conditions, struct heat *heat);
    /* As a row's `measure`. */
    bool (*turn)(struct heat *heat, struct turn *turn);
    void (*close)(struct entrant *entrant);
    unsigned activities; /* that the bar shows while it rates one entrant, or runs the reference */
};

#endif
