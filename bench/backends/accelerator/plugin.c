#include "bench/backends/accelerator/plugin.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/memory.h"
#include "kernels/types.h"

enum { ISA_BYTES = 32 };

struct session {
    struct qb_host host;
    struct qb_error complaint;
    char options[2 * ISA_BYTES];
    void *context;
};

struct plugin plugin;
static struct qb_backend backend; /* with NULL for what is newer than the plug-in */
static char cap[ISA_BYTES];       /* the option that holds it to an instruction set, or nothing */
static struct session *shared;
static struct session *narrowing; /* prepares BF16, to round activations as ggml does; or NULL */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

/* The host names no CPUs: where threads run is for llama.cpp to say. */
static struct session *open_with(const char *options, struct qb_error *error)
{
    struct session *session = calloc(1, sizeof *session);
    if (!session) {
        qb_error_set(error, "out of memory");
        return NULL;
    }
    snprintf(session->options, sizeof session->options, "%s%s%s", cap, *cap && *options ? "," : "",
             options);
    session->host = (struct qb_host){sizeof session->host, session->options,
                                     .message = session->complaint.message,
                                     .message_size = sizeof session->complaint.message};
    if (!backend.open || backend.open(&session->host, &session->context) == QB_OK)
        return session;
    qb_error_set(error, "%s does not open: %s", backend.name, session->complaint.message);
    free(session);
    return NULL;
}

static void find_path(const char *name, char path[PATH_MAX])
{
    const char *dot = strrchr(name, '.');
    Dl_info library;
    char own[PATH_MAX];
    if (strchr(name, '/') || (dot && strcmp(dot, ".so") == 0) || !dladdr(&backend, &library) ||
        !realpath(library.dli_fname, own))
        snprintf(path, PATH_MAX, "%s%s", strchr(name, '/') ? "" : "./", name);
    else
        snprintf(path, PATH_MAX, "%.*s/%s.so", (int)(strrchr(own, '/') - own), own, name);
}

static bool find_backend(const char *name, struct qb_error *error)
{
    char path[PATH_MAX];
    find_path(name, path);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const struct qb_backend *(*entry)(void);
    if (!library || !(*(void **)&entry = dlsym(library, "qb_backend_entry")))
        return qb_fail(error, "%s", dlerror());
    const struct qb_backend *given = entry();
    if (given)
        memcpy(&backend, given, qb_min(given->size, sizeof backend));
    return (backend.name && backend.prepare && backend.multiply && backend.release) ||
           qb_fail(error, "%s is incomplete: `quantbench check` says what it lacks", path);
}

/* It is tried on zeros, and on fewer rows that leave the same remainders. */
static bool try_weights(struct qb_weights weights, size_t row_bytes, char isa[ISA_BYTES])
{
    enum { ROWS = 256 };
    weights.n = qb_min(weights.n, ROWS + weights.n % ROWS);
    void *zeros = calloc(weights.n, row_bytes), *prepared;
    weights.blocks = zeros;
    const bool accepts = zeros && plugin_prepare(&weights, &prepared);
    if (accepts) {
        struct qb_plan plan;
        plugin_describe(prepared, 1, &plan);
        snprintf(isa, ISA_BYTES, "%s", plan.isa ? plan.isa : "");
        plugin_release(prepared);
    }
    free(zeros);
    return accepts;
}

const struct qb_backend *plugin_load(const char *name, const char *most_isa, struct qb_error *error)
{
    snprintf(cap, sizeof cap, "%s%s", *most_isa ? "isa=" : "", most_isa);
    if (shared || !find_backend(name, error) || !(shared = open_with("", error)))
        return shared ? &backend : NULL;
    if (backend.is_reentrant)
        narrowing = open_with("activations=bf16", error);
    char isa[ISA_BYTES] = "";
    try_weights((struct qb_weights){sizeof(struct qb_weights), QB_Q8_0, .n = 32, .k = 256},
                qb_type_bytes(qb_type_by_id(QB_Q8_0), 256), isa);
    plugin = (struct plugin){.multiplies_in_team = backend.multiply_in_team != NULL,
                             .attends_in_team = backend.attend_in_team != NULL,
                             .can_restore = backend.restore != NULL};
    snprintf(plugin.title, sizeof plugin.title, *isa ? "%s (%s)" : "%s", backend.name, isa);
    return &backend;
}

bool plugin_prepare(const struct qb_weights *weights, void **prepared)
{
    const struct session *session = weights->type == QB_BF16 && narrowing ? narrowing : shared;
    pthread_mutex_lock(&turn);
    const enum qb_status status = backend.prepare(session->context, weights, prepared);
    pthread_mutex_unlock(&turn);
    return status == QB_OK;
}

