#include "formats.h"

#include <brotli/decode.h>
#include <brotli/encode.h>
#include <stdio.h>

Status brotli_compress(Work *work) {
    BrotliEncoderState *encoder = BrotliEncoderCreateInstance(NULL, NULL, NULL);
    if (!encoder) {
        return NO_MEMORY;
    }
    BrotliEncoderSetParameter(encoder, BROTLI_PARAM_QUALITY, tuning(work, 0, BROTLI_MAX_QUALITY));
    BrotliEncoderSetParameter(encoder, BROTLI_PARAM_LGWIN, tuning(work, 1, BROTLI_DEFAULT_WINDOW));
    BrotliEncoderSetParameter(encoder, BROTLI_PARAM_MODE, tuning(work, 2, BROTLI_DEFAULT_MODE));
    const uint8_t *from = work->input.data;
    size_t left = work->input.size;
    Status status = DONE;
    while (!BrotliEncoderIsFinished(encoder) && (status = make_room(work)) == DONE) {
        uint8_t *to = work->output.data + work->output.size;
        size_t room = work->capacity - work->output.size;
        if (!BrotliEncoderCompressStream(encoder, BROTLI_OPERATION_FINISH, &left, &from, &room, &to,
                                         NULL)) {
            status = NO_MEMORY;
            break;
        }
        work->output.size = work->capacity - room;
    }
    BrotliEncoderDestroyInstance(encoder);
    return status;
}

static Status failure(Work *work, BrotliDecoderErrorCode code) {
    static char fault[64];
    (void)snprintf(fault, sizeof fault, "%d %s", code, BrotliDecoderErrorString(code));
    work->fault = fault;
    bool is_memory = code <= BROTLI_DECODER_ERROR_ALLOC_CONTEXT_MODES &&
                     code >= BROTLI_DECODER_ERROR_ALLOC_BLOCK_TYPE_TREES;
    return is_memory ? NO_MEMORY : DAMAGED;
}

Status brotli_decompress(Work *work) {
    BrotliDecoderState *decoder = BrotliDecoderCreateInstance(NULL, NULL, NULL);
    if (!decoder) {
        return NO_MEMORY;
    }
    const uint8_t *from = work->input.data;
    size_t left = work->input.size;
    Status status = DONE;
    BrotliDecoderResult result = BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT;
    while (result == BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT &&
           (status = make_room(work)) == DONE) {
        uint8_t *to = work->output.data + work->output.size;
        size_t room = work->capacity - work->output.size;
        result = BrotliDecoderDecompressStream(decoder, &left, &from, &room, &to, NULL);
        work->output.size = work->capacity - room;
    }
    if (result == BROTLI_DECODER_RESULT_ERROR) {
        status = failure(work, BrotliDecoderGetErrorCode(decoder));
    } else if (result == BROTLI_DECODER_RESULT_NEEDS_MORE_INPUT) {
        status = CUT_SHORT;
    }
    BrotliDecoderDestroyInstance(decoder);
    return status;
}
