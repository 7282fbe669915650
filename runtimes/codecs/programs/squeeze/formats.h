// Compression formats, each turning one whole block into another.
#ifndef BELLJAR_FORMATS_H
#define BELLJAR_FORMATS_H

#include "../codec.h"

typedef struct {
    Bytes input;
    // The most that decompressing may give.
    size_t limit;
    // Numbers from the command line: a level, and for brotli a window's bits and a mode.
    char **tuning;

    Bytes output;
    size_t capacity;
    // Said of damaged input, if there is more to say than that.
    const char *fault;
} Work;

typedef Status Convert(Work *work);

Convert brotli_compress, lz4_compress, lz4_frame_compress, snappy_compress, zstd_compress;
Convert brotli_decompress, lz4_decompress, lz4_frame_decompress, snappy_decompress, zstd_decompress;

int tuning(const Work *work, int position, int otherwise);

bool reserve(Work *work, size_t capacity);

// For output of unknown size: leaves some room after it, unless it has passed the limit.
Status make_room(Work *work);

#endif
