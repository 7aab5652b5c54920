/* Files that are built into the program, so that an installed copy needs none. */
#ifndef QB_BENCH_BASE_EMBED_H
#define QB_BENCH_BASE_EMBED_H

/* Defines `const char symbol[]`. The assembler reads the path, from the repository's root. */
#define QB_EMBED(symbol, path)                                                              \
    __asm__(".pushsection .rodata\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol ":\n" \
            ".incbin \"" path "\"\n.byte 0\n.popsection")

#endif
