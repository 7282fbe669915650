// The exports of wit/guest.wit, and the means to run, stop and resume a cell.

#include "engine.h"
#include "native.h"
#include "reserve.h"

#include <stdlib.h>
#include <string.h>
#include <wasi/api.h>

#define EXPORT(name) __attribute__((export_name(#name))) void guest_##name(void)

enum {
    // Of the stack in linear memory. It must run out before the host's own stack does.
    STACK_LIMIT = 3584 * 1024,
    // A collection writes to every object, so it would copy the whole warm image.
    GROWTH_BEFORE_COLLECTION = 2 * 1024 * 1024,
};

static JSContext *context;
static JSValue native;
static JSValue rejections;

// Both stay set until the cell has unwound, because some built-ins swallow any exception.
static volatile uint8_t is_interrupted;
static bool is_exiting;

// What `run` threw, for `report` to describe.
static bool run_threw;
static bool run_was_interrupted;
static JSValue thrown;

// When the innermost `runWithin` has to stop, or 0.
static __wasi_timestamp_t time_limit;

static __wasi_timestamp_t now(void) {
    __wasi_timestamp_t time = 0;
    (void)__wasi_clock_time_get(__WASI_CLOCKID_MONOTONIC, 1, &time);
    return time;
}

static int should_stop(JSContext *ctx, void *opaque) {
    if (!is_interrupted && !is_exiting && !(time_limit && now() > time_limit)) {
        return 0;
    }
    engine_poll_soon(ctx);
    return 1;
}

bool throw_if_stopping(JSContext *ctx) {
    if (!should_stop(ctx, NULL)) {
        return false;
    }
    engine_throw_uncatchable(ctx);
    return true;
}

JSValue call_hook(JSContext *ctx, const char *name, int argc, JSValueConst *argv) {
    JSValue hooks = JS_GetPropertyStr(ctx, native, "hooks");
    JSValue hook = JS_GetPropertyStr(ctx, hooks, name);
    JSValue result = JS_Call(ctx, hook, JS_UNDEFINED, argc, argv);
    JS_FreeValue(ctx, hook);
    JS_FreeValue(ctx, hooks);
    return result;
}

// Runs no JavaScript, because promises are also rejected when the stack is full.
static void track_rejection(JSContext *ctx, JSValueConst promise, JSValueConst reason,
                            bool is_handled, void *opaque) {
    int64_t count = 0;
    JS_GetLength(ctx, rejections, &count);
    if (!is_handled) {
        JS_DefinePropertyValueUint32(ctx, rejections, count, JS_DupValue(ctx, promise),
                                     JS_PROP_C_W_E);
    } else if (count > 0) {
        // The usual case. The driver weeds out the other promises that were handled late.
        JSValue newest = JS_GetPropertyInt64(ctx, rejections, count - 1);
        if (JS_IsStrictEqual(ctx, newest, promise)) {
            JS_SetLength(ctx, rejections, count - 1);
        }
        JS_FreeValue(ctx, newest);
    }
}

NATIVE(run_jobs) {
    for (;;) {
        if (throw_if_stopping(ctx)) {
            return JS_EXCEPTION;
        }
        JS_FreeValue(ctx, engine_swap_async_context(JS_UNDEFINED));
        JSContext *job_context = NULL;
        const int outcome = JS_ExecutePendingJob(JS_GetRuntime(ctx), &job_context);
        if (outcome <= 0) {
            return outcome < 0 ? JS_EXCEPTION : JS_UNDEFINED;
        }
    }
}

NATIVE(drop_jobs) {
    engine_drop_jobs(JS_GetRuntime(ctx));
    return JS_UNDEFINED;
}

NATIVE(stop_cell) {
    is_exiting = true;
    throw_if_stopping(ctx);
    return JS_EXCEPTION;
}

NATIVE(run_within) {
    const __wasi_timestamp_t outer = time_limit;
    const __wasi_timestamp_t own = now() + ((uint32_t)int_of(ctx, argv[0]) * 1000000ULL);
    time_limit = outer && outer < own ? outer : own;
    JSValue result = JS_Call(ctx, argv[1], JS_UNDEFINED, 0, NULL);
    time_limit = outer;
    if (!JS_IsException(result)) {
        return JS_NewArrayFrom(ctx, 1, &result);
    }
    if (now() <= own || should_stop(ctx, NULL)) {
        return result;
    }
    JS_FreeValue(ctx, JS_GetException(ctx));
    return JS_NewArray(ctx);
}

