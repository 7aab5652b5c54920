/* One run of quantbench-model, as its files share it. */
#ifndef QB_BENCH_MODEL_MODEL_RUN_H
#define QB_BENCH_MODEL_MODEL_RUN_H

#include "bench/host/runtime.h"
#include "bench/host/session.h"
#include "bench/model/quality.h"
#include "loaders/output.h"

struct model_options {
    struct cli_list models, backends;
    struct cli_values configs, tokens; /* none: the default */
    bool all_configs, requires_ranking;
    const char *reference, *text, *ranking, *keep, *token_file, *save_tokens, *save_logits;
    size_t layers, resident, quality_tokens; /* 0: the default */
    size_t context;
    uint64_t max_memory, fit_in; /* for this run, and for the whole model */
    double min_cosine, max_kl, min_ranking;
    double timeout;
};

/* A configuration on a backend: what competes. */
struct entrant {
    struct instance instance;
    char config[128], name[200]; /* the second starts with the backend, if there are several */
    struct gate_verdict verdict; /* of all its rows */
    struct quality quality;
    size_t weight_bytes; /* of the whole model */
    bool selected;       /* whether the filter, and memory, left it any row to run */
    bool is_the_file;    /* as it is stored, whatever the configuration's name */
    bool is_inflated;    /* a conversion of a quantized file that is larger than that file */
    bool is_unrated;     /* it loses something, and no forward pass has told how much */

    /* In a runtime. */
    struct qb_output *converted; /* NULL if it runs the user's file */
    char path[PATH_MAX];         /* for the worker */

    /* In the native pass. */
    size_t *layers; /* all of them, in an order that makes any first few typical */
    size_t resident;
    size_t copies; /* of the resident layers, on which passes take turns */
    float *embedded;
    unsigned gated_life;   /* one more than the life of the worker whose weights were gated */
    unsigned context_life; /* likewise, whose key-value cache holds the context; or 0 */
};

struct model_row {
    struct model_run *run;
    struct entrant *entrant;
    struct row *row; /* NULL if the filter left it out */
    size_t tokens, threads;
    bool too_large; /* whether the whole model, with its key-value cache, exceeds --fit-in */
    bool has_run, finished;
    bool is_best_of_backend;
    struct candidate_plan plan;    /* in the native pass, of the first matrix that was gated */
    struct runtime_result watched; /* in a runtime, what its timed passes must reproduce */
};

/* For one token count. Any of the rows may be NULL. */
struct answer {
    const struct model_row *best, *runner_up;
    enum { ANSWER_FASTEST, ANSWER_TIE, ANSWER_UNDECIDED } kind;
};

struct model_run {
    struct session session;
    struct model_options options;
    struct network *networks; /* the models, then --reference if it is another file */
    size_t network_count;
    const struct network *reference;
    size_t depth; /* the layers that quality is measured over */
    size_t note_count;

    struct tokens tokens; /* for the native pass */
    bool has_own_text;    /* so that they are not to be sampled */
    struct tokens text;   /* for a runtime; empty until it takes those, for want of a tokenizer */
    struct ranking_set ranking;
    size_t unrated_sequences; /* at the start of either, that are only ranked */

    struct list native, backends; /* of plug-ins; the first is for the references */
    const struct plugin *runtime; /* the first with no backend inside it, or NULL */
    struct runtime_vocabulary vocabulary;
    struct gate_verdict runtime_verdict; /* failed if it cannot read the reference */
    bool plain_attention;
    bool files_take_turns; /* in memory, as it cannot hold them all */
    size_t native_bytes;   /* that the native pass holds while it is timed */
    struct entrant *entrants;
    struct model_row *rows; /* by token count, entrant and thread count */
    size_t entrant_count, row_count;
    bool prepared;
    bool unanswered; /* for some token count, nothing qualifies */
};

/* options.c */
void model_read_options(struct session *session, struct model_options *options);

/* files.c: opens the models. Returns how many of the networks compete. */
size_t model_open_files(struct model_run *run);
void model_close_files(struct model_run *run);
bool model_is_quantized(const struct network *network);
/* Once it is known what competes. */
void model_write_notes(struct model_run *run);
/* Says beside the results what their figures do not show. */
void model_note(struct model_run *run, const char *format, ...) QB_PRINTF(2, 3);

