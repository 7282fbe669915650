// Conversions between strings and bytes.

#include "engine.h"
#include "native.h"

#include <string.h>

static const uint8_t replacement_character[] = {0xef, 0xbf, 0xbd};

// The length of the UTF-8 sequence at `bytes`, negated if it is only the start of a valid one.
static int sequence_length(const uint8_t *bytes, size_t available) {
    const uint8_t lead = bytes[0];
    if (lead < 0x80) {
        return 1;
    }
    if (lead < 0xc2 || lead > 0xf4) {
        return -1;
    }
    const int length = 2 + (lead >= 0xe0) + (lead >= 0xf0);
    // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
    int lowest = 0x80 + (lead == 0xe0 ? 0x20 : 0) + (lead == 0xf0 ? 0x10 : 0);
    int highest = 0xbf - (lead == 0xed ? 0x20 : 0) - (lead == 0xf4 ? 0x30 : 0);
    for (int i = 1; i < length; i++) {
        if ((size_t)i >= available || bytes[i] < lowest || bytes[i] > highest) {
            return -i;
        }
        lowest = 0x80;
        highest = 0xbf;
    }
    return length;
}

static size_t count_faults(const uint8_t *bytes, size_t size) {
    size_t faults = 0;
    for (size_t at = 0; at < size;) {
        const int length = sequence_length(bytes + at, size - at);
        faults += length < 0;
        at += length < 0 ? -length : length;
    }
    return faults;
}

NATIVE(is_utf8) {
    size_t size = 0;
    const uint8_t *bytes = JS_GetUint8Array(ctx, &size, argv[0]);
    return bytes ? JS_NewBool(ctx, count_faults(bytes, size) == 0) : JS_EXCEPTION;
}

NATIVE(decode_utf8) {
    size_t size = 0;
    const uint8_t *bytes = JS_GetUint8Array(ctx, &size, argv[0]);
    if (!bytes) {
        return JS_EXCEPTION;
    }
    const size_t faults = count_faults(bytes, size);
    if (faults == 0) {
        return JS_NewStringLen(ctx, (const char *)bytes, size);
    }
    const uint64_t capacity = size + (2 * (uint64_t)faults);
    char *repaired = capacity > INT32_MAX ? NULL : js_malloc(ctx, capacity);
    if (!repaired) {
        return JS_ThrowOutOfMemory(ctx);
    }
    size_t used = 0;
    for (size_t at = 0; at < size;) {
        const int length = sequence_length(bytes + at, size - at);
        const size_t kept = length < 0 ? sizeof replacement_character : (size_t)length;
        memcpy(repaired + used, length < 0 ? replacement_character : bytes + at, kept);
        used += kept;
        at += length < 0 ? -length : length;
    }
    JSValue text = JS_NewStringLen(ctx, repaired, used);
    js_free(ctx, repaired);
    return text;
}

NATIVE(encode_utf8) {
    size_t size = 0;
    const char *text = JS_ToCStringLen(ctx, &size, argv[0]);
    if (!text) {
        return JS_EXCEPTION;
    }
    JSValue array = JS_NewUint8ArrayCopy(ctx, (const uint8_t *)text, size);
    JS_FreeCString(ctx, text);
    uint8_t *bytes = JS_IsException(array) ? NULL : JS_GetUint8Array(ctx, &size, array);
    // The engine encodes a lone surrogate as if it were a character.
    for (size_t at = 0; bytes && at + 2 < size; at++) {
        if (bytes[at] == 0xed && bytes[at + 1] >= 0xa0) {
            memcpy(bytes + at, replacement_character, sizeof replacement_character);
        }
    }
    return array;
}

NATIVE(decode_latin1) {
    Bytes bytes;
    return bytes_of(ctx, argv[0], &bytes) ? engine_latin1_string(ctx, bytes.start, bytes.size)
                                          : JS_EXCEPTION;
}

NATIVE(encode_utf16) {
    size_t length = 0;
    const uint16_t *units = JS_ToCStringLenUTF16(ctx, &length, argv[0]);
    if (!units) {
        return JS_EXCEPTION;
    }
    JSValue array = JS_NewUint8ArrayCopy(ctx, (const uint8_t *)units, length * sizeof *units);
    JS_FreeCStringUTF16(ctx, units);
    return array;
}

NATIVE(compare_bytes) {
    Bytes a;
    Bytes b;
    if (!bytes_of(ctx, argv[0], &a) || !bytes_of(ctx, argv[1], &b)) {
        return JS_EXCEPTION;
    }
    const int order = memcmp(a.start, b.start, a.size < b.size ? a.size : b.size);
    return JS_NewInt32(ctx,
                       order ? (order > 0) - (order < 0) : (a.size > b.size) - (a.size < b.size));
}

NATIVE(find_bytes) {
    Bytes all;
    Bytes wanted;
    if (!bytes_of(ctx, argv[0], &all) || !bytes_of(ctx, argv[1], &wanted)) {
        return JS_EXCEPTION;
    }
    const size_t from = int_of(ctx, argv[2]);
    const uint8_t *found =
        from > all.size ? NULL
                        : memmem(all.start + from, all.size - from, wanted.start, wanted.size);
    return JS_NewInt32(ctx, found ? (int32_t)(found - all.start) : -1);
}

NATIVE(last_match) {
    return engine_last_match(ctx, int_of(ctx, argv[0]));
}

static const JSCFunctionListEntry natives[] = {
    JS_CFUNC_DEF("lastMatch", 1, last_match),     JS_CFUNC_DEF("decodeLatin1", 1, decode_latin1),
    JS_CFUNC_DEF("encodeUtf16", 1, encode_utf16), JS_CFUNC_DEF("compareBytes", 2, compare_bytes),
    JS_CFUNC_DEF("findBytes", 3, find_bytes),     JS_CFUNC_DEF("isUtf8", 1, is_utf8),
    JS_CFUNC_DEF("decodeUtf8", 1, decode_utf8),   JS_CFUNC_DEF("encodeUtf8", 1, encode_utf8),
};

void add_text_natives(JSContext *ctx, JSValueConst native) {
    ADD_NATIVES(ctx, native, natives);
}
