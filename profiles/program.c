/* Watches a profiled program: its output, its signals, its processes' ends, and their RSS. */
#include "profiles/program.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "profiles/family.h"
#include "profiles/launch.h"
#include "profiles/relay.h"
#include "profiles/sites.h"

/* A reading walks the program's page tables, and a glance does not. Each is followed by a pause of
 * so many times its own length. Glances also thin out as the program runs on. */
static const double SHORT_PAUSE = 3, USUAL_PAUSE = 20, LONG_PAUSE = 200;
static const double FIRST_GLANCE_SECONDS = 0.001, LATER_GLANCE_SECONDS = 0.01, GRACE_SECONDS = 5;
enum { COUNTER_LAG_BYTES = 1 << 20 };
static const int interruptions[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static const int passed_on[] = {SIGUSR1, SIGUSR2, SIGALRM};

struct watch {
    const struct qb_program *program;
    struct qb_program_profile *profile;
    void (*note)(const char *format, ...);
    struct qb_books books;
    int books_file, signals;
    struct qb_relay relays[2];
    struct qb_family family;
    pid_t command; /* 0 once it has ended */
    bool anyone_left, is_profiling;
    double started, deadline, command_ended, next_glance, next_look, read_at, reading_seconds;
    uint64_t lowest_glance; /* since the last reading */
    uint64_t kernel_peak;   /* the highest of any one process, the profiler's tables included */
    uint64_t inherited;     /* see qb_launch() */
    uint64_t peak_bound;    /* a record so low that it may be just that */
    struct qb_timeline timeline;
};

/* ---- Readings ---- */

static uint64_t profilers_own_bytes(const struct qb_front *front)
{
    uint64_t bytes = 0;
    for (unsigned i = 0; i < front->seat_count; i++)
        bytes += front->seats[i].own_bytes;
    return bytes;
}

static void read_threads(struct watch *watch)
{
    struct qb_program_profile *profile = watch->profile;
    struct qb_thread_usage now[QB_HEAP_MAX_THREADS];
    for (size_t p = 0; p < watch->family.count; p++) {
        const struct qb_relative *process = &watch->family.processes[p];
        size_t count = process->is_member ? qb_thread_usages(process->id, now, QB_COUNT(now)) : 0;
        for (size_t t = 0; t < count; t++) {
            size_t i = 0;
            while (i < profile->thread_count && profile->threads[i].id != now[t].id)
                i++;
            if (i == QB_HEAP_MAX_THREADS)
                continue;
            profile->threads[i] = now[t];
            profile->thread_count += i == profile->thread_count;
        }
    }
}

static uint64_t resident(const struct qb_rss *rss)
{
    return rss->anonymous + rss->file;
}

static void record(struct watch *watch, struct qb_rss rss, bool is_last)
{
    struct qb_program_profile *profile = watch->profile;
    qb_raise_to(&watch->kernel_peak, rss.peak);
    rss.anonymous = qb_excess(rss.anonymous, profilers_own_bytes(watch->books.front));

    if (is_last || resident(&rss) >= profile->most.peak)
        profile->last = rss;
    profile->has_rss = true;
    qb_raise_to(&profile->most.peak, resident(&rss));
    qb_raise_to(&profile->most.anonymous, rss.anonymous);
    qb_raise_to(&profile->most.file, rss.file);
    qb_raise_to(&profile->most.shared, rss.shared);
    qb_raise_to(&profile->most.huge, rss.huge);
    qb_timeline_add(&watch->timeline,
                    (struct qb_point){qb_wall_seconds() - watch->started, resident(&rss)});
}

static void take_reading(struct watch *watch, bool is_last)
{
    double before = qb_cpu_seconds();
    struct qb_rss rss, again;
    size_t processes = qb_family_rss(&watch->family, &rss);
    /* If one ends while they are read, its shared pages count twice. So a new peak is read again.
     */
    if (processes > 1 && resident(&rss) > watch->profile->most.peak &&
        qb_family_rss(&watch->family, &again) && resident(&again) < resident(&rss))
        rss = again;
    if (processes > 0)
        record(watch, rss, is_last);
    read_threads(watch);
    watch->read_at = qb_wall_seconds();
    watch->reading_seconds = qb_cpu_seconds() - before;
}

/* A glance is enough for one process. Only a reading can tell which pages several of them share. */
static void take_glance(struct watch *watch)
{
    double before = qb_cpu_seconds();
    struct qb_rss rss;
    qb_books_sweep(&watch->books);
    qb_family_update(&watch->family);
    size_t processes = qb_family_glance(&watch->family, &rss);
    if (processes == 1)
        record(watch, rss, false);
    double now = qb_wall_seconds();
    double least = fmin(FIRST_GLANCE_SECONDS + (now - watch->started) / 100, LATER_GLANCE_SECONDS);
    watch->next_glance = now + fmax(least, USUAL_PAUSE * (qb_cpu_seconds() - before));

    uint64_t sum = resident(&rss);
    bool may_peak = sum > watch->lowest_glance && sum > watch->profile->most.peak;
    double pause = processes == 1 ? LONG_PAUSE : may_peak ? SHORT_PAUSE : USUAL_PAUSE;
    watch->lowest_glance -= qb_excess(watch->lowest_glance, sum);
    if (now >= watch->read_at + pause * watch->reading_seconds) {
        watch->lowest_glance = sum;
        take_reading(watch, false);
    }
}

/* For the timeline, and for a process that is killed before it counts its pages itself. */
static void look_at_mappings(struct watch *watch)
{
    double before = qb_cpu_seconds();
    qb_look_at_others(&watch->books);
    watch->next_look = qb_wall_seconds() + USUAL_PAUSE * (qb_cpu_seconds() - before);
}

static void end_profile(struct watch *watch, enum qb_program_end end)
{
    struct qb_program_profile *profile = watch->profile;
    profile->has_heap = qb_books_read(&watch->books, &profile->heap, &profile->heap_fault);
    watch->books.front->state = QB_BOOKS_CLOSED;
    if (profile->has_heap && profile->heap.process_count == 0)
        profile->has_heap = qb_fail(
            &profile->heap_fault, "the profiler was not loaded, as happens with a program that is "
                                  "linked statically (most Go programs are) or is setuid");

    qb_family_update(&watch->family);
    take_reading(watch, true);
    qb_raise_to(&profile->most.peak, qb_excess(watch->kernel_peak, profile->heap.own_bytes));
    profile->point_count =
        qb_timeline_points(&watch->timeline, qb_wall_seconds() - watch->started, profile->points);
    profile->heap.most_anonymous += profile->thread_count * watch->books.front->locked_stack_bytes;
    if (profile->has_heap)
        qb_heap_check(&profile->heap, &profile->most, &profile->heap_fault);
    if (!profile->most.peak) /* it was small, and gone before the first glance */
        profile->most.peak = watch->peak_bound;
    profile->end = end;
    watch->is_profiling = false;
}

/* ---- Events ---- */

static void reap(struct watch *watch)
{
    int status;
    struct rusage usage;
    pid_t ended;
    if (watch->is_profiling) /* a dead process's figures last until it is reaped */
        read_threads(watch);
    while ((ended = wait4(-1, &status, WNOHANG, &usage)) > 0) {
        uint64_t peak = 1024 * (uint64_t)usage.ru_maxrss;
        qb_raise_to(peak > watch->inherited + COUNTER_LAG_BYTES ? &watch->kernel_peak
                                                                : &watch->peak_bound,
                    peak);
        if (ended != watch->command)
            continue;
        watch->command = 0;
        watch->command_ended = qb_wall_seconds();
        if (watch->is_profiling)
            watch->profile->status = status;
    }
    watch->anyone_left = ended == 0;
}

static void take_signal(struct watch *watch)
{
    struct signalfd_siginfo info;
    if (read(watch->signals, &info, sizeof info) != sizeof info || info.ssi_signo == SIGPIPE)
        return;
    int number = (int)info.ssi_signo;
    if (number == SIGCHLD) {
        reap(watch);
        return;
    }
    for (size_t i = 0; i < QB_COUNT(interruptions); i++)
        if (number == interruptions[i] && !sigismember(&watch->program->ignored, number))
            watch->profile->interruption = number;
    if (watch->command <= 0)
        qb_family_signal(&watch->family, number);
    else if (info.ssi_code != SI_KERNEL || number == SIGHUP)
        kill(watch->command, number); /* a terminal's keys reach the program by themselves */
}

static bool is_held_up(const struct watch *watch)
{
    return qb_relay_is_held_up(&watch->relays[0]) || qb_relay_is_held_up(&watch->relays[1]);
}

static void pass_on(struct watch *watch, struct qb_relay *relay)
{
    watch->books.front->watcher = QB_READING;
    if (qb_relay_pass_on(relay, watch->is_profiling ? watch->program->until : NULL))
        end_profile(watch, QB_MATCHED);
    watch->books.front->watcher = is_held_up(watch) ? QB_NOT_WATCHING : QB_WATCHING;
}

/* Returns whether anything happened before the deadline. */
static bool await_event(struct watch *watch, double deadline)
{
    struct pollfd sources[] = {qb_relay_awaits(&watch->relays[0]),
                               qb_relay_awaits(&watch->relays[1]),
                               {.fd = watch->signals, .events = POLLIN}};
    double seconds = fmax(0, deadline - qb_wall_seconds());
    if (poll(sources, QB_COUNT(sources), (int)ceil(1000 * seconds)) <= 0)
        return false;
    for (size_t i = 0; i < QB_COUNT(watch->relays); i++)
        if (sources[i].revents)
            pass_on(watch, &watch->relays[i]);
    if (sources[2].revents)
        take_signal(watch);
    return true;
}

static void take_all_events(struct watch *watch)
{
    while (await_event(watch, 0))
        continue;
}

/* Passes on the last output of a program that has ended. A stalled reader is waited for, but not
 * beyond the timeout, or an interruption. */
static void finish_output(struct watch *watch)
{
    static const double PATIENCE_SECONDS = 0.25;
    take_all_events(watch);
    while (is_held_up(watch)) {
        if (!await_event(watch, qb_wall_seconds() + PATIENCE_SECONDS) &&
            (watch->profile->interruption || qb_wall_seconds() >= watch->deadline))
            return;
        take_all_events(watch);
    }
}

/* ---- The run ---- */

static void follow(struct watch *watch)
{
    const double deadline = watch->deadline;
    for (bool has_noted = false; watch->is_profiling && watch->anyone_left;) {
        double now = qb_wall_seconds();
        if (now >= deadline) {
            end_profile(watch, QB_TIMED_OUT);
            return;
        }
        if (now >= watch->next_glance && now >= watch->next_look)
            look_at_mappings(watch);
        if (now >= watch->next_glance)
            take_glance(watch);
        if (!watch->command && watch->profile->status != 0)
            break;
        if (!watch->command && !has_noted && now > watch->command_ended + 1) {
            watch->note("the command has ended, but processes that it started are still running");
            has_noted = true;
        }
        await_event(watch, fmin(watch->next_glance, deadline));
    }
    if (!watch->anyone_left)
        finish_output(watch);
    if (watch->is_profiling)
        end_profile(watch, QB_EXITED);
}

static void end_program(struct watch *watch)
{
    qb_family_signal(&watch->family, SIGTERM);
    qb_family_signal(&watch->family, SIGCONT);
    double deadline = qb_wall_seconds() + GRACE_SECONDS;
    while (watch->anyone_left && qb_wall_seconds() < deadline)
        await_event(watch, deadline);
    /* A process that has become another user's cannot be killed, so this wait has an end too. */
    for (deadline += GRACE_SECONDS; watch->anyone_left && qb_wall_seconds() < deadline;) {
        qb_family_signal(&watch->family, SIGKILL);
        await_event(watch, qb_wall_seconds() + 0.1);
    }
    if (watch->anyone_left)
        watch->note("warning: some of the command's processes could not be ended");
    else
        finish_output(watch);
}

static bool open_books(struct watch *watch)
{
    watch->books_file = qb_books_create(&watch->books);
    if (watch->books_file < 0)
        return false;
    watch->started = watch->books.front->started;
    watch->deadline =
        watch->program->timeout > 0 ? watch->started + watch->program->timeout : INFINITY;
    return true;
}

/* The output goes through us only if a line of it is awaited. */
static bool open_relays(struct watch *watch, int outputs[2])
{
    for (int i = 0; watch->program->until && i < 2; i++) {
        int ends[2];
        struct stat status;
        if (pipe2(ends, O_CLOEXEC) != 0 || fstat(ends[0], &status) != 0)
            return false;
        watch->books.front->pipes[i] = status.st_ino;
        watch->books.front->watcher = QB_WATCHING;
        watch->relays[i].from = ends[0];
        watch->relays[i].to = STDOUT_FILENO + i;
        outputs[i] = ends[1];
    }
    return true;
}

static bool catch_signals(struct watch *watch, sigset_t *old_mask)
{
    sigset_t caught;
    sigemptyset(&caught);
    sigaddset(&caught, SIGCHLD);
    sigaddset(&caught, SIGPIPE);
    for (size_t i = 0; i < QB_COUNT(interruptions); i++)
        sigaddset(&caught, interruptions[i]);
    for (size_t i = 0; i < QB_COUNT(passed_on); i++)
        sigaddset(&caught, passed_on[i]);
    signal(SIGCHLD, SIG_DFL); /* if ignored, there would be no status to wait for */
    sigprocmask(SIG_BLOCK, &caught, old_mask);
    watch->signals = signalfd(-1, &caught, SFD_CLOEXEC);
    return watch->signals >= 0;
}

bool qb_profile_program(const struct qb_program *program, struct qb_program_profile *profile,
                        void (*note)(const char *format, ...), struct qb_error *error)
{
    struct watch watch = {.program = program,
                          .profile = profile,
                          .note = note,
                          .books_file = -1,
                          .relays = {{.from = -1}, {.from = -1}},
                          .command = -1};
    int outputs[2] = {-1, -1};
    sigset_t mask;
    memset(profile, 0, sizeof *profile);
    if (catch_signals(&watch, &mask) && open_books(&watch) && open_relays(&watch, outputs) &&
        prctl(PR_SET_CHILD_SUBREAPER, 1) == 0)
        watch.command =
            qb_launch(program, watch.books_file, outputs, &mask, &watch.inherited, error);
    else
        qb_error_set(error, "cannot prepare the profile: %s", strerror(errno));
    close(outputs[0]);
    close(outputs[1]);

    bool started = watch.anyone_left = watch.is_profiling = watch.command > 0;
    if (started) {
        follow(&watch);
        end_program(&watch);
        qb_find_sites(&watch.books, &profile->sites);
    }
    for (size_t i = 0; i < QB_COUNT(watch.relays); i++)
        qb_relay_close(&watch.relays[i]);
    take_all_events(&watch); /* a signal that is left waiting would cost the result */
    qb_family_free(&watch.family);
    qb_books_unmap(&watch.books);
    close(watch.books_file);
    close(watch.signals);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return started;
}