void plugin_describe(void *prepared, size_t m, struct qb_plan *plan)
{
    *plan = (struct qb_plan){sizeof *plan, .needs_source = true};
    pthread_mutex_lock(&turn);
    if (backend.describe)
        backend.describe(prepared, m, plan);
    pthread_mutex_unlock(&turn);
}

void plugin_release(void *prepared)
{
    pthread_mutex_lock(&turn);
    backend.release(prepared);
    pthread_mutex_unlock(&turn);
}

/* Our own portable code is slower than ggml's SIMD. */
static bool is_fast(const char *isa)
{
    return strcmp(backend.name, "native") != 0 || !isa || strcmp(isa, "portable") != 0;
}

bool plugin_accepts(struct qb_weights weights, size_t row_bytes)
{
    char isa[ISA_BYTES];
    return try_weights(weights, row_bytes, isa) && is_fast(isa);
}

bool plugin_stands_alone(void *prepared)
{
    struct qb_plan plan;
    plugin_describe(prepared, 1, &plan);
    return plugin.can_restore && !plan.needs_source;
}

void plugin_restore(void *prepared, size_t first, size_t rows, void *blocks)
{
    pthread_mutex_lock(&turn);
    backend.restore(prepared, first, rows, blocks);
    pthread_mutex_unlock(&turn);
}

struct session *session_open(struct qb_error *error)
{
    pthread_mutex_lock(&turn);
    struct session *session = backend.is_reentrant ? open_with("", error) : shared;
    pthread_mutex_unlock(&turn);
    return session;
}

static void begin_turn(const struct session *session)
{
    if (session == shared)
        pthread_mutex_lock(&turn);
}

/* With an `action`, a failure is put into `error`. */
static bool end_turn(const struct session *session, enum qb_status status, const char *action,
                     struct qb_error *error)
{
    if (status != QB_OK && action)
        qb_error_set(error, "%s cannot %s: %s", backend.name, action, session->complaint.message);
    if (session == shared)
        pthread_mutex_unlock(&turn);
    return status == QB_OK;
}

/* The arguments of a call that every thread of the crew makes. */
struct call {
    void *context;
    const struct qb_job *jobs;
    size_t count;
    const struct qb_attention *attention;
    void *scratch;
    enum qb_status status;
};

static void multiply_in_team(void *argument, const struct qb_team *team)
{
    struct call *call = argument;
    const enum qb_status status =
        backend.multiply_in_team(call->context, call->jobs, call->count, team);
    if (team->thread == 0)
        call->status = status;
}

static void attend_in_team(void *argument, const struct qb_team *team)
{
    const struct call *call = argument;
    backend.attend_in_team(call->context, call->attention, call->scratch, team);
}

bool session_multiply(struct session *session, const struct qb_job *jobs, size_t count,
                      struct crew *crew, struct qb_error *error)
{
    struct call call = {session->context, jobs, count, .status = QB_OK};
    begin_turn(session);
    if (backend.multiply_in_team)
        crew_run(crew, multiply_in_team, &call);
    else if (backend.multiply_all)
        call.status = backend.multiply_all(call.context, jobs, count, crew->threads);
    else
        for (const struct qb_job *job = jobs; call.status == QB_OK && job < jobs + count; job++)
            call.status = backend.multiply(call.context, job->prepared, job->x, job->m, job->y,
                                           crew->threads);
    return end_turn(session, call.status, "multiply", error);
}

bool session_plan_attention(struct session *session, const struct qb_attention *attention,
                            int threads, struct qb_attention_plan *plan)
{
    if (!backend.plan_attention || !backend.attend)
        return false;
    *plan = (struct qb_attention_plan){.size = sizeof *plan};
    begin_turn(session);
    const enum qb_status status =
        backend.plan_attention(session->context, attention, threads, plan);
    return end_turn(session, status == QB_OK && is_fast(plan->isa) ? QB_OK : QB_UNSUPPORTED, NULL,
                    NULL);
}

bool session_attend(struct session *session, const struct qb_attention *attention, void *scratch,
                    struct crew *crew, struct qb_error *error)
{
    struct call call = {session->context, .attention = attention, .scratch = scratch};
    begin_turn(session);
    if (backend.attend_in_team)
        crew_run(crew, attend_in_team, &call);
    else
        call.status = backend.attend(call.context, attention, scratch, crew->threads);
    return end_turn(session, call.status, "attend", error);
}

void session_close(struct session *session)
{
    if (!session || session == shared)
        return;
    pthread_mutex_lock(&turn);
    if (backend.close)
        backend.close(session->context);
    pthread_mutex_unlock(&turn);
    free(session);
}
