#include "bench/base/escape.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

enum { LAST_CHARACTER = 0x10FFFF };

void text_escape(const char *text, char *escaped)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);
    for (size_t left = strlen(text), length; left; text += length, left -= length) {
        wchar_t character = 0;
        length = mbrtowc(&character, text, left, &(mbstate_t){0});
        if (length > left || character > LAST_CHARACTER || iswcntrl((wint_t)character)) {
            escaped += sprintf(escaped, "\\x%02X", (unsigned char)*text);
            length = 1;
        } else {
            escaped = mempcpy(escaped, text, length);
        }
    }
    *escaped = '\0';
    uselocale(before);
    if (utf8)
        freelocale(utf8);
}
