/* The real llama-server, as a process that answers on loopback. */
#ifndef QB_BENCH_MODEL_TUNE_SERVER_H
#define QB_BENCH_MODEL_TUNE_SERVER_H

#include <netinet/in.h>

#include "bench/model/tune/proposal.h"
#include "profiles/process.h"

/* The one that was built with the llama.cpp that we time, or else the one on the PATH, or NULL. */
const char *server_find(void);

struct server {
    struct child child;
    struct sockaddr_in address;
    int log;
    double patience; /* the seconds that its start, or any reply, may take */
};

/* Runs the proposal's command, whose file must be made. It is to be stopped even if this fails. */
bool server_start(struct server *server, const struct proposal *proposal,
                  const struct venue *venue);
void server_stop(struct server *server);

/* Takes over `fields`. Returns the socket, or -1. */
int server_post(const struct server *server, const char *path, json_t *fields);
/* Waits for a reply on any of the sockets. Closes that one, and sets it to -1. Returns its place,
 * or -1 if the request failed or none came. */
int server_await(const struct server *server, int *sockets, size_t count);

/* Its peak RSS so far, or NaN. */
double server_peak_bytes(const struct server *server);
/* After a failure. */
const char *server_last_words(const struct server *server);

#endif
