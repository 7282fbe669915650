// squeeze FORMAT compress [LEVEL [WINDOW_BITS [MODE]]], or squeeze FORMAT decompress.
//
// Each block of input is its size, the most that it may decompress to, and its bytes. Each is
// answered with a Status and a block, which is a message unless the status is DONE.
#include "formats.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { USAGE = 2, FIRST_CAPACITY = 1 << 16 };

static const struct {
    const char *name;
    Convert *compress;
    Convert *decompress;
} FORMATS[] = {
    {"brotli", brotli_compress, brotli_decompress},
    {"lz4", lz4_compress, lz4_decompress},
    {"lz4-frame", lz4_frame_compress, lz4_frame_decompress},
    {"snappy", snappy_compress, snappy_decompress},
    {"zstd", zstd_compress, zstd_decompress},
};

static const char *const MESSAGES[] = {
    [DAMAGED] = "the data is damaged",
    [CUT_SHORT] = "the data is cut short",
    [TOO_LARGE] = "the data is larger than it should be",
    [NO_MEMORY] = "out of memory",
};

int tuning(const Work *work, int position, int otherwise) {
    for (int before = 0; before <= position; before++) {
        if (!work->tuning[before]) {
            return otherwise;
        }
    }
    return (int)strtol(work->tuning[position], NULL, 10);
}

bool reserve(Work *work, size_t capacity) {
    uint8_t *larger = realloc(work->output.data, capacity ? capacity : 1);
    if (larger) {
        work->output.data = larger;
        work->capacity = capacity;
    }
    return larger != NULL;
}

Status make_room(Work *work) {
    if (work->output.size > work->limit) {
        return TOO_LARGE;
    }
    if (work->output.size < work->capacity) {
        return DONE;
    }
    uint64_t wanted = (uint64_t)work->capacity + (work->capacity / 2) + FIRST_CAPACITY;
    // One byte more than the limit shows whether it is passed.
    wanted = wanted > work->limit ? (uint64_t)work->limit + 1 : wanted;
    return wanted <= SIZE_MAX && reserve(work, wanted) ? DONE : NO_MEMORY;
}

static Convert *chosen(const char *format, const char *direction) {
    for (size_t at = 0; direction && at < sizeof FORMATS / sizeof *FORMATS; at++) {
        if (strcmp(format, FORMATS[at].name) == 0 && strcmp(direction, "compress") == 0) {
            return FORMATS[at].compress;
        }
        if (strcmp(format, FORMATS[at].name) == 0 && strcmp(direction, "decompress") == 0) {
            return FORMATS[at].decompress;
        }
    }
    (void)fputs("usage: squeeze brotli|lz4|lz4-frame|snappy|zstd compress|decompress\n", stderr);
    exit(USAGE);
}

int main(int count, char **arguments) {
    (void)count;
    const char *format = begin(arguments);
    Convert *convert = chosen(format, arguments[2]);
    bool is_limited = strcmp(arguments[2], "decompress") == 0;
    while (has_input()) {
        Work work = {.input.size = read_number(), .tuning = arguments + 3};
        work.limit = read_number();
        work.limit = is_limited ? work.limit : SIZE_MAX;
        work.input.data = allocate(work.input.size, 1);
        read_exactly(work.input.data, work.input.size);

        Status status = convert(&work);
        status = status == DONE && work.output.size > work.limit ? TOO_LARGE : status;
        write_number(status);
        if (status == DONE) {
            write_block(work.output.data, work.output.size);
        } else {
            const char *message = status == DAMAGED && work.fault ? work.fault : MESSAGES[status];
            write_block(message, strlen(message));
        }
        (void)fflush(stdout);
        free(work.input.data);
        free(work.output.data);
    }
    return finish();
}
