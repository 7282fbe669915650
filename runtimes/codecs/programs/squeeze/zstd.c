#include "formats.h"

#include <zstd.h>
#include <zstd_errors.h>

static Status failure(Work *work, size_t error) {
    work->fault = ZSTD_getErrorName(error);
    return ZSTD_getErrorCode(error) == ZSTD_error_memory_allocation ? NO_MEMORY : DAMAGED;
}

Status zstd_compress(Work *work) {
    static ZSTD_CCtx *encoder;
    encoder = encoder ? encoder : ZSTD_createCCtx();
    if (!encoder || !reserve(work, ZSTD_compressBound(work->input.size))) {
        return NO_MEMORY;
    }
    size_t size = ZSTD_compressCCtx(encoder, work->output.data, work->capacity, work->input.data,
                                    work->input.size, tuning(work, 0, ZSTD_CLEVEL_DEFAULT));
    work->output.size = size;
    return ZSTD_isError(size) ? failure(work, size) : DONE;
}

Status zstd_decompress(Work *work) {
    static ZSTD_DCtx *decoder;
    decoder = decoder ? decoder : ZSTD_createDCtx();
    if (!decoder) {
        return NO_MEMORY;
    }
    ZSTD_DCtx_reset(decoder, ZSTD_reset_session_only);
    ZSTD_inBuffer input = {work->input.data, work->input.size, 0};
    Status status;
    while ((status = make_room(work)) == DONE) {
        ZSTD_outBuffer output = {work->output.data, work->capacity, work->output.size};
        size_t wanted = ZSTD_decompressStream(decoder, &output, &input);
        work->output.size = output.pos;
        if (ZSTD_isError(wanted)) {
            return failure(work, wanted);
        }
        if (input.pos == input.size && (!wanted || output.pos < output.size)) {
            return wanted ? CUT_SHORT : DONE;
        }
    }
    return status;
}
