#include "charsets.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { MAX_NAME = 32, LAST_OF_UCS2 = 0xffff, WIDE_BACKSLASH = 0xff3c };

struct Charset {
    // With a space after each. The first is one that musl knows, unless `musl` is given.
    const char *names;
    const char *musl;
    // For the sets that begin with a byte order mark: what a swapped one means.
    const char *swapped;
    size_t unit;
    bool only_read;
};

static const Charset CHARSETS[] = {
    {"UTF-8 "},
    {"ASCII US-ASCII ANSI_X3.4-1968 ISO646-US US "},
    {"UTF-16 ", "UTF-16LE", "UTF-16BE", 2},
    {"UTF-16LE ", .unit = 2},
    {"UTF-16BE ", .unit = 2},
    {"UTF-32 ", "UTF-32LE", "UTF-32BE", 4},
    {"UTF-32LE UCS-4LE WCHAR_T ", .unit = 4},
    {"UTF-32BE UCS-4BE UCS-4 ", .unit = 4},
    {"UNICODE ", "UCS-2LE", "UCS-2BE", 2},
    {"UCS-2LE UCS-2 UNICODELITTLE ", .unit = 2},
    {"UCS-2BE UNICODEBIG ", .unit = 2},
    {"ISO-8859-1 LATIN1 L1 CP819 "},
    {"ISO-8859-2 LATIN2 L2 "},
    {"ISO-8859-3 LATIN3 L3 "},
    {"ISO-8859-4 LATIN4 L4 "},
    {"ISO-8859-5 CYRILLIC "},
    {"ISO-8859-6 ARABIC "},
    {"ISO-8859-7 GREEK "},
    {"ISO-8859-8 HEBREW "},
    {"ISO-8859-9 LATIN5 L5 "},
    {"ISO-8859-10 LATIN6 L6 "},
    {"ISO-8859-11 TIS-620 "},
    {"ISO-8859-13 LATIN7 L7 "},
    {"ISO-8859-14 LATIN8 L8 "},
    {"ISO-8859-15 LATIN-9 "},
    {"ISO-8859-16 LATIN10 L10 "},
    {"CP1250 WINDOWS-1250 "},
    {"CP1251 WINDOWS-1251 "},
    {"CP1252 WINDOWS-1252 MS-ANSI "},
    {"CP1253 WINDOWS-1253 "},
    {"CP1254 WINDOWS-1254 "},
    {"CP1255 WINDOWS-1255 "},
    {"CP1256 WINDOWS-1256 "},
    {"CP1257 WINDOWS-1257 "},
    {"CP1258 WINDOWS-1258 "},
    {"KOI8-R "},
    {"KOI8-U "},
    {"CP437 IBM437 "},
    {"CP850 IBM850 "},
    {"CP866 IBM866 "},
    {"CP1047 IBM1047 "},
    {"SHIFT_JIS SJIS "},
    {"EUC-JP "},
    {"ISO-2022-JP ", .only_read = true},
    {"GB2312 EUC-CN ", .only_read = true},
    {"GBK CP936 ", .only_read = true},
    {"BIG5 CP950 ", .only_read = true},
    {"CP949 UHC EUC-KR ", .only_read = true},
};

enum { CHARSET_COUNT = sizeof CHARSETS / sizeof *CHARSETS };

static const char *next_name(const char *name) {
    return strchr(name, ' ') + 1;
}

void list_charsets(void) {
    for (const Charset *set = CHARSETS; set < CHARSETS + CHARSET_COUNT; set++) {
        for (const char *name = set->names; *name; name = next_name(name)) {
            printf("%.*s//\n", (int)strcspn(name, " "), name);
        }
    }
}

// Case and punctuation do not count.
static bool is_same_name(const char *listed, const char *given) {
    for (;; listed++, given++) {
        listed += strspn(listed, "-_.");
        given += strspn(given, "-_.");
        if (*listed == ' ' || *listed != toupper((unsigned char)*given)) {
            return *listed == ' ' && !*given;
        }
    }
}

