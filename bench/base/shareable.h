/* Result files get committed and shared, so they name files without their folders. */
#ifndef QB_BENCH_BASE_SHAREABLE_H
#define QB_BENCH_BASE_SHAREABLE_H

/* Makes a path known that may be relative, or hold spaces. */
void shareable_learn(const char *path);
/* The text with a base name for each known or absolute path in it. It lasts until the end. */
const char *shareable(const char *text);

#endif
