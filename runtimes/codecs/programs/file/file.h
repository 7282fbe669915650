// A file in memory, for libraries that seek.
#ifndef BELLJAR_FILE_H
#define BELLJAR_FILE_H

#include "../codec.h"

typedef struct {
    Bytes bytes;
    size_t capacity;
    uint64_t position;
} File;

// These give the number of bytes moved.
size_t read_file(File *file, void *to, size_t wanted);
size_t write_file(File *file, const void *from, size_t size);

#endif