static const Charset *find(const char *given) {
    for (const Charset *set = CHARSETS; set < CHARSETS + CHARSET_COUNT; set++) {
        for (const char *name = set->names; *name; name = next_name(name)) {
            if (is_same_name(name, *given ? given : "UTF-8")) {
                return set;
            }
        }
    }
    return NULL;
}

static bool is_named(const Codec *codec, const char *start) {
    return !strncmp(codec->charset->musl ?: codec->charset->names, start, strlen(start));
}

void restart(Codec *codec, bool is_decoder) {
    const char *names = codec->charset->musl ?: codec->charset->names;
    char name[MAX_NAME] = "";
    memcpy(name, names, strcspn(names, " "));
    if (codec->converter) {
        iconv_close(codec->converter);
    }
    codec->converter = is_decoder ? iconv_open("WCHAR_T", name) : iconv_open(name, "WCHAR_T");
    codec->at_mark = codec->charset->swapped;
    codec->extends_ascii =
        !codec->charset->unit && !is_named(codec, "CP1047") && !is_named(codec, "ISO-2022");
}

bool open_decoder(Codec *codec, const char *name) {
    *codec = (Codec){.charset = find(name)};
    return codec->charset;
}

bool open_encoder(Codec *codec, const char *name) {
    *codec = (Codec){.charset = find(name)};
    return codec->charset && !codec->charset->only_read;
}

size_t unit_size(const Codec *codec) {
    return codec->charset->unit ?: 1;
}

static bool read_mark(Codec *codec, const char *bytes) {
    static const char SWAPPED[] = "\0\0\xfe\xff";
    const size_t unit = codec->charset->unit;
    codec->at_mark = false;
    if (!memcmp(bytes, &SWAPPED[4 - unit], unit)) {
        iconv_close(codec->converter);
        codec->converter = iconv_open("WCHAR_T", codec->charset->swapped);
        return true;
    }
    return !memcmp(bytes, "\xff\xfe\0\0", unit);
}

// musl takes any byte for the second of a pair, and looks past the end of its table.
static bool is_bad_shift_jis(const unsigned char *pair) {
    const bool is_pair = pair[0] > 0x80 && (pair[0] < 0xa1 || pair[0] > 0xdf);
    return is_pair && (pair[0] > 0xea || pair[1] < 0x40 || pair[1] > 0xfc);
}

int decode(Codec *codec, const char *bytes, size_t size, wchar_t *character, bool *is_character) {
    *is_character = false;
    if (codec->at_mark && size >= codec->charset->unit && read_mark(codec, bytes)) {
        return (int)codec->charset->unit;
    }
    if (size > 1 && is_named(codec, "SHIFT_JIS") &&
        is_bad_shift_jis((const unsigned char *)bytes)) {
        return INVALID;
    }
    char *from = (char *)bytes;
    char *to = (char *)character;
    size_t room = sizeof *character;
    iconv(codec->converter, &from, &size, &to, &room);
    *is_character = !room;
    if (from == bytes) {
        return errno == EINVAL ? INCOMPLETE : INVALID;
    }
    // musl's Japanese table has the ASCII backslash in place of the wide one.
    if (*character == '\\' && !codec->charset->unit && from[-1] != '\\' && from - bytes > 1) {
        *character = WIDE_BACKSLASH;
    }
    return (int)(from - bytes);
}

int encode(const Codec *codec, wchar_t character, char bytes[MAX_ENCODED]) {
    // musl would write U+FFFD, and not count it as it does its other substitutes.
    if (character > LAST_OF_UCS2 && is_named(codec, "UCS-2")) {
        return INVALID;
    }
    char *from = (char *)&character;
    char *to = bytes;
    size_t size = sizeof character;
    size_t room = MAX_ENCODED;
    return iconv(codec->converter, &from, &size, &to, &room) ? INVALID : (int)(to - bytes);
}
