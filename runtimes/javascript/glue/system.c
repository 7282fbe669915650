// The host's call, clocks, waiting, randomness and environment.

#include "engine.h"
#include "native.h"

#include <string.h>
#include <wasi/api.h>

__attribute__((import_module("host"), import_name("call"))) size_t host_call(const char *request,
                                                                             size_t request_length,
                                                                             char *reply,
                                                                             size_t reply_capacity);

enum { SHORT_REPLY = 1024 };

NATIVE(call_host) {
    size_t request_length = 0;
    const char *request = JS_ToCStringLen(ctx, &request_length, argv[0]);
    if (!request) {
        return JS_EXCEPTION;
    }
    char short_reply[SHORT_REPLY];
    const size_t length = host_call(request, request_length, short_reply, sizeof short_reply);
    JS_FreeCString(ctx, request);
    if (length <= sizeof short_reply) {
        return JS_NewStringLen(ctx, short_reply, length);
    }
    char *long_reply = js_malloc(ctx, length);
    if (!long_reply) {
        return JS_EXCEPTION;
    }
    host_call("", 0, long_reply, length);
    JSValue reply = JS_NewStringLen(ctx, long_reply, length);
    js_free(ctx, long_reply);
    return reply;
}

NATIVE(monotonic_nanoseconds) {
    __wasi_timestamp_t now = 0;
    (void)__wasi_clock_time_get(__WASI_CLOCKID_MONOTONIC, 1, &now);
    return JS_NewBigUint64(ctx, now);
}

static __wasi_subscription_t subscribe_to_alarm(double milliseconds) {
    const double longest = 1e12;
    const double bounded = milliseconds < longest ? milliseconds : longest;
    const __wasi_timestamp_t delay = bounded > 0 ? (__wasi_timestamp_t)(bounded * 1e6) + 1 : 0;
    return (__wasi_subscription_t){
        .u = {.tag = __WASI_EVENTTYPE_CLOCK,
              .u.clock = {.id = __WASI_CLOCKID_MONOTONIC, .timeout = delay}}};
}

static uint32_t number_at(JSContext *ctx, JSValueConst list, uint32_t index) {
    JSValue item = JS_GetPropertyUint32(ctx, list, index);
    uint32_t number = 0;
    JS_ToUint32(ctx, &number, item);
    JS_FreeValue(ctx, item);
    return number;
}

static __wasi_subscription_t subscribe_to_descriptor(JSContext *ctx, JSValueConst waits,
                                                     uint32_t index) {
    JSValue wait = JS_GetPropertyUint32(ctx, waits, index);
    const __wasi_fd_t fd = (__wasi_fd_t)number_at(ctx, wait, 0);
    const bool is_write = number_at(ctx, wait, 1) != 0;
    JS_FreeValue(ctx, wait);
    return (__wasi_subscription_t){
        .userdata = index,
        .u = {.tag = is_write ? __WASI_EVENTTYPE_FD_WRITE : __WASI_EVENTTYPE_FD_READ,
              .u.fd_read = {fd}}};
}

NATIVE(poll_descriptors) {
    int64_t length = 0;
    double milliseconds = 0;
    if (JS_GetLength(ctx, argv[0], &length) || JS_ToFloat64(ctx, &milliseconds, argv[1]) ||
        throw_if_stopping(ctx)) {
        return JS_EXCEPTION;
    }
    const uint32_t count = length;
    __wasi_subscription_t *wanted =
        js_malloc(ctx, (count + 1) * (sizeof *wanted + sizeof(__wasi_event_t)));
    if (!wanted) {
        return JS_EXCEPTION;
    }
    for (uint32_t i = 0; i < count; i++) {
        wanted[i] = subscribe_to_descriptor(ctx, argv[0], i);
    }
    wanted[count] = subscribe_to_alarm(milliseconds);

    __wasi_event_t *events = (__wasi_event_t *)(wanted + count + 1);
    __wasi_size_t event_count = 0;
    const __wasi_errno_t error = __wasi_poll_oneoff(wanted, events, count + 1, &event_count);
    JSValue ready = error ? JS_NewInt32(ctx, -error) : JS_NewArray(ctx);
    for (uint32_t i = 0, found = 0; !error && i < event_count; i++) {
        if (events[i].type != __WASI_EVENTTYPE_CLOCK) {
            JS_SetPropertyUint32(ctx, ready, found++, JS_NewUint32(ctx, events[i].userdata));
        }
    }
    js_free(ctx, wanted);
    if (throw_if_stopping(ctx)) {
        JS_FreeValue(ctx, ready);
        return JS_EXCEPTION;
    }
    return ready;
}

