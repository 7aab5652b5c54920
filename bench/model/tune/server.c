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

enum { POLL_MILLISECONDS = 20 };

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

static bool is_worth_waiting_for(const struct server *server, double since)
{
    lb_progress_tick();
    return !lb_interrupted() && qb_wall_seconds() - since < server->patience &&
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

int server_post(const struct server *server, const char *path, json_t *fields)
{
    g_autofree char *body = json_dumps(fields, JSON_COMPACT);
    g_autofree char *request =
        g_strdup_printf("POST /%s HTTP/1.0\r\nContent-Type: application/json\r\n"
                        "Content-Length: %zu\r\n\r\n%s",
                        path, strlen(body), body);
    json_decref(fields);
    return send_request(server, request);
}

/* A reply starts when its work is done, so the status is all that is read. */
static bool take_reply(int *client)
{
    char status[] = "HTTP/1.1 ???";
    const bool is_read = recv(*client, status, strlen(status), MSG_WAITALL) > 0;
    close(*client);
    *client = -1;
    return is_read && g_str_has_suffix(status, "200");
}

int server_await(const struct server *server, int *sockets, size_t count)
{
    g_autofree struct pollfd *replies = g_new(struct pollfd, count);
    for (size_t i = 0; i < count; i++)
        replies[i] = (struct pollfd){sockets[i], POLLIN, 0};
    const double start = qb_wall_seconds();
    do {
        if (!is_worth_waiting_for(server, start))
            return -1;
    } while (poll(replies, count, POLL_MILLISECONDS) <= 0);
    int first = 0;
    while (!replies[first].revents)
        first++;
    return take_reply(&sockets[first]) ? first : -1;
}

static bool is_served(const struct server *server, int client)
{
    const bool has_reply = client >= 0 && server_await(server, &client, 1) == 0;
    if (client >= 0)
        close(client);
    return has_reply;
}

/* The load is sent as ids. Real clients send text, for which the server builds tables of Unicode,
 * so it gets some too. */
bool server_start(struct server *server, const struct proposal *proposal, const struct venue *venue)
{
    enum { PATIENCE = 20 }; /* times as long as it should take */
    const double expected = workload_seconds(&venue->workload, proposal_last_pace(proposal));
    *server = (struct server){.log = memfd_create("log", MFD_CLOEXEC),
                              .patience = proposal->worker.plugin->timeout + PATIENCE * expected};
    if (!find_free_port(&server->address)) {
        dprintf(server->log, "there is no port for it: %s", strerror(errno));
        return false;
    }
    if (child_start(&server->child, true))
        become_server(server, proposal, venue->server);
    const double start = qb_wall_seconds();
    while (!is_served(server, send_request(server, "GET /health HTTP/1.0\r\n\r\n"))) {
        if (!is_worth_waiting_for(server, start))
            return false;
        g_usleep(1000 * POLL_MILLISECONDS);
    }
    return is_served(
        server, server_post(server, "tokenize", json_pack("{ss}", "content", "A café, at 9.")));
}

void server_stop(struct server *server)
{
    if (server->child.process)
        child_bury(&server->child);
    close(server->log);
}

double server_peak_bytes(const struct server *server)
{
    struct qb_rss rss;
    return qb_rss_read(interned("/proc/%d", server->child.process), &rss) ? (double)rss.peak : NAN;
}

const char *server_last_words(const struct server *server)
{
    char tail[240] = "";
    const off_t end = lseek(server->log, 0, SEEK_END), size = MIN(end, (off_t)sizeof tail - 1);
    if (pread(server->log, tail, (size_t)size, end - size) <= 0)
        return "it said nothing";
    const char *line = strrchr(g_strchomp(tail), '\n');
    return interned("%s", line ? line + 1 : tail);
}
