// What //TRANSLIT writes for Latin letters and common punctuation.
#ifndef BELLJAR_LOOKALIKES_H
#define BELLJAR_LOOKALIKES_H

#include <stddef.h>

// Gives ASCII text, which is a question mark if nothing looks like the character.
const char *lookalike(wchar_t character);

#endif
