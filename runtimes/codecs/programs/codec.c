#include "codec.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char **settings;

void fail(Status status, const char *format, ...) {
    va_list values;
    va_start(values, format);
    (void)vfprintf(stderr, format, values);
    va_end(values);
    exit((int)status);
}

const char *begin(char **arguments) {
    static char buffer[1 << 16];
    (void)setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    if (!arguments[0] || !arguments[1]) {
        fail(BAD_SETTING, "this program is for the interpreters' own use\n");
    }
    settings = arguments + 2;
    return arguments[1];
}

const char *text_setting(const char *name) {
    size_t length = strlen(name);
    for (char **each = settings; *each; each++) {
        if (strncmp(*each, name, length) == 0 && (*each)[length] == '=') {
            return *each + length + 1;
        }
    }
    fail(BAD_SETTING, "%s is not set", name);
}

int setting(const char *name) {
    return (int)strtoll(text_setting(name), NULL, 10);
}

int finish(void) {
    return fflush(stdout) == 0 ? DONE : CUT_SHORT;
}

void *allocate(size_t count, size_t size) {
    void *memory = reallocarray(NULL, count ? count : 1, size ? size : 1);
    if (!memory) {
        fail(NO_MEMORY, "out of memory");
    }
    return memory;
}

bool has_input(void) {
    return ungetc(getchar(), stdin) != EOF;
}

void read_exactly(void *to, size_t size) {
    if (fread(to, 1, size, stdin) != size) {
        fail(CUT_SHORT, "the input is cut short");
    }
}

uint32_t read_number(void) {
    uint32_t number;
    read_exactly(&number, sizeof number);
    return number;
}

Bytes read_block(void) {
    size_t size = read_number();
    Bytes block = {allocate(size, 1), size};
    read_exactly(block.data, size);
    return block;
}

void write_bytes(const void *from, size_t size) {
    if (size && fwrite(from, 1, size, stdout) != size) {
        fail(CUT_SHORT, "nothing reads the output");
    }
}

void write_number(uint32_t number) {
    write_bytes(&number, sizeof number);
}

void write_block(const void *from, size_t size) {
    write_number(size);
    write_bytes(from, size);
}
