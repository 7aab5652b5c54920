/* Finds the functions that ours hide, and has every way to them lead to ours.
 *
 * Preloading is not enough for that. A library that is opened with RTLD_DEEPBIND, and dlsym() on
 * the C library as ctypes uses it, go straight to the original. An allocator also has functions of
 * its own, which we must not export, since programs test for them to see which allocator they have.
 */
#include <link.h>
#include <sys/syscall.h>

#include "profiles/preload/preload.h"

static struct qb_functions next;
static const struct link_map *own, *allocator;

/* NOLINTBEGIN(performance-no-int-to-ptr) */

/* ---- Finding ---- */

/* This may run before a sanitizer is ready, or inside an allocator that dlsym() would call. So it
 * reads the dynamic linker's tables itself, and calls no function of another library. */

static uintptr_t dynamic_value(const struct link_map *library, ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = library->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_un.d_val;
}

/* The dynamic linker has already added the library's address, unless the table is read-only. */
static void *dynamic_table(const struct link_map *library, ElfW(Sxword) tag)
{
    uintptr_t value = dynamic_value(library, tag);
    return (void *)(value && value < library->l_addr ? value + library->l_addr : value);
}

static bool is_same(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

static ElfW(Sym) * symbol_in(const struct link_map *library, const char *name)
{
    const struct {
        uint32_t bucket_count, first_symbol, filter_words, filter_shift;
        ElfW(Addr) filter[];
    } *table = dynamic_table(library, DT_GNU_HASH);
    if (!table)
        return NULL;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = 33 * hash + (unsigned char)*letter;
    const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
    const uint32_t *chains = buckets + table->bucket_count; /* whose last entries are odd */
    ElfW(Sym) *symbols = dynamic_table(library, DT_SYMTAB);
    const char *names = dynamic_table(library, DT_STRTAB);
    for (uint32_t i = buckets[hash % table->bucket_count]; i;
         i = chains[i - table->first_symbol] & 1 ? 0 : i + 1)
        if (symbols[i].st_shndx != SHN_UNDEF && is_same(names + symbols[i].st_name, name))
            return &symbols[i];
    return NULL;
}

static void *function_in(const struct link_map *library, const char *name)
{
    const ElfW(Sym) *symbol = library ? symbol_in(library, name) : NULL;
    return symbol ? (void *)(library->l_addr + symbol->st_value) : NULL;
}

static const struct link_map *next_with(const char *name)
{
    const struct link_map *library = own->l_next;
    while (library && !symbol_in(library, name))
        library = library->l_next;
    return library;
}

/* The first call comes before there is a second thread. */
const struct qb_functions *qb_next(void)
{
    if (allocator)
        return &next;
    for (own = _r_debug.r_map; own->l_ld != _DYNAMIC; own = own->l_next)
        next.is_overruled |= symbol_in(own, "malloc") != NULL;
#define FIND(name) next.name = function_in(next_with(#name), #name);
    QB_HIDDEN_FUNCTIONS(FIND)
    allocator = next_with("malloc");
    next.malloc_usable_size = function_in(allocator, "malloc_usable_size");
    next.mallctl = function_in(allocator, "mallctl");
    next.is_c_library = symbol_in(allocator, "gnu_get_libc_version") != NULL;
    return &next;
}

/* A library's code lies before its dynamic section. */
bool qb_is_in_allocator(const void *address)
{
    qb_next();
    return (uintptr_t)address >= allocator->l_addr && address < (void *)allocator->l_ld;
}

/* ---- Redirecting ---- */

struct patch {
    ElfW(Addr) * place, value;
};

/* If the system forbids it, the calls stay unseen, and the profile's checks will tell. */
static int apply_patch(struct dl_phdr_info *library, size_t size, void *user)
{
    (void)size;
    const struct patch *patch = user;
    const uintptr_t page_bytes = (uintptr_t)getpagesize(), place = (uintptr_t)patch->place;
    const uintptr_t page = place - place % page_bytes;
    int protection = PROT_NONE;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        const uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        if (place - start >= segment->p_memsz)
            continue;
        if (segment->p_type == PT_LOAD)
            protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                         (segment->p_flags & PF_X ? PROT_EXEC : 0);
        if (segment->p_type == PT_GNU_RELRO && page + page_bytes <= start + segment->p_memsz)
            protection = PROT_READ;
    }
    if (protection && syscall(SYS_mprotect, page, page_bytes, protection | PROT_WRITE) == 0) {
        *patch->place = patch->value;
        syscall(SYS_mprotect, page, page_bytes, protection);
    }
    return protection != PROT_NONE;
}

/* For all that is linked from now on. */
static void change_symbol(const struct link_map *library, const char *name, const void *function)
{
    ElfW(Sym) *symbol = library && function ? symbol_in(library, name) : NULL;
    if (symbol)
        dl_iterate_phdr(apply_patch,
                        &(struct patch){&symbol->st_value, (uintptr_t)function - library->l_addr});
}

/* For what is already linked. */
static void change_references(const struct link_map *library, ElfW(Sxword) table, ElfW(Sxword) size,
                              const struct qb_stand_in *extras, void *const *originals,
                              size_t count)
{
    const ElfW(Rela) *entries = dynamic_table(library, table);
    for (size_t i = 0; i < dynamic_value(library, size) / sizeof *entries; i++) {
        if (!ELF64_R_SYM(entries[i].r_info))
            continue;
        ElfW(Addr) *place = (ElfW(Addr) *)(library->l_addr + entries[i].r_offset);
        for (size_t e = 0; e < count; e++)
            if (originals[e] && *place == (uintptr_t)originals[e])
                dl_iterate_phdr(apply_patch, &(struct patch){place, (uintptr_t)extras[e].function});
    }
}

void qb_redirect(const struct qb_stand_in *extras, size_t count)
{
#define REDIRECT(name) change_symbol(next_with(#name), #name, function_in(own, #name));
    QB_HIDDEN_FUNCTIONS(REDIRECT)
    REDIRECT(mmap64)

    void *originals[count];
    bool has_any = false;
    for (size_t e = 0; e < count; e++) {
        originals[e] = function_in(allocator, extras[e].name);
        has_any |= originals[e] != NULL;
        if (extras[e].hidden)
            *(void **)extras[e].hidden = originals[e];
        change_symbol(allocator, extras[e].name, extras[e].function);
    }
    for (const struct link_map *library = _r_debug.r_map; has_any && library;
         library = library->l_next) {
        change_references(library, DT_RELA, DT_RELASZ, extras, originals, count);
        change_references(library, DT_JMPREL, DT_PLTRELSZ, extras, originals, count);
    }
}

/* NOLINTEND(performance-no-int-to-ptr) */
