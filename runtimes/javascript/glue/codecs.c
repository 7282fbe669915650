// Deflate and Brotli, as streams.

#include "native.h"

#include <brotli/decode.h>
#include <brotli/encode.h>
#include <zlib.h>

// In the order of the numbers in lib/node/zlib/codec.js.
typedef enum { DEFLATE, INFLATE, BROTLI_ENCODE, BROTLI_DECODE } Kind;

typedef struct {
    Kind kind;
    z_stream zlib;
    void *brotli;
} Codec;

static JSClassID codec_class;

static void *allocate(void *runtime, size_t size) {
    return js_malloc_rt(runtime, size);
}

static void *allocate_zeroed(void *runtime, unsigned count, unsigned size) {
    return js_calloc_rt(runtime, count, size);
}

static void release(void *runtime, void *block) {
    js_free_rt(runtime, block);
}

static void finalise(JSRuntime *runtime, JSValueConst handle) {
    Codec *codec = JS_GetOpaque(handle, codec_class);
    if (codec->kind == DEFLATE) {
        deflateEnd(&codec->zlib);
    } else if (codec->kind == INFLATE) {
        inflateEnd(&codec->zlib);
    } else if (codec->kind == BROTLI_ENCODE) {
        BrotliEncoderDestroyInstance(codec->brotli);
    } else {
        BrotliDecoderDestroyInstance(codec->brotli);
    }
    js_free_rt(runtime, codec);
}

static bool start(JSRuntime *runtime, Codec *codec) {
    if (codec->kind == BROTLI_ENCODE) {
        codec->brotli = BrotliEncoderCreateInstance(allocate, release, runtime);
    } else {
        codec->brotli = BrotliDecoderCreateInstance(allocate, release, runtime);
    }
    return codec->brotli != NULL;
}

NATIVE(new_codec) {
    JSRuntime *runtime = JS_GetRuntime(ctx);
    Codec *codec = js_mallocz(ctx, sizeof *codec);
    JSValue handle = codec ? JS_NewObjectClass(ctx, codec_class) : JS_EXCEPTION;
    if (JS_IsException(handle)) {
        js_free(ctx, codec);
        return handle;
    }
    JS_SetOpaque(handle, codec);
    codec->kind = (Kind)int_of(ctx, argv[0]);
    codec->zlib = (z_stream){.zalloc = allocate_zeroed, .zfree = release, .opaque = runtime};
    const int window_bits = int_of(ctx, argv[1]);
    int status = Z_OK;
    if (codec->kind == DEFLATE) {
        status = deflateInit2(&codec->zlib, int_of(ctx, argv[2]), Z_DEFLATED, window_bits,
                              int_of(ctx, argv[3]), int_of(ctx, argv[4]));
    } else if (codec->kind == INFLATE) {
        status = inflateInit2(&codec->zlib, window_bits);
    } else if (!start(runtime, codec)) {
        status = Z_MEM_ERROR;
    }
    if (status == Z_OK) {
        return handle;
    }
    JS_FreeValue(ctx, handle);
    return status == Z_MEM_ERROR ? JS_ThrowOutOfMemory(ctx)
                                 : JS_ThrowPlainError(ctx, "Initialization failed");
}

NATIVE(tune_codec) {
    Codec *codec = JS_GetOpaque(argv[0], codec_class);
    const int first = int_of(ctx, argv[1]);
    const int second = int_of(ctx, argv[2]);
    if (codec->kind == BROTLI_ENCODE) {
        return JS_NewBool(ctx, BrotliEncoderSetParameter(codec->brotli, first, second));
    }
    if (codec->kind == BROTLI_DECODE) {
        return JS_NewBool(ctx, BrotliDecoderSetParameter(codec->brotli, first, second));
    }
    codec->zlib.avail_in = codec->zlib.avail_out = 0;
    return JS_NewBool(ctx,
                      codec->kind == INFLATE || deflateParams(&codec->zlib, first, second) == Z_OK);
}

