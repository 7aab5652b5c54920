#include "bench/model/tune/clients.h"

#include <unistd.h>

/* Each request starts elsewhere in the text, so that no slot can reuse earlier work. */
static int send_request(struct clients *clients, size_t client, const struct server *server)
{
    const struct tokens *text = clients->text;
    const size_t start = clients->sent++;
    const size_t prompt =
        client && clients->others_prompt ? clients->others_prompt : clients->prompt;
    json_t *ids = json_array();
    for (size_t i = 0; i < prompt; i++)
        json_array_append_new(ids, json_integer(text->ids[(start + i) % text->count]));
    if (!clients->answer)
        return server_post(server, "embedding", json_pack("{so}", "content", ids));
    return server_post(server, "completion",
                       json_pack("{so sI sb}", "prompt", ids, "n_predict",
                                 (json_int_t)clients->answer, "ignore_eos", true));
}

double clients_run(struct clients *clients, const struct server *server, double seconds)
{
    const double start = qb_wall_seconds();
    const size_t sent_before = clients->sent;
    g_autofree int *sockets = g_new(int, clients->count);
    bool are_served = true;
    for (size_t i = 0; i < clients->count; i++)
        are_served &= (sockets[i] = send_request(clients, i, server)) >= 0;
    for (size_t waiting = clients->count; are_served && waiting;) {
        const int client = server_await(server, sockets, clients->count);
        if (client < 0)
            are_served = false;
        else if (qb_wall_seconds() - start >= seconds)
            waiting--;
        else
            are_served = (sockets[client] = send_request(clients, (size_t)client, server)) >= 0;
    }
    for (size_t i = 0; i < clients->count; i++)
        if (sockets[i] >= 0)
            close(sockets[i]);
    return are_served ? (qb_wall_seconds() - start) / (double)(clients->sent - sent_before) : NAN;
}
