/* Showing text that may hold anything. Workers link this too, so it does without GLib. */
#ifndef QB_BENCH_BASE_ESCAPE_H
#define QB_BENCH_BASE_ESCAPE_H

/* Copies `text` with "\x1B" and the like for each byte of a control character, and each that is not
 * UTF-8. `escaped` needs TEXT_ESCAPE_BYTES for every byte, and one more. */
enum { TEXT_ESCAPE_BYTES = 4 };
void text_escape(const char *text, char *escaped);

#endif
