/* Passes on what a program writes to one stream, and watches for a line. Private to profiles/. */
#ifndef QB_PROFILES_RELAY_H
#define QB_PROFILES_RELAY_H

#include <poll.h>
#include <regex.h>
#include <stdbool.h>
#include <stddef.h>

enum { QB_RELAY_LINE = 1 << 16 /* of a longer line, at least the last half of this is matched */ };

struct qb_relay {
    int from, to; /* `from` is the pipe's reading end, or -1 once that is closed */
    size_t arrived, written;
    char bytes[1 << 16];
    size_t length;
    char line[QB_RELAY_LINE];
};

/* Whether the reader has yet to take what has arrived. No more is read meanwhile. */
bool qb_relay_is_held_up(const struct qb_relay *relay);
struct pollfd qb_relay_awaits(const struct qb_relay *relay);
/* Once that has come: copies what it can without waiting, and returns whether a new line matches. A
 * line need not be complete, since a prompt never is. `pattern` may be NULL. */
bool qb_relay_pass_on(struct qb_relay *relay, const regex_t *pattern);
void qb_relay_close(struct qb_relay *relay);

#endif