NATIVE(swap_async_context) {
    return engine_swap_async_context(JS_DupValue(ctx, argv[0]));
}

NATIVE(bind_to_async_context) {
    return engine_bind_to_async_context(ctx, argv[0]);
}

NATIVE(ran_out_of_memory) {
    return JS_NewBool(ctx, heap_ran_out());
}

static const JSCFunctionListEntry natives[] = {
    JS_CFUNC_DEF("runJobs", 0, run_jobs),
    JS_CFUNC_DEF("dropJobs", 0, drop_jobs),
    JS_CFUNC_DEF("stopCell", 0, stop_cell),
    JS_CFUNC_DEF("runWithin", 2, run_within),
    JS_CFUNC_DEF("swapAsyncContext", 1, swap_async_context),
    JS_CFUNC_DEF("bindToAsyncContext", 1, bind_to_async_context),
    JS_CFUNC_DEF("ranOutOfMemory", 0, ran_out_of_memory),
};

static void print_line(JSValueConst value) {
    const char *text = JS_ToCString(context, value);
    const __wasi_ciovec_t parts[] = {{(const uint8_t *)text, text ? strlen(text) : 0},
                                     {(const uint8_t *)"\n", 1}};
    __wasi_size_t written = 0;
    (void)__wasi_fd_write(2, parts, 2, &written);
    JS_FreeCString(context, text);
}

static _Noreturn void driver_failed(JSValueConst error) {
    print_line(error);
    print_line(JS_GetPropertyStr(context, error, "stack"));
    abort();
}

EXPORT(boot) {
    JSRuntime *runtime = JS_NewRuntime2(&heap_functions, NULL);
    context = runtime ? JS_NewContext(runtime) : NULL;
    if (!context) {
        abort();
    }
    JS_SetMaxStackSize(runtime, STACK_LIMIT);
    engine_bound_parser_depth(context);
    JS_SetInterruptHandler(runtime, should_stop, NULL);
    JS_SetHostPromiseRejectionTracker(runtime, track_rejection, NULL);

    native = JS_NewObject(context);
    rejections = JS_NewArray(context);
    JS_SetPropertyStr(context, native, "rejections", JS_DupValue(context, rejections));
    ADD_NATIVES(context, native, natives);
    add_cipher_natives(context, native);
    add_codec_natives(context, native);
    add_file_natives(context, native);
    add_hash_natives(context, native);
    add_script_natives(context, native);
    add_module_natives(context, native);
    add_system_natives(context, native);
    add_text_natives(context, native);
    add_value_natives(context, native);

    JSValue loaded = load_driver(context, native);
    if (JS_IsException(loaded) || JS_IsException(run_jobs(context, JS_UNDEFINED, 0, NULL))) {
        driver_failed(JS_GetException(context));
    }
    if (JS_PromiseState(context, loaded) != JS_PROMISE_FULFILLED) {
        driver_failed(JS_PromiseResult(context, loaded));
    }
    JS_FreeValue(context, loaded);

    JS_RunGC(runtime);
    JS_SetGCThreshold(runtime, SIZE_MAX); // Until `run` sets the pace.
    heap_fill_reserve();
}

static void call_stoppable_hook(const char *name, int argc, JSValueConst *argv) {
    JSValue result = call_hook(context, name, argc, argv);
    run_threw = JS_IsException(result);
    thrown = run_threw ? JS_GetException(context) : JS_UNDEFINED;
    JS_FreeValue(context, result);
    run_was_interrupted = run_threw && is_interrupted;
    if (run_threw) {
        is_interrupted = false;
    }
    is_exiting = false;
}

EXPORT(run) {
    is_interrupted = false;
    heap_fill_reserve();
    engine_pace_collector(JS_GetRuntime(context), GROWTH_BEFORE_COLLECTION);
    call_stoppable_hook("run", 0, NULL);
}

EXPORT(report) {
    engine_settle_declarations(context);
    if (heap_ran_out()) {
        JS_RunGC(JS_GetRuntime(context));
    }
    // Describing an error runs the cell's getters, which may throw, exit or be interrupted.
    for (int attempt = 0; attempt < 4; attempt++) {
        JSValue args[] = {JS_NewBool(context, run_threw), thrown,
                          JS_NewBool(context, run_was_interrupted)};
        call_stoppable_hook("report", 3, args);
        JS_FreeValue(context, args[1]);
        if (!run_threw) {
            return;
        }
    }
    driver_failed(thrown);
}

EXPORT(interrupt) {
    is_interrupted = true;
}
