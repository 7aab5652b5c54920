/* Result files get committed and shared, so they name files without their folders. */
#ifndef QB_BENCH_BASE_SHAREABLE_H
#define QB_BENCH_BASE_SHAREABLE_H

/* Makes a path known that may be relative, or hold spaces. */
void shareable_learn(const char *path);
/* The text with a base name for each known or absolute path in it. It lasts until the end. */
const char *shareable(const char *text);
/* The reverse for a command, to print it on the terminal: a word that is the base name of a known
 * path becomes that path. Of several with one name, only the preferred one does. */
const char *shareable_restore(const char *command);
void shareable_prefer(const char *path);

#endif
