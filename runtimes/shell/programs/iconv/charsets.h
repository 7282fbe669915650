// Reads and writes single characters through musl's iconv(), never changing one unnoticed.
#ifndef BELLJAR_CHARSETS_H
#define BELLJAR_CHARSETS_H

#include <iconv.h>
#include <stdbool.h>
#include <stddef.h>

enum { MAX_ENCODED = 4 };
enum { INVALID = -1, INCOMPLETE = -2 };

typedef struct Charset Charset;

typedef struct {
    const Charset *charset;
    iconv_t converter;
    // A byte order mark may come next, or is yet to be written.
    bool at_mark;
    // Each byte below 128 is always that character.
    bool extends_ascii;
} Codec;

void list_charsets(void);

// These fail for a character set that is unknown, or that cannot be converted in that direction.
bool open_decoder(Codec *codec, const char *name);
bool open_encoder(Codec *codec, const char *name);

// Starts on another file.
void restart(Codec *codec, bool is_decoder);

// Gives the number of bytes read, INVALID or INCOMPLETE. A mark or a shift gives no character.
int decode(Codec *codec, const char *bytes, size_t size, wchar_t *character, bool *is_character);

// How many bytes to pass over when they are INVALID.
size_t unit_size(const Codec *codec);

// Gives the number of bytes written, or INVALID if the set lacks the character.
int encode(const Codec *codec, wchar_t character, char bytes[MAX_ENCODED]);

#endif
