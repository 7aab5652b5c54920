/* Result files with known figures, in which nothing was measured. */
#ifndef QB_TESTS_SUPPORT_SAMPLE_RUN_H
#define QB_TESTS_SUPPORT_SAMPLE_RUN_H

#include "tests/support/support.h"

/* On one thread and at 512 tokens, native does 100 GFLOP/s with Q8_0 and 50 with F16; one token
 * gets a fifth of that, and the peer half. Rounds take 1, 1.1 and 0.9 times the median. */
struct sample_run {
    int thread_counts;            /* 1, 2, 4, ... */
    bool f16_control;             /* also F16 alone, at 64 tokens */
    bool attention;               /* also attention.json, where int8 gains only when it is deep */
    const char *peer;             /* a second backend, or NULL */
    const char *model;            /* or NULL */
    const char *rejected;         /* cases whose name holds this are rejected; or NULL */
    const char *diagnosis;        /* of those; or NULL */
    const char *runtime_file;     /* adds llama.cpp, alone and with our kernels, serving this */
    const char *commit, *date;    /* or NULL */
    bool disturbed;               /* all cases */
    double slowdown, heap_growth; /* fractions added to every time and every heap ratio */
};

/* Writes the result files into a scratch folder, and returns its path. */
const char *write_sample_run(const char *folder, struct sample_run run);

/* The plots of such a run. */
enum { SAMPLE_PLOTS = 6 };

/* A file of a report, and its text with every run of white space as one space. */
const char *file_in(const char *folder, const char *name);
const char *unwrapped(const char *text);
size_t count_of(const char *text, const char *part);
void assert_in_order(const char *text, const char *const *parts);
#define IN_ORDER(text, ...) assert_in_order(text, (const char *const[]){__VA_ARGS__, NULL})
#define WITHOUT_GNUPLOT(...) RUN("PATH=/nonexistent", "quantbench", "report", __VA_ARGS__)

#endif