NATIVE(set_dictionary) {
    Codec *codec = JS_GetOpaque(argv[0], codec_class);
    Bytes words;
    if (!bytes_of(ctx, argv[1], &words)) {
        return JS_EXCEPTION;
    }
    const int status = codec->kind == DEFLATE
                           ? deflateSetDictionary(&codec->zlib, words.start, words.size)
                           : inflateSetDictionary(&codec->zlib, words.start, words.size);
    return JS_NewBool(ctx, status == Z_OK);
}

// Leaves in `input` and `output` what it has not used. Brotli's errors are negative too.
static int advance(Codec *codec, Bytes *input, Bytes *output, int flush, const char **fault) {
    const uint8_t *next = input->start;
    if (codec->kind == BROTLI_ENCODE) {
        if (!BrotliEncoderCompressStream(codec->brotli, flush, &input->size, &next, &output->size,
                                         &output->start, NULL)) {
            return Z_MEM_ERROR;
        }
        return BrotliEncoderIsFinished(codec->brotli) ? Z_STREAM_END : Z_OK;
    }
    if (codec->kind == BROTLI_DECODE) {
        const BrotliDecoderResult result = BrotliDecoderDecompressStream(
            codec->brotli, &input->size, &next, &output->size, &output->start, NULL);
        if (result != BROTLI_DECODER_RESULT_ERROR) {
            return result == BROTLI_DECODER_RESULT_SUCCESS ? Z_STREAM_END : Z_OK;
        }
        *fault = BrotliDecoderErrorString(BrotliDecoderGetErrorCode(codec->brotli));
        return BrotliDecoderGetErrorCode(codec->brotli);
    }
    z_stream *stream = &codec->zlib;
    stream->next_in = input->start;
    stream->avail_in = input->size;
    stream->next_out = output->start;
    stream->avail_out = output->size;
    const int status = codec->kind == DEFLATE ? deflate(stream, flush) : inflate(stream, flush);
    input->size = stream->avail_in;
    output->size = stream->avail_out;
    *fault = stream->msg;
    return status == Z_BUF_ERROR ? Z_OK : status;
}

NATIVE(run_codec) {
    Bytes input;
    Bytes output;
    if (throw_if_stopping(ctx) || !bytes_of(ctx, argv[1], &input) ||
        !bytes_of(ctx, argv[2], &output)) {
        return JS_EXCEPTION;
    }
    const char *fault = NULL;
    const int status =
        advance(JS_GetOpaque(argv[0], codec_class), &input, &output, int_of(ctx, argv[3]), &fault);
    JSValue outcome[] = {JS_NewInt32(ctx, status), JS_NewUint32(ctx, input.size),
                         JS_NewUint32(ctx, output.size),
                         fault ? JS_NewString(ctx, fault) : JS_UNDEFINED};
    return JS_NewArrayFrom(ctx, 4, outcome);
}

NATIVE(checksum) {
    Bytes data;
    return bytes_of(ctx, argv[0], &data)
               ? JS_NewUint32(ctx, crc32((uint32_t)int_of(ctx, argv[1]), data.start, data.size))
               : JS_EXCEPTION;
}

static const JSCFunctionListEntry natives[] = {
    JS_CFUNC_DEF("newCodec", 5, new_codec),
    JS_CFUNC_DEF("tuneCodec", 3, tune_codec),
    JS_CFUNC_DEF("setDictionary", 2, set_dictionary),
    JS_CFUNC_DEF("runCodec", 4, run_codec),
    JS_CFUNC_DEF("crc32", 2, checksum),
};

void add_codec_natives(JSContext *ctx, JSValueConst native) {
    JSRuntime *runtime = JS_GetRuntime(ctx);
    const JSClassDef definition = {.class_name = "Codec", .finalizer = finalise};
    JS_NewClass(runtime, JS_NewClassID(runtime, &codec_class), &definition);
    ADD_NATIVES(ctx, native, natives);
}
