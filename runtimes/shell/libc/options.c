// Puts the complaints of musl's getopt in glibc's words.

#include <stdio.h>
#include <string.h>

static const struct {
    const char *musl, *when_short, *when_long;
} COMPLAINTS[] = {
    {"unrecognized", "%s: invalid option -- '%.*s'\n", "%s: unrecognized option '--%.*s'\n"},
    {"requires", "%s: option requires an argument -- '%.*s'\n",
     "%s: option '--%.*s' requires an argument\n"},
    {"does not take", NULL, "%s: option '--%.*s' doesn't allow an argument\n"},
    {"ambiguous", NULL, "%s: option '--%.*s' is ambiguous\n"},
};

void __getopt_msg(const char *program, const char *complaint, const char *option, size_t length) {
    for (size_t at = 0; at < sizeof COMPLAINTS / sizeof *COMPLAINTS; at++) {
        if (strstr(complaint, COMPLAINTS[at].musl)) {
            const char *format = length == 1 ? COMPLAINTS[at].when_short : NULL;
            (void)fprintf(stderr, format ?: COMPLAINTS[at].when_long, program, (int)length, option);
        }
    }
}
