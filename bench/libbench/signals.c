/* An interruption, a lost terminal, a closed pipe or the time limit asks a run to stop and save. */
#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "internal.h"

static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
static struct sigaction previous[LB_COUNT(signals)];
static atomic_int caught;
static atomic_long caught_at_ms;
static double end_of_time = INFINITY;

static bool is_request(int number)
{
    return number == SIGINT || number == SIGTERM;
}

static void on_signal(int number)
{
    static const char message[] = "\nStopping after this call; interrupt again to quit at once.\n";
    long now_ms = (long)(1000 * lb_now());
    if (!caught) {
        caught_at_ms = now_ms;
        caught = number;
        ssize_t written =
            is_request(number) ? write(STDERR_FILENO, message, sizeof message - 1) : 0;
        (void)written;
    } else if (is_request(number) && now_ms - caught_at_ms > 500) {
        /* Sooner than that, it is one request that came by two routes, as from timeout(1). */
        _exit(LB_EXIT_SIGNAL + number);
    }
}

void lb_catch_signals(double deadline)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    caught = 0;
    end_of_time = deadline;
    for (size_t i = 0; i < LB_COUNT(signals); i++) {
        sigaction(signals[i], NULL, &previous[i]);
        if (is_request(signals[i]) || previous[i].sa_handler == SIG_DFL) /* so not under nohup */
            sigaction(signals[i], &action, NULL);
    }
}

int lb_release_signals(void)
{
    for (size_t i = 0; i < LB_COUNT(signals); i++)
        sigaction(signals[i], &previous[i], NULL);
    end_of_time = INFINITY;
    return caught;
}

void lb_interrupt_after(double seconds)
{
    end_of_time = lb_now() + seconds;
}

bool lb_was_signalled(void)
{
    return caught != 0;
}

bool lb_interrupted(void)
{
    return caught || (isfinite(end_of_time) && lb_now() >= end_of_time);
}
