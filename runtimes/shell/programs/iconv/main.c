// The `iconv` command, with the options, messages and exit statuses of glibc's.

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "charsets.h"
#include "lookalikes.h"

enum { BUFFER_SIZE = 65536, BYTE_ORDER_MARK = 0xfeff, BAD_USAGE = 64 };

static const char USAGE[] = "Usage: iconv [OPTION...] [FILE...]\n"
                            "Convert encoding of given files from one encoding to another.\n\n"
                            "  -f, --from-code=NAME  encoding of original text\n"
                            "  -t, --to-code=NAME    encoding for output, which may end in\n"
                            "                        //IGNORE or //TRANSLIT\n"
                            "  -l, --list            list all known coded character sets\n"
                            "  -c                    omit invalid characters from output\n"
                            "  -o, --output=FILE     output file\n";

typedef struct {
    Codec from, to;
    bool transliterates;
    // -c omits quietly. //IGNORE omits too, but then fails.
    bool omits, omits_quietly;
    bool has_omitted;
} Conversion;

static bool write_character(Codec *to, wchar_t character) {
    char bytes[MAX_ENCODED];
    const int size = encode(to, character, bytes);
    if (size != INVALID && to->at_mark) {
        to->at_mark = false;
        write_character(to, BYTE_ORDER_MARK);
    }
    for (int at = 0; at < size; at++) {
        putchar_unlocked(bytes[at]);
    }
    return size != INVALID;
}

static bool write_or_transliterate(Conversion *conversion, wchar_t character) {
    if (write_character(&conversion->to, character)) {
        return true;
    }
    for (const char *at = conversion->transliterates ? lookalike(character) : ""; *at; at++) {
        write_character(&conversion->to, *at);
    }
    return conversion->transliterates;
}

static _Noreturn void fail_at(uint64_t position) {
    (void)fflush(stdout);
    errx(EXIT_FAILURE, "illegal input sequence at position %ju", (uintmax_t)position);
}

static size_t copy_ascii(const Conversion *conversion, const char *bytes, size_t size) {
    size_t length = 0;
    if (conversion->from.extends_ascii && conversion->to.extends_ascii) {
        while (length < size && (signed char)bytes[length] >= 0) {
            length++;
        }
    }
    if (length) {
        (void)fwrite(bytes, 1, length, stdout);
    }
    return length;
}

// Gives how much it used. The rest is the start of a character.
static size_t convert_bytes(Conversion *conversion, const char *bytes, size_t size,
                            uint64_t position) {
    size_t at = 0;
    while ((at += copy_ascii(conversion, bytes + at, size - at)) < size) {
        wchar_t character = 0;
        bool is_character = false;
        const int used =
            decode(&conversion->from, bytes + at, size - at, &character, &is_character);
        if (used == INCOMPLETE) {
            break;
        }
        if (used == INVALID || (is_character && !write_or_transliterate(conversion, character))) {
            if (!conversion->omits) {
                fail_at(position + at);
            }
            conversion->has_omitted = true;
        }
        at += used == INVALID ? unit_size(&conversion->from) : (size_t)used;
    }
    return at;
}

static void convert_file(Conversion *conversion, FILE *file) {
    static char buffer[BUFFER_SIZE];
    uint64_t position = 0;
    size_t held = 0;
    restart(&conversion->from, true);
    restart(&conversion->to, false);
    for (ssize_t got = 0; (got = read(fileno(file), buffer + held, sizeof buffer - held));) {
        if (got < 0) {
            err(EXIT_FAILURE, "error while reading the input");
        }
        const size_t used = convert_bytes(conversion, buffer, held + got, position);
        held += got - used;
        position += used;
        memmove(buffer, buffer + used, held);
        if (fflush(stdout) || ferror(stdout)) {
            err(EXIT_FAILURE, "conversion stopped due to problem in writing the output");
        }
    }
    if (held) {
        errx(EXIT_FAILURE, "incomplete character or shift sequence at end of buffer");
    }
    if (conversion->has_omitted && !conversion->omits_quietly) {
        fail_at(position);
    }
}

static bool is_standard(const char *path) {
    return !strcmp(path, "-");
}

static bool convert_path(Conversion *conversion, const char *path) {
    FILE *file = is_standard(path) ? stdin : fopen(path, "r");
    if (!file) {
        warn("cannot open input file `%s'", path);
        return false;
    }
    convert_file(conversion, file);
    return file == stdin || !fclose(file);
}

// Opening the output empties it, which would lose an input that is the same file.
static void open_output(const char *path, char *const *inputs) {
    struct stat output;
    struct stat input;
    for (; *inputs && !stat(path, &output) && S_ISREG(output.st_mode); inputs++) {
        const int failed = is_standard(*inputs) ? fstat(0, &input) : stat(*inputs, &input);
        if (!failed && input.st_dev == output.st_dev && input.st_ino == output.st_ino) {
            errx(EXIT_FAILURE, "`%s' is both input and output; write to another file", path);
        }
    }
    if (!freopen(path, "w", stdout)) {
        err(EXIT_FAILURE, "cannot open output file");
    }
}

static void open_codecs(Conversion *conversion, char *from, char *to) {
    char *suffixes = strchrnul(to, '/');
    conversion->transliterates = strcasestr(suffixes, "TRANSLIT");
    conversion->omits = conversion->omits_quietly || strcasestr(suffixes, "IGNORE");
    *suffixes = '\0';
    *strchrnul(from, '/') = '\0';
    if (!open_decoder(&conversion->from, from)) {
        errx(EXIT_FAILURE, "conversion from `%s' is not supported", from);
    }
    if (!open_encoder(&conversion->to, to)) {
        errx(EXIT_FAILURE, "conversion to `%s' is not supported", to);
    }
}

int main(int count, char **args) {
    static const struct option OPTIONS[] = {
        {"from-code", required_argument, NULL, 'f'},
        {"to-code", required_argument, NULL, 't'},
        {"output", required_argument, NULL, 'o'},
        {"list", no_argument, NULL, 'l'},
        {"silent", no_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},
        {"usage", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    static char *standard_input[] = {"-", NULL};
    static char unnamed[] = "";
    Conversion conversion = {0};
    char *from = unnamed;
    char *to = unnamed;
    const char *output = "-";
    for (int option = 0; (option = getopt_long(count, args, "cf:lo:st:V", OPTIONS, NULL)) >= 0;) {
        switch (option) {
        case 'c':
            conversion.omits_quietly = true;
            break;
        case 'f':
            from = optarg;
            break;
        case 't':
            to = optarg;
            break;
        case 'o':
            output = optarg;
            break;
        case 's': // It hides warnings, and there are none.
            break;
        case 'l':
            list_charsets();
            return EXIT_SUCCESS;
        case 'h':
            return fputs(USAGE, stdout) == EOF;
        case 'V':
            return puts("iconv (belljar)") == EOF;
        default:
            (void)fputs("Try `iconv --help' or `iconv --usage' for more information.\n", stderr);
            return BAD_USAGE;
        }
    }

    char **inputs = optind < count ? args + optind : standard_input;
    open_codecs(&conversion, from, to);
    if (!is_standard(output)) {
        open_output(output, inputs);
    }
    bool succeeded = true;
    for (; *inputs; inputs++) {
        succeeded &= convert_path(&conversion, *inputs);
    }
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
