// What the codecs share: settings given as NAME=NUMBER, and little-endian data on standard streams.
#ifndef BELLJAR_CODEC_H
#define BELLJAR_CODEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A program's exit code, or the status of one of squeeze's answers.
typedef enum { DONE, DAMAGED, CUT_SHORT, TOO_LARGE, NO_MEMORY, BAD_SETTING } Status;

typedef struct {
    uint8_t *data;
    size_t size;
} Bytes;

_Noreturn void fail(Status status, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Gives the first argument, and keeps the others for `setting`.
const char *begin(char **arguments);
const char *text_setting(const char *name);
int setting(const char *name);
// Gives the exit code, once all output is written.
int finish(void);

void *allocate(size_t count, size_t size);

bool has_input(void);
void read_exactly(void *to, size_t size);
uint32_t read_number(void);
// Reads a size, and then that many bytes.
Bytes read_block(void);

void write_bytes(const void *from, size_t size);
void write_number(uint32_t number);
void write_block(const void *from, size_t size);

#endif
