// The host's call, clocks, randomness and environment.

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

NATIVE(sleep_milliseconds) {
    double milliseconds = 0;
    if (JS_ToFloat64(ctx, &milliseconds, argv[0]) || throw_if_stopping(ctx)) {
        return JS_EXCEPTION;
    }
    const __wasi_subscription_t alarm = {
        .u = {.tag = __WASI_EVENTTYPE_CLOCK,
              .u.clock = {.id = __WASI_CLOCKID_MONOTONIC,
                          .timeout = (__wasi_timestamp_t)(milliseconds * 1e6) + 1}}};
    __wasi_event_t event;
    __wasi_size_t count = 0;
    (void)__wasi_poll_oneoff(&alarm, &event, 1, &count);
    return throw_if_stopping(ctx) ? JS_EXCEPTION : JS_UNDEFINED;
}

NATIVE(reseed) {
    uint64_t seed = 0;
    if (__wasi_random_get((uint8_t *)&seed, sizeof seed)) {
        return JS_ThrowPlainError(ctx, "the host gave no random bytes");
    }
    engine_seed_random(ctx, seed);
    return JS_UNDEFINED;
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
    JS_CFUNC_DEF("sleep", 1, sleep_milliseconds),
    JS_CFUNC_DEF("reseed", 0, reseed),
    JS_CFUNC_DEF("environment", 0, environment),
    JS_CFUNC_DEF("memoryUsage", 0, memory_usage),
};

void add_system_natives(JSContext *ctx, JSValueConst native) {
    ADD_NATIVES(ctx, native, natives);
}
