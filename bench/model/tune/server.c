#include "bench/model/tune/server.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/base/openmp.h"
#include "bench/base/paths.h"
#include "bench/libbench/progress.h"
#include "bench/model/runtime/commands.h"
#include "profiles/process.h"

enum { POLL_MILLISECONDS = 20, SHORT_PROMPT = 128, SHORT_ANSWER = 8, QUEUED = 2 };

struct server {
    struct child child;
    struct sockaddr_in address;
    int log;
    double deadline;
};

const char *server_find(void)
{
    g_autofree char *path = g_find_program_in_path(commands_program("llama-server"));
    return intern(path);
}

static bool find_free_port(struct sockaddr_in *address)
{
    *address = (struct sockaddr_in){AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int trial = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (trial < 0)
        return false;
    const bool is_bound =
        bind(trial, (struct sockaddr *)address, sizeof *address) == 0 &&
        getsockname(trial, (struct sockaddr *)address, &(socklen_t){sizeof *address}) == 0;
    close(trial);
    return is_bound;
}

static noreturn void become_server(const struct server *server, const struct proposal *proposal,
                                   const char *program)
{
    char launcher[PATH_MAX];
    program_path("quantbench", launcher);
    const char *const start[] = {
        launcher, "accelerate", "--", program, "-m", proposal->choices.ware->path, NULL};
    GStrvBuilder *words = g_strv_builder_new();
    for (size_t i = proposal->choices.is_accelerated ? 0 : 3; start[i]; i++)
        g_strv_builder_add(words, start[i]);
    const char *flags = interned("%s --host 127.0.0.1 --port %d", proposal_flags(proposal),
                                 ntohs(server->address.sin_port));
    for (char **flag = g_strsplit(flags, " ", -1); *flag; flag++)
        g_strv_builder_add(words, *flag);
    dup2(server->log, STDOUT_FILENO);
    dup2(server->log, STDERR_FILENO);
    unsetenv("GGML_BACKEND_PATH");
    unsetenv("QUANTBENCH_BACKEND");
    openmp_restore_environment();
    child_execute(&server->child, g_strv_builder_end(words));
}

static bool is_worth_waiting_for(const struct server *server)
{
    lb_progress_tick();
    return !lb_interrupted() && qb_wall_seconds() < server->deadline &&
           !child_has_changed(&server->child, WNOHANG);
}

/* Returns the socket, or -1. */
static int send_request(const struct server *server, const char *request)
{
    const int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (client < 0 ||
        (connect(client, (const struct sockaddr *)&server->address, sizeof server->address) == 0 &&
         send(client, request, strlen(request), MSG_NOSIGNAL) == (ssize_t)strlen(request)))
        return client;
    close(client);
    return -1;
}

/* A reply starts when its work is done, so the status is all that is read. Closes the socket. */
static bool is_served(const struct server *server, int client)
{
    char status[] = "HTTP/1.1 ???";
    if (client < 0)
        return false;
    bool has_reply = false;
    while (!has_reply && is_worth_waiting_for(server))
        has_reply = poll(&(struct pollfd){client, POLLIN, 0}, 1, POLL_MILLISECONDS) > 0;
    const bool is_read = has_reply && recv(client, status, strlen(status), MSG_WAITALL) > 0;
    close(client);
    return is_read && g_str_has_suffix(status, "200");
}

static bool await_start(const struct server *server)
{
    while (!is_served(server, send_request(server, "GET /health HTTP/1.0\r\n\r\n"))) {
        if (!is_worth_waiting_for(server))
            return false;
        g_usleep(1000 * POLL_MILLISECONDS);
    }
    return true;
}

/* To free. Takes over `fields`. */
static char *post_to(const char *path, json_t *fields)
{
    g_autofree char *body = json_dumps(fields, JSON_COMPACT);
    json_decref(fields);
    return g_strdup_printf("POST /%s HTTP/1.0\r\nContent-Type: application/json\r\n"
                           "Content-Length: %zu\r\n\r\n%s",
                           path, strlen(body), body);
}

/* The load is sent as ids. Real clients send text, for which the server builds tables of Unicode.
 */
static bool use_tokenizer(const struct server *server)
{
    g_autofree char *request = post_to("tokenize", json_pack("{ss}", "content", "A café, at 9."));
    return is_served(server, send_request(server, request));
}

/* Each client starts elsewhere in the text, so that no slot can reuse another's work. To free. */
static char *request_of(const struct venue *venue, size_t client, enum load load)
{
    const struct tokens *text = &venue->conditions->texts->full.tokens;
    const struct workload *workload = &venue->workload;
    const size_t prompt =
        qb_min(workload->prompt, load == FULL_LOAD || !client ? SIZE_MAX : SHORT_PROMPT);
    const size_t answer = qb_min(workload->answer, load == FULL_LOAD ? SIZE_MAX : SHORT_ANSWER);
    json_t *ids = json_array();
    for (size_t i = 0; i < prompt; i++)
        json_array_append_new(ids, json_integer(text->ids[(client + i) % text->count]));
    if (!workload->answer)
        return post_to("embedding", json_pack("{so}", "content", ids));
    return post_to("completion", json_pack("{so sI sb}", "prompt", ids, "n_predict",
                                           (json_int_t)answer, "ignore_eos", true));
}

static bool serve_at_once(const struct server *server, const struct venue *venue, enum load load,
                          size_t count)
{
    int clients[QUEUED * RUNTIME_MAX_SLOTS];
    for (size_t i = 0; i < count; i++) {
        g_autofree char *request = request_of(venue, i, load);
        clients[i] = send_request(server, request);
    }
    bool are_served = true;
    for (size_t i = 0; i < count; i++)
        are_served &= is_served(server, clients[i]);
    return are_served;
}

/* The first passage to arrive runs alone, so only a queue fills a batch. And each of the server's
 * threads keeps some memory from its first request on, so short requests are repeated. */
static bool put_under_load(const struct server *server, const struct venue *venue, enum load load,
                           double *seconds)
{
    static const double least_seconds = 2;
    const size_t each = venue->workload.answer ? 1 : QUEUED;
    const double start = qb_wall_seconds();
    size_t served = 0;
    for (; qb_wall_seconds() - start < least_seconds; served += each)
        if (!serve_at_once(server, venue, load, each * venue->workload.slots))
            return false;
    *seconds = (qb_wall_seconds() - start) / (double)served;
    return true;
}

static const char *last_words(const struct server *server)
{
    char tail[240] = "";
    const off_t end = lseek(server->log, 0, SEEK_END), size = MIN(end, (off_t)sizeof tail - 1);
    if (pread(server->log, tail, (size_t)size, end - size) <= 0)
        return "it said nothing";
    const char *line = strrchr(g_strchomp(tail), '\n');
    return interned("%s", line ? line + 1 : tail);
}

bool server_try(const struct proposal *proposal, const struct venue *venue, enum load load,
                struct service_record *record, struct qb_error *error)
{
    enum { PATIENCE = 20 }; /* times as long as it should take */
    struct server server = {0};
    if (!find_free_port(&server.address) || (server.log = memfd_create("log", MFD_CLOEXEC)) < 0)
        return qb_fail(error, "llama-server cannot have a port: %s", strerror(errno));
    server.deadline = qb_wall_seconds() + proposal->worker.plugin->timeout +
                      PATIENCE * proposal_cycle_seconds(proposal);
    if (child_start(&server.child, true))
        become_server(&server, proposal, venue->server);

    struct qb_rss rss = {0};
    const bool has_served = await_start(&server) && use_tokenizer(&server) &&
                            put_under_load(&server, venue, load, &record->seconds) &&
                            qb_rss_read(interned("/proc/%d", server.child.process), &rss);
    record->peak_bytes = (double)rss.peak;
    child_bury(&server.child);
    if (!has_served)
        qb_error_set(error, "llama-server did not serve the workload: %s",
                     lb_interrupted() ? "the time ran out" : last_words(&server));
    close(server.log);
    return has_served;
}
