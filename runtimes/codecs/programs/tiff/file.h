// A TIFF file in memory.
#ifndef BELLJAR_TIFF_FILE_H
#define BELLJAR_TIFF_FILE_H

#include "../codec.h"

#include <tiffio.h>

typedef struct {
    Bytes bytes;
    size_t capacity;
    uint64_t position;
} File;

TIFF *open_file(File *file, const char *mode);

// Ends the program if the library has failed, which has then said why on standard error.
void require(bool has_worked);

#endif
