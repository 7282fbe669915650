#include "file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static tmsize_t read_file(thandle_t handle, void *to, tmsize_t wanted) {
    File *file = handle;
    size_t left = file->position < file->bytes.size ? file->bytes.size - file->position : 0;
    size_t size = (size_t)wanted < left ? (size_t)wanted : left;
    if (size) {
        memcpy(to, file->bytes.data + file->position, size);
    }
    file->position += size;
    return (tmsize_t)size;
}

static tmsize_t write_file(thandle_t handle, void *from, tmsize_t size) {
    File *file = handle;
    uint64_t end = file->position + size;
    if (end > file->capacity) {
        file->capacity = end + (end / 2);
        uint8_t *larger = end < INT32_MAX ? realloc(file->bytes.data, file->capacity) : NULL;
        if (!larger) {
            fail(NO_MEMORY, "out of memory");
        }
        file->bytes.data = larger;
    }
    memcpy(file->bytes.data + file->position, from, size);
    file->position = end;
    file->bytes.size = end > file->bytes.size ? end : file->bytes.size;
    return size;
}

static toff_t size_of_file(thandle_t handle) {
    return ((File *)handle)->bytes.size;
}

static toff_t seek_file(thandle_t handle, toff_t offset, int whence) {
    File *file = handle;
    toff_t base = whence == SEEK_END ? file->bytes.size : file->position;
    return file->position = whence == SEEK_SET ? offset : base + offset;
}

static int close_file(thandle_t handle) {
    (void)handle;
    return 0;
}

// The caller reads standard error last, so a pipe's worth of it would block both.
static void report(const char *part, const char *format, va_list values) {
    static int left = 20;
    if (left > 0) {
        left--;
        (void)fprintf(stderr, "%s: ", part ? part : "TIFF");
        (void)vfprintf(stderr, format, values);
        (void)fputs(".\n", stderr);
    }
}

TIFF *open_file(File *file, const char *mode) {
    TIFFSetWarningHandler(NULL);
    TIFFSetErrorHandler(report);
    TIFF *tiff = TIFFClientOpen("TIFF", mode, file, read_file, write_file, seek_file, close_file,
                                size_of_file, NULL, NULL);
    require(tiff != NULL);
    return tiff;
}

void require(bool has_worked) {
    if (!has_worked) {
        exit(DAMAGED);
    }
}
