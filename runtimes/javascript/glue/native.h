// The functions that the driver calls. lib/native.js declares their types.
#ifndef BELLJAR_NATIVE_H
#define BELLJAR_NATIVE_H

#include "quickjs.h"

#define DRIVER_FOLDER "/usr/lib/belljar/"

// The engine pads `argv` with `undefined` up to the length that a function is listed with.
#define NATIVE(name)                                                                               \
    static JSValue name(JSContext *ctx, JSValueConst self, int argc, JSValueConst *argv)

#define ADD_NATIVES(ctx, object, list)                                                             \
    JS_SetPropertyFunctionList(ctx, object, list, sizeof(list) / sizeof((list)[0]))

typedef struct {
    uint8_t *start;
    size_t size;
} Bytes;

// Throws and gives false unless `value` is a Uint8Array.
static inline bool bytes_of(JSContext *ctx, JSValueConst value, Bytes *bytes) {
    bytes->start = JS_GetUint8Array(ctx, &bytes->size, value);
    return bytes->start != NULL;
}

// The driver passes only numbers, whose conversion cannot fail.
static inline int int_of(JSContext *ctx, JSValueConst value) {
    int32_t result = 0;
    JS_ToInt32(ctx, &result, value);
    return result;
}

void add_cipher_natives(JSContext *ctx, JSValueConst native);
void add_codec_natives(JSContext *ctx, JSValueConst native);
void add_hash_natives(JSContext *ctx, JSValueConst native);
void add_script_natives(JSContext *ctx, JSValueConst native);
void add_file_natives(JSContext *ctx, JSValueConst native);
void add_module_natives(JSContext *ctx, JSValueConst native);
void add_system_natives(JSContext *ctx, JSValueConst native);
void add_text_natives(JSContext *ctx, JSValueConst native);
void add_value_natives(JSContext *ctx, JSValueConst native);

// Calls a function that lib/main.js has put in `native.hooks`.
JSValue call_hook(JSContext *ctx, const char *name, int argc, JSValueConst *argv);

// Throws an error that the cell cannot catch, if the cell has to stop.
bool throw_if_stopping(JSContext *ctx);

// Evaluates the driver, whose modules find `native` in `import.meta`. Returns a promise.
JSValue load_driver(JSContext *ctx, JSValueConst native);

// A whole file followed by a zero byte, for the caller to `js_free`, or NULL.
char *read_whole_file(JSContext *ctx, const char *path);

#endif