/* texts.c: the tokens that quality is measured on. */
void model_open_texts(struct model_run *run);
/* Gives a runtime the native pass's tokens, unless it has a text. */
void model_share_tokens(struct model_run *run);
void model_close_texts(struct model_run *run);
/* The most tokens in a sequence that the model was trained for, up to `most`. */
size_t model_sequence_limit(const struct model_run *run, size_t most);

/* entrants.c: opens the backends, and says what competes against what. */
void model_find_backends(struct model_run *run);
void model_add_entrants(struct model_run *run, size_t files);
void model_close_entrants(struct model_run *run);
void model_set_weight_bytes(const struct model_run *run, struct entrant *entrant, size_t bytes);
/* Whether any row is in a runtime, or any in the native pass. */
bool model_selects(const struct model_run *run, bool in_runtime);

static inline const struct plugin *entrant_backend(const struct entrant *entrant)
{
    return entrant->instance.worker.plugin;
}

static inline bool entrant_is_in_runtime(const struct entrant *entrant)
{
    return entrant_backend(entrant)->identity.is_runtime;
}

/* An instance for instance_open(). */
struct instance model_instance(const struct model_run *run, const struct network *network,
                               const struct config *config, const struct plugin *backend);

/* plan.c: picks each selected entrant's resident layers, within --max-memory. */
void model_plan(struct model_run *run);
/* How many of the resident layers a row times, and the slice of the head that goes with them. */
size_t model_timed_layers(const struct model_row *row);
struct matrix model_timed_head(const struct entrant *entrant);
/* The configuration in which `network` fits whole into the budget, or NULL. */
const struct config *model_sampling_config(const struct model_run *run,
                                           const struct network *network);

/* prepare.c: everything before the first timing: tokens, quality and the gate. */
void model_prepare(struct model_run *run);

/* check.c: the gate's passes on each kind of resident matrix, for each of the entrant's rows.
 * It does nothing if the weights that the worker holds have passed them. */
void model_check_entrant(struct model_run *run, struct entrant *entrant);
/* A few wrong samples say little of their cause. If they rejected it, its rows get the gate's. */
void model_diagnose_entrant(struct model_run *run, struct entrant *entrant);

/* native_rows.c and runtime_rows.c: a row's turn, and its keys once it has a time. */
bool model_time_natively(struct model_row *row, struct turn *turn);
void model_describe_native(struct model_row *row);
void model_record_native(const struct model_row *row);
bool model_time_in_runtime(struct model_row *row, struct turn *turn);
void model_record_runtime(const struct model_row *row);
/* Tries the runtime with and without flash attention, and keeps the faster. */
void model_choose_attention(struct model_run *run, struct entrant *entrant);

/* runtime_files.c: the file that an entrant runs, and the commands that make and serve it. */
void model_check_keep(const struct model_run *run);
void model_make_file(struct model_run *run, struct entrant *entrant);
void model_drop_file(struct entrant *entrant);
void model_record_commands(const struct model_row *row, const struct runtime_setup *setup);

/* runtime_trace.c */
struct runtime_job model_runtime_job(const struct model_run *run, const char *path, size_t context,
                                     size_t threads);
/* Free the trace after a failure too. Ends the worker. */
bool model_trace_in_runtime(const struct model_run *run, struct worker *worker, const char *path,
                            struct trace *trace, struct gate_verdict *verdict);

/* model_rows.c */
void model_add_rows(struct model_run *run);
bool model_is_generation(const struct model_row *row);
/* How many tokens come before the row's. */
size_t model_position(const struct model_row *row);
/* Says whether so much memory is within --fit-in. */
void model_check_fit(struct model_row *row, uint64_t bytes);
/* Tokens a second, the median over the rounds; NaN for a row without a time. */
double model_rate(const struct model_row *row);

/* answer.c: decides for one token count, whose rows have all finished, among a backend's rows. For
 * NULL it decides among the best of each backend. */
struct answer model_decide(const struct model_run *run, size_t tokens,
                           const struct plugin *backend);
/* Writes those answers into the results. */
void model_record_answer(struct model_run *run, size_t tokens);
/* Whether a model_row is still a contender for an answer that is still open. */
bool model_needs_more(const void *subject);
/* Whether it fails a limit, or is surely well behind its backend's leader. */
bool model_has_lost(const void *subject);

#endif
