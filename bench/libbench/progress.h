/* The process's one progress bar, on standard error: a line that is redrawn on a terminal, and a
 * line now and then in a log. This header is not installed. */
#ifndef LIBBENCH_PROGRESS_H
#define LIBBENCH_PROGRESS_H

#include <stdbool.h>

/* With this in its environment, a benchmark leaves the bar to its parent. It writes its progress to
 * standard error for lb_progress_take(), and its context goes with the rows. */
#define LB_PARENT_VARIABLE "LIBBENCH_PARENT_DRAWS"

struct lb_progress {
    double share;    /* that is done, from 0 to 1. The bar never goes back */
    bool is_one_off; /* the time of this activity says nothing about the rest */
    const char *activity;
};

/* Nothing is shown before the one, or after the other. The run takes at most `seconds`, which may
 * be infinite. To begin again changes nothing. */
void lb_progress_begin(double seconds);
void lb_progress_end(void);

/* The estimate until enough is done to tell. */
void lb_progress_expect(double seconds);
/* The next one-off activities, about so many, make up `share` of the run. Later shares are those
 * of the rest. */
void lb_progress_plan(unsigned activities, double share);
/* For work before a run: lb_interrupted() is true once so many seconds have passed. */
void lb_interrupt_after(double seconds);

/* Both draw the bar if that is due. Whoever waits for long should tick. */
void lb_progress_set(struct lb_progress progress);
void lb_progress_tick(void);
/* Makes room for other output. */
void lb_progress_hide(void);

/* If a child's line ends with its progress, cuts that off and returns true. */
bool lb_progress_take(char *line, struct lb_progress *progress);

#endif
