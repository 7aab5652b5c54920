/* Stands in for the C library's mmap(), so that the profile sees memory that bypasses malloc().
 * A sanitizer has stand-ins of its own, and no profile is taken under one. */
#include <link.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "profiles/ledger.h"

static uintptr_t allocator_start, allocator_end;

static int find_allocator(struct dl_phdr_info *library, size_t size, void *function)
{
    (void)size;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && *(uintptr_t *)function - start < segment->p_memsz) {
            allocator_start = start;
            allocator_end = start + segment->p_memsz;
            return 1;
        }
    }
    return 0;
}

void qb_mappings_watch(uintptr_t allocator_function)
{
    dl_iterate_phdr(find_allocator, &allocator_function);
}

#ifndef QB_SANITIZED

/* NOLINTBEGIN(performance-no-int-to-ptr,readability-inconsistent-declaration-parameter-name) */
#define EXPORTED __attribute__((visibility("default")))

EXPORTED void *mmap(void *hint, size_t bytes, int protection, int flags, int file, off_t offset)
{
    void *start = (void *)syscall(SYS_mmap, hint, bytes, protection, flags, file, offset);
    uintptr_t caller = (uintptr_t)__builtin_return_address(0);
    if (start == MAP_FAILED || (caller >= allocator_start && caller < allocator_end))
        return start;
    if (flags & MAP_FIXED)
        qb_ledger_unmap(start, bytes);
    if ((flags & MAP_ANONYMOUS) && protection != PROT_NONE)
        qb_ledger_map(start, bytes);
    return start;
}

EXPORTED void *mmap64(void *hint, size_t bytes, int protection, int flags, int file, off64_t offset)
    __attribute__((alias("mmap")));

EXPORTED int munmap(void *start, size_t bytes)
{
    qb_ledger_unmap(start, bytes); /* first: afterwards another thread may get the same range */
    return (int)syscall(SYS_munmap, start, bytes);
}

EXPORTED void *mremap(void *old, size_t old_bytes, size_t bytes, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & MREMAP_FIXED ? va_arg(rest, void *) : NULL;
    va_end(rest);
    void *start = (void *)syscall(SYS_mremap, old, old_bytes, bytes, flags, wanted);
    if (start != MAP_FAILED && qb_ledger_unmap(old, old_bytes))
        qb_ledger_map(start, bytes);
    return start;
}
/* NOLINTEND(performance-no-int-to-ptr,readability-inconsistent-declaration-parameter-name) */

#endif
