#include "profiles/relay.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "kernels/memory.h"

void qb_relay_close(struct qb_relay *relay)
{
    if (relay->from >= 0)
        close(relay->from);
    relay->from = -1;
    relay->written = relay->arrived;
}

bool qb_relay_is_held_up(const struct qb_relay *relay)
{
    return relay->written < relay->arrived;
}

struct pollfd qb_relay_awaits(const struct qb_relay *relay)
{
    return qb_relay_is_held_up(relay) ? (struct pollfd){.fd = relay->to, .events = POLLOUT}
                                      : (struct pollfd){.fd = relay->from, .events = POLLIN};
}

/* The stream is shared with others, so it cannot be made non-blocking. But once poll() says that
 * there is room, PIPE_BUF bytes fit. */
static void write_what_fits(struct qb_relay *relay)
{
    while (qb_relay_is_held_up(relay) &&
           poll(&(struct pollfd){.fd = relay->to, .events = POLLOUT}, 1, 0) > 0) {
        ssize_t written = write(relay->to, relay->bytes + relay->written,
                                qb_min(relay->arrived - relay->written, PIPE_BUF));
        if (written >= 0)
            relay->written += (size_t)written;
        else if (errno == EINTR || errno == EAGAIN)
            return;
        else /* our reader has gone, and the program learns of it as it would without us */
            qb_relay_close(relay);
    }
}

static bool line_matches(struct qb_relay *relay, const regex_t *pattern, int flags)
{
    relay->line[relay->length] = '\0';
    return regexec(pattern, relay->line, 0, NULL, flags) == 0;
}

/* A progress bar ends its lines with a carriage return. */
static bool watch(struct qb_relay *relay, const regex_t *pattern, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        bool is_end = bytes[i] == '\n' || bytes[i] == '\r';
        if (!is_end)
            relay->line[relay->length++] = (char)(bytes[i] ? bytes[i] : ' ');
        if (!is_end && relay->length + 1 < QB_RELAY_LINE)
            continue;
        if (line_matches(relay, pattern, is_end ? 0 : REG_NOTEOL))
            return true;
        size_t kept = is_end ? 0 : QB_RELAY_LINE / 2;
        memmove(relay->line, relay->line + relay->length - kept, kept);
        relay->length = kept;
    }
    return relay->length > 0 && line_matches(relay, pattern, REG_NOTEOL);
}

bool qb_relay_pass_on(struct qb_relay *relay, const regex_t *pattern)
{
    if (qb_relay_is_held_up(relay)) {
        write_what_fits(relay);
        return false;
    }
    ssize_t got = read(relay->from, relay->bytes, sizeof relay->bytes);
    if (got < 0 && errno == EINTR)
        return false;
    if (got <= 0) {
        qb_relay_close(relay);
        return pattern && relay->length > 0 && line_matches(relay, pattern, 0);
    }
    relay->arrived = (size_t)got;
    relay->written = 0;
    write_what_fits(relay);
    return pattern && watch(relay, pattern, relay->bytes, (size_t)got);
}
