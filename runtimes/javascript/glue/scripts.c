// Plain scripts, in this realm or a new one.

#include "engine.h"
#include "native.h"

// It runs in the realm that the function was made in.
NATIVE(run_script) {
    size_t length = 0;
    const char *source = JS_ToCStringLen(ctx, &length, argv[0]);
    const char *name = source ? JS_ToCString(ctx, argv[1]) : NULL;
    const bool only_checks = JS_ToBool(ctx, argv[3]);
    JSEvalOptions options = {
        .version = JS_EVAL_OPTIONS_VERSION,
        .eval_flags = JS_EVAL_TYPE_GLOBAL | (only_checks ? JS_EVAL_FLAG_COMPILE_ONLY : 0),
        .filename = name,
        .line_num = int_of(ctx, argv[2]),
    };
    JSValue result = name ? JS_Eval2(ctx, source, length, &options) : JS_EXCEPTION;
    JS_FreeCString(ctx, name);
    JS_FreeCString(ctx, source);
    if (only_checks && !JS_IsException(result)) {
        JS_FreeValue(ctx, result);
        return JS_UNDEFINED;
    }
    return result;
}

NATIVE(new_realm) {
    JSContext *realm = JS_NewContext(JS_GetRuntime(ctx));
    if (!realm) {
        return JS_ThrowOutOfMemory(ctx);
    }
    engine_bound_parser_depth(realm);
    JSValue run = JS_NewCFunction(realm, run_script, "runScript", 4);
    JS_FreeContext(realm); // Its functions keep it.
    return run;
}

static const JSCFunctionListEntry natives[] = {
    JS_CFUNC_DEF("runScript", 4, run_script),
    JS_CFUNC_DEF("newRealm", 0, new_realm),
};

void add_script_natives(JSContext *ctx, JSValueConst native) {
    ADD_NATIVES(ctx, native, natives);
}