NATIVE(reseed) {
    uint64_t seed = 0;
    if (__wasi_random_get((uint8_t *)&seed, sizeof seed)) {
        return JS_ThrowPlainError(ctx, "the host gave no random bytes");
    }
    engine_seed_random(ctx, seed);
    return JS_UNDEFINED;
}

NATIVE(fill_random) {
    Bytes bytes;
    if (!bytes_of(ctx, argv[0], &bytes)) {
        return JS_EXCEPTION;
    }
    enum { PIECE = 64 * 1024 };
    for (size_t at = 0; at < bytes.size; at += PIECE) {
        if (__wasi_random_get(bytes.start + at,
                              bytes.size - at < PIECE ? bytes.size - at : PIECE)) {
            return JS_ThrowPlainError(ctx, "the host gave no random bytes");
        }
    }
    return JS_UNDEFINED;
}

NATIVE(processor_microseconds) {
    __wasi_timestamp_t used = 0;
    (void)__wasi_clock_time_get(__WASI_CLOCKID_PROCESS_CPUTIME_ID, 1, &used);
    return JS_NewInt64(ctx, (int64_t)(used / 1000));
}

NATIVE(environment) {
    __wasi_size_t count = 0;
    __wasi_size_t text_size = 0;
    (void)__wasi_environ_sizes_get(&count, &text_size);
    uint8_t **entries = (uint8_t **)js_malloc(ctx, ((count + 1) * sizeof *entries) + text_size);
    if (!entries) {
        return JS_EXCEPTION;
    }
    JSValue list = JS_NewArray(ctx);
    if (!__wasi_environ_get(entries, (uint8_t *)(entries + count + 1))) {
        for (uint32_t i = 0; i < count; i++) {
            JS_SetPropertyUint32(ctx, list, i, JS_NewString(ctx, (const char *)entries[i]));
        }
    }
    js_free(ctx, (void *)entries);
    return list;
}

NATIVE(memory_usage) {
    JSMemoryUsage usage;
    JS_ComputeMemoryUsage(JS_GetRuntime(ctx), &usage);
    JSValue sizes[] = {JS_NewInt64(ctx, (int64_t)__builtin_wasm_memory_size(0) << 16),
                       JS_NewInt64(ctx, usage.malloc_size),
                       JS_NewInt64(ctx, usage.binary_object_size)};
    return JS_NewArrayFrom(ctx, 3, sizes);
}

static const JSCFunctionListEntry natives[] = {
    JS_CFUNC_DEF("callHost", 1, call_host),
    JS_CFUNC_DEF("monotonicNanoseconds", 0, monotonic_nanoseconds),
    JS_CFUNC_DEF("poll", 2, poll_descriptors),
    JS_CFUNC_DEF("reseed", 0, reseed),
    JS_CFUNC_DEF("fillRandom", 1, fill_random),
    JS_CFUNC_DEF("processorMicroseconds", 0, processor_microseconds),
    JS_CFUNC_DEF("environment", 0, environment),
    JS_CFUNC_DEF("memoryUsage", 0, memory_usage),
};

void add_system_natives(JSContext *ctx, JSValueConst native) {
    ADD_NATIVES(ctx, native, natives);
}
