#include "formats.h"

#include <limits.h>
#include <lz4.h>
#include <lz4frame.h>
#include <lz4hc.h>

// No byte of a block stands for more than this many.
enum { MAX_RATIO = 255, FIRST_THOROUGH_LEVEL = 3 };

Status lz4_compress(Work *work) {
    int size = (int)work->input.size;
    if (work->input.size > LZ4_MAX_INPUT_SIZE || !reserve(work, LZ4_compressBound(size))) {
        return NO_MEMORY;
    }
    const char *from = (char *)work->input.data;
    char *to = (char *)work->output.data;
    int level = tuning(work, 0, 1);
    work->output.size = level < FIRST_THOROUGH_LEVEL
                            ? LZ4_compress_default(from, to, size, (int)work->capacity)
                            : LZ4_compress_HC(from, to, size, (int)work->capacity, level);
    return work->output.size ? DONE : NO_MEMORY;
}

Status lz4_decompress(Work *work) {
    uint64_t most = (uint64_t)work->input.size * MAX_RATIO;
    most = most < work->limit ? most : work->limit;
    if (most > INT_MAX || !reserve(work, most)) {
        return NO_MEMORY;
    }
    int size = LZ4_decompress_safe((char *)work->input.data, (char *)work->output.data,
                                   (int)work->input.size, (int)most);
    work->output.size = size;
    return size < 0 ? DAMAGED : DONE;
}

Status lz4_frame_compress(Work *work) {
    LZ4F_preferences_t preferences = {.frameInfo.contentSize = work->input.size,
                                      .compressionLevel = tuning(work, 0, 1)};
    if (!reserve(work, LZ4F_compressFrameBound(work->input.size, &preferences))) {
        return NO_MEMORY;
    }
    work->output.size = LZ4F_compressFrame(work->output.data, work->capacity, work->input.data,
                                           work->input.size, &preferences);
    return LZ4F_isError(work->output.size) ? NO_MEMORY : DONE;
}

Status lz4_frame_decompress(Work *work) {
    static LZ4F_dctx *decoder;
    if (!decoder && LZ4F_isError(LZ4F_createDecompressionContext(&decoder, LZ4F_VERSION))) {
        return NO_MEMORY;
    }
    LZ4F_resetDecompressionContext(decoder);
    size_t done = 0;
    Status status;
    while ((status = make_room(work)) == DONE) {
        size_t taken = work->input.size - done;
        size_t given = work->capacity - work->output.size;
        size_t wanted = LZ4F_decompress(decoder, work->output.data + work->output.size, &given,
                                        work->input.data + done, &taken, NULL);
        if (LZ4F_isError(wanted)) {
            work->fault = LZ4F_getErrorName(wanted);
            return DAMAGED;
        }
        done += taken;
        work->output.size += given;
        if (done == work->input.size && (!wanted || work->output.size < work->capacity)) {
            return wanted ? CUT_SHORT : DONE;
        }
    }
    return status;
}
