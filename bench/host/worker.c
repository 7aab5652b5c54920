#include "bench/host/worker.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/base/paths.h"
#include "bench/base/text.h"
#include "bench/host/shared.h"
#include "kernels/memory.h"

/* A directory PLUGIN.libs goes first on the worker's library path. It is how a plug-in gets a newer
 * C++ runtime than the system's, which jemalloc would otherwise load before it. For a
 * Python plug-in it holds packages. */
static void prefer_own_libraries(const struct plugin *plugin)
{
    const char *variable = plugin_is_python(plugin) ? "PYTHONPATH" : "LD_LIBRARY_PATH";
    const char *inherited = getenv(variable);
    g_autofree char *own = g_strconcat(plugin->path, ".libs", NULL);
    g_autofree char *all = g_strjoin(":", own, inherited && *inherited ? inherited : NULL, NULL);
    if (access(own, X_OK) == 0)
        setenv(variable, all, true);
}

/* A runtime gets its inner backend as a user's llama.cpp would, and none that the user has set. */
static void choose_inner_backend(const struct plugin *plugin)
{
    char accelerator[PATH_MAX];
    unsetenv("GGML_BACKEND_PATH");
    if (*plugin->inner && plugin_path(PLUGIN_ACCELERATOR, accelerator)) {
        setenv("GGML_BACKEND_PATH", accelerator, true);
        setenv("QUANTBENCH_BACKEND", plugin->inner, true);
    }
}

static noreturn void become_python(const struct worker *worker, char *preload)
{
    char interpreter[PATH_MAX], script[PATH_MAX];
    plugin_interpreter(worker->plugin, interpreter);
    program_path("../lib/quantbench/python/quantbench_worker.py", script);
    /* Unbuffered, so that what it printed survives a crash. */
    child_execute_wrapped(&worker->child,
                          (const char *[]){interpreter, "-u", script, worker->plugin->path, NULL},
                          preload);
}

static noreturn void become_worker(const struct worker *worker, int memory, char *preload)
{
    prefer_own_libraries(worker->plugin);
    choose_inner_backend(worker->plugin);
    if (worker->plugin->identity.is_runtime) /* its memory and speed are to be what users get */
        child_set_allocator("thp:default");

    /* By way of higher numbers, since the descriptors may already have each other's. */
    int descriptors[] = {worker->child.socket, worker->child.pulse_file, memory};
    for (size_t i = 0; i < QB_COUNT(descriptors); i++)
        descriptors[i] = fcntl(descriptors[i], F_DUPFD_CLOEXEC, WORKER_MEMORY + 1);
    for (size_t i = 0; i < QB_COUNT(descriptors); i++)
        dup2(descriptors[i], WORKER_SOCKET + (int)i);
    if (plugin_is_python(worker->plugin))
        become_python(worker, preload);
    child_execute_ours(&worker->child, "quantbench-worker", worker->plugin->path, preload);
}

static void bury(struct worker *worker)
{
    child_bury(&worker->child);
    worker->life++;
}

bool worker_ask(struct worker *worker, const struct worker_request *request,
                struct worker_reply *reply, struct gate_verdict *verdict)
{
    struct child *child = &worker->child;
    const int memory = shared_file();
    *reply = (struct worker_reply){0};
    if (lb_interrupted())
        return gate_skip(verdict, "interrupted");
    char *preload = request->operation == WORKER_PROFILE ? child_profiler() : NULL;
    if (!child->process && child_start(child, true))
        become_worker(worker, memory, preload);
    send(child->socket, request, sizeof *request, MSG_NOSIGNAL);
    kill(child->process, SIGCONT);
    const enum child_event event = child_await(child, worker->plugin->timeout);
    if (event != CHILD_ANSWERED ||
        recv(child->socket, reply, sizeof *reply, MSG_DONTWAIT) != sizeof *reply) {
        bury(worker);
        if (child->exec_failure && !plugin_is_python(worker->plugin))
            die("cannot start quantbench-worker%s: %s",
                getenv("QUANTBENCH_WRAPPER") ? " under QUANTBENCH_WRAPPER" : "",
                strerror(child->exec_failure));
        return child_explain(child, event, worker->plugin->timeout, "", verdict);
    }
    if (reply->dying) {
        bury(worker);
    } else {
        kill(child->process, SIGSTOP);
        child_has_changed(child, WSTOPPED);
    }
    return gate_include(verdict, &reply->verdict);
}

