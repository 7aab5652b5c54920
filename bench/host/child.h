/* A process that this one starts and watches. It never outlives its parent. */
#ifndef QB_BENCH_HOST_CHILD_H
#define QB_BENCH_HOST_CHILD_H

#include <stdatomic.h>
#include <stdnoreturn.h>
#include <sys/types.h>

#include "bench/gate/verdict.h"

/* A page that both share. */
struct child_pulse {
    atomic_ulong beats; /* the child counts its steps, which tells a long run from a hang */
    int exec_failure;   /* an errno */
};

struct child {
    pid_t process; /* 0 when there is none, and in the child itself */
    int socket;    /* this side's end, which the other's death makes readable */
    int pulse_file;
    int lifeline; /* a pipe whose closing ends all that a plug-in has started; or -1 */
    struct child_pulse *pulse;

    /* Once it is buried. */
    int status, exec_failure;
};

/* Forks, and returns true in the child, whose standard output then goes to standard error. One that
 * `holds_plugin` writes no core file, and is the first to be killed if memory runs out. */
bool child_start(struct child *child, bool holds_plugin);
/* In the child: becomes that program. */
noreturn void child_execute(const struct child *child, char *const *words);
/* The same after the words of QUANTBENCH_WRAPPER, such as an emulator. `preload` is
 * child_profiler() or NULL. */
noreturn void child_execute_wrapped(const struct child *child, const char *const *command,
                                    char *preload);
/* Likewise one of our own programs, such as "quantbench-worker", with one argument. */
noreturn void child_execute_ours(const struct child *child, const char *name, const char *argument,
                                 char *preload);
/* In the parent: what gives a child the heap profiler, or NULL if this build can have none. */
char *child_profiler(void);

/* Gives the children to come these settings of jemalloc. The user's own follow them, and win. */
void child_set_allocator(const char *settings);

enum child_event { CHILD_ANSWERED, CHILD_HUNG, CHILD_INTERRUPTED };

/* Waits until the child writes or ends, or its pulse stands still for `timeout` seconds. */
enum child_event child_await(const struct child *child, double timeout);
/* Waits until it has ended, or with WSTOPPED in `options` stopped; with WNOHANG only looks. */
bool child_has_changed(const struct child *child, int options);

/* Kills the child unless it has ended already, and all that its plug-in has started. */
void child_bury(struct child *child);
/* Says why a child that is buried gave no answer. `when` is "" or such as " in load()". */
bool child_explain(const struct child *child, enum child_event event, double timeout,
                   const char *when, struct gate_verdict *verdict);

#endif
