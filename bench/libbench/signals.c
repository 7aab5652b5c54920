/* SIGINT and SIGTERM ask a run to stop and save. */
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "internal.h"

static const int signals[] = {SIGINT, SIGTERM};
static struct sigaction previous[LB_COUNT(signals)];
static atomic_int caught;
static atomic_long caught_at_ms;

static void on_signal(int number)
{
    static const char message[] = "\nStopping after this call; interrupt again to quit at once.\n";
    long now_ms = (long)(1000 * lb_now(CLOCK_MONOTONIC));
    if (!caught) {
        caught_at_ms = now_ms;
        caught = number;
        ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
        (void)written;
    } else if (now_ms - caught_at_ms > 500) {
        /* Sooner than that, it is one request that came by two routes, as from timeout(1). */
        _exit(LB_EXIT_SIGNAL + number);
    }
}

void lb_catch_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    caught = 0;
    for (size_t i = 0; i < LB_COUNT(signals); i++)
        sigaction(signals[i], &action, &previous[i]);
}

int lb_release_signals(void)
{
    for (size_t i = 0; i < LB_COUNT(signals); i++)
        sigaction(signals[i], &previous[i], NULL);
    return caught;
}

bool lb_interrupted(void)
{
    return caught != 0;
}