double worker_time_empty_call(struct worker *worker, size_t m, const struct matrix *matrix,
                              size_t threads)
{
    const struct worker_request request = {
        .operation = WORKER_EMPTY, .n = matrix->n, .k = matrix->k, .m = m, .threads = threads};
    struct worker_reply reply;
    return worker->plugin->identity.has_empty_call && matrix->n &&
                   worker_ask(worker, &request, &reply, &(struct gate_verdict){0})
               ? reply.seconds
               : 0;
}

static void copy(void *to, const void *from, size_t bytes)
{
    if (bytes)
        memcpy(to, from, bytes);
}

bool runtime_ask(struct worker *worker, struct runtime_job *job, const void *input, void *output,
                 void *hidden, struct gate_verdict *verdict)
{
    size_t bytes = sizeof *job;
    for (size_t part = 0; part < RUNTIME_PARTS; part++) {
        job->offsets[part] = qb_round_up(bytes, QB_CACHE_LINE);
        bytes = job->offsets[part] + job->bytes[part];
    }
    struct shared shared;
    if (!shared_allocate(&shared, bytes, &verdict->reason))
        return gate_skip(verdict, "%s", verdict->reason.message);
    char *memory = shared.data;
    job->result = (struct runtime_result){.timing = job->result.timing};
    copy(memory, job, sizeof *job);
    copy(memory + job->offsets[RUNTIME_INPUT], input, job->bytes[RUNTIME_INPUT]);

    struct worker_reply reply;
    const struct worker_request request = {.operation = WORKER_RUNTIME,
                                           .threads = job->threads,
                                           .shared_offset = shared.offset,
                                           .shared_bytes = shared.bytes};
    const bool passed = worker_ask(worker, &request, &reply, verdict);
    job->result = ((struct runtime_job *)shared.data)->result;
    copy(output, memory + job->offsets[RUNTIME_OUTPUT], job->bytes[RUNTIME_OUTPUT]);
    copy(hidden, memory + job->offsets[RUNTIME_HIDDEN], job->bytes[RUNTIME_HIDDEN]);
    shared_free(&shared);
    return passed;
}

void worker_close(struct worker *worker)
{
    if (!worker->child.process)
        return;
    shutdown(worker->child.socket, SHUT_WR);
    kill(worker->child.process, SIGCONT);
    const enum child_event event = child_await(&worker->child, worker->plugin->timeout);
    bury(worker);
    if (event != CHILD_INTERRUPTED && worker->child.status != 0)
        tell("warning: backend %s did not close cleanly", worker->plugin->identity.name);
}

static bool identify(struct plugin *plugin, struct qb_error *error)
{
    struct worker worker = {.plugin = plugin};
    struct worker_reply reply;
    struct gate_verdict verdict = {0};
    const bool known = worker_ask(&worker, &(struct worker_request){.operation = WORKER_IDENTIFY},
                                  &reply, &verdict);
    plugin->identity = reply.identity;
    worker_close(&worker);
    if (known || reply.dying || !plugin_is_python(plugin))
        return known || qb_fail(error, "%s", verdict.reason.message);
    char interpreter[PATH_MAX];
    const bool is_own = plugin_interpreter(plugin, interpreter);
    return qb_fail(error, "its interpreter is '%s'%s, and %s%s", interpreter,
                   getenv("QUANTBENCH_WRAPPER") ? " under QUANTBENCH_WRAPPER" : "",
                   verdict.reason.message, is_own ? "" : "; QUANTBENCH_PYTHON names another");
}

static bool identify_backend(struct plugin *plugin, struct qb_error *error)
{
    return identify(plugin, error) &&
           (!plugin->identity.is_runtime ||
            qb_fail(error, "it runs whole models, so give it to `quantbench model`"));
}

const struct plugin_kind backend_kind = {"backend", PLUGIN_MULTIPLIES, identify_backend};
const struct plugin_kind model_backend_kind = {"backend", PLUGIN_RUNS_MODELS, identify};
