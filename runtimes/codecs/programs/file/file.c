#include "file.h"

#include <stdlib.h>
#include <string.h>

size_t read_file(File *file, void *to, size_t wanted) {
    size_t left = file->position < file->bytes.size ? file->bytes.size - file->position : 0;
    size_t size = wanted < left ? wanted : left;
    if (size) {
        memcpy(to, file->bytes.data + file->position, size);
    }
    file->position += size;
    return size;
}

size_t write_file(File *file, const void *from, size_t size) {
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
