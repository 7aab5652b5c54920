/* Where a call came from: its innermost return addresses, as offsets into libraries. Their names
 * are looked up afterwards, outside the program. */
#define UNW_LOCAL_ONLY
#include <fcntl.h>
#include <libunwind.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "profiles/preload/preload.h"
#include "profiles/preload/table.h"

enum { OWN_FRAMES = 6 /* at most, between a stand-in's caller and the unwinder */ };

static struct qb_table stacks;    /* a trace's hash, to its place in the books */
static struct qb_table libraries; /* a library's address, to its path's place in the books */
static size_t stack_count;
static uint64_t image_bytes, data_bytes;
/* Another library may take the addresses of one that was closed, so this is part of every key. */
static _Atomic uint64_t closed_libraries;
/* A thread that is in the unwinder or the dynamic linker may hold their locks. In the child of a
 * fork nobody would release them, so there this count stays above 0, and nothing is unwound. */
static atomic_uint threads_unwinding;
static bool may_unwind = true;

/* ---- Unwinding ---- */

void qb_trace_stack(struct qb_trace *trace, const void *caller)
{
    trace->depth = 0;
    if (!may_unwind)
        return;
    void *addresses[OWN_FRAMES + QB_STACK_DEPTH];
    int cancellation; /* the unwinder calls read(), but malloc() must be no cancellation point */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    threads_unwinding++;
    int count = unw_backtrace(addresses, QB_COUNT(addresses)), first = 0;
    threads_unwinding--;
    pthread_setcancelstate(cancellation, NULL);

    /* On Arm, libunwind gives the byte before each return address. */
    uintptr_t skew = 0;
    while (first < count && (skew = (uintptr_t)caller - (uintptr_t)addresses[first]) > 1)
        first++;
    trace->addresses[trace->depth++] = (void *)caller;
    for (int i = first + 1; i < count && trace->depth < QB_STACK_DEPTH; i++)
        trace->addresses[trace->depth++] = (char *)addresses[i] + skew;
    trace->hash = closed_libraries;
    for (uint32_t i = 0; i < trace->depth; i++)
        trace->hash = qb_mix(trace->hash, (uintptr_t)trace->addresses[i]);
}

/* libunwind tests addresses by writing them to a pipe of its own. Under low numbers, a program that
 * closes or redirects its descriptors would get those bytes in its files. */
EXPORTED int pipe2(int ends[2], int flags) /* NOLINT(readability-inconsistent-*) */
{
    enum { OUT_OF_THE_WAY = 1000 };
    int result = (int)syscall(SYS_pipe2, ends, flags);
    for (int i = 0; result == 0 && qb_thread.is_inside && i < 2; i++) {
        int moved = fcntl(ends[i], F_DUPFD_CLOEXEC, OUT_OF_THE_WAY);
        if (moved >= 0) {
            close(ends[i]);
            ends[i] = moved;
        }
    }
    return result;
}

EXPORTED int dlclose(void *library) /* NOLINT(readability-inconsistent-*) */
{
    int result = qb_next()->dlclose(library);
    closed_libraries++;
    return result;
}

/* ---- Libraries ---- */

struct survey {
    const struct qb_trace *trace;
    struct library {
        const char *name; /* NULL for code that lies in none, such as a JIT compiler's */
        uintptr_t base, start;
    } of_frame[QB_STACK_DEPTH];
    uint64_t image_bytes, data_bytes;
};

static int survey_library(struct dl_phdr_info *library, size_t size, void *user)
{
    (void)size;
    struct survey *survey = user;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD)
            continue;
        *(segment->p_flags & PF_W ? &survey->data_bytes : &survey->image_bytes) +=
            segment->p_filesz;
        for (uint32_t j = 0; segment->p_flags & PF_X && j < survey->trace->depth; j++)
            if ((uintptr_t)survey->trace->addresses[j] - start < segment->p_memsz)
                survey->of_frame[j] =
                    (struct library){library->dlpi_name, library->dlpi_addr, start};
    }
    return 0;
}

static uint32_t enter_path(const char *name)
{
    static char path[PATH_MAX];
    if (!realpath(name[0] ? name : "/proc/self/exe", path) || strlen(path) >= QB_PATH_BYTES)
        return 0;
    uint32_t index = qb_books.front->pools[QB_PATHS].last;
    while (index > 0 && strcmp(qb_record(&qb_books, QB_PATHS, index), path) != 0)
        index--;
    if (!index && (index = qb_append(&qb_books, QB_PATHS)))
        memcpy(qb_record(&qb_books, QB_PATHS, index), path, strlen(path));
    return index;
}

static struct qb_frame frame_of(const void *address, const struct library *library)
{
    if (!library->name)
        return (struct qb_frame){0};
    uint64_t key = qb_mix(closed_libraries, library->start);
    const struct qb_slot *known = qb_table_find(&libraries, key);
    uint64_t path = known ? known->value : enter_path(library->name);
    if (!known)
        qb_table_add(&libraries, key)->value = path;
    return (struct qb_frame){path & ((1U << QB_PATH_BITS) - 1),
                             ((uintptr_t)address - library->base) & (UINT64_MAX >> QB_PATH_BITS)};
}

/* ---- Stacks ---- */

static uint32_t enter_stack(const struct survey *survey)
{
    qb_add(&qb_books.front->totals.most_files, qb_excess(survey->image_bytes, image_bytes));
    qb_raise_to(&image_bytes, survey->image_bytes);
    data_bytes = survey->data_bytes;
    /* Each seat needs room for its unknown one. */
    if (qb_books.front->pools[QB_STACKS].last >= QB_MAX_STACKS - 2 * QB_MAX_SEATS)
        return qb_own_seat()->unknown_stack;

    uint32_t place = qb_append(&qb_books, QB_STACKS);
    struct qb_stack *stack = qb_record(&qb_books, QB_STACKS, place);
    for (uint32_t i = 0; i < survey->trace->depth; i++)
        stack->frames[stack->depth++] = frame_of(survey->trace->addresses[i], &survey->of_frame[i]);
    stack->older = qb_own_seat()->newest_stack;
    qb_own_seat()->newest_stack = place;
    stack_count++;
    return place;
}

uint32_t qb_stack_of(const struct qb_trace *trace)
{
    if (trace->depth == 0)
        return qb_own_seat()->unknown_stack;
    const struct qb_slot *known = qb_table_find(&stacks, trace->hash);
    if (known)
        return (uint32_t)known->value;
    /* Without the lock, since the dynamic linker frees memory while it holds its own. */
    struct survey survey = {.trace = trace};
    qb_unlock();
    threads_unwinding++;
    dl_iterate_phdr(survey_library, &survey);
    threads_unwinding--;
    if (!qb_lock())
        return 0;
    uint32_t place = enter_stack(&survey);
    qb_table_add(&stacks, trace->hash)->value = place;
    return place;
}

void qb_stacks_begin(bool is_forked)
{
    struct qb_seat *seat = qb_own_seat();
    if (!seat->unknown_stack)
        seat->unknown_stack = qb_append(&qb_books, QB_STACKS);
    ((struct qb_stack *)qb_record(&qb_books, QB_STACKS, seat->unknown_stack))->older = 0;
    seat->newest_stack = seat->unknown_stack;
    qb_table_clear(&stacks);
    stack_count = 0;
    if (is_forked)
        may_unwind = threads_unwinding == 0;
    else
        qb_table_clear(&libraries);
}

size_t qb_stacks_bytes(void)
{
    return qb_table_bytes(&stacks) + stack_count * sizeof(struct qb_stack);
}

uint64_t qb_library_data_bytes(void)
{
    return data_bytes;
}
