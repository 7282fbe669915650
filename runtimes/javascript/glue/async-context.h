// Carries a value from where a callback is added to where it runs, for `AsyncLocalStorage`.
// Only engine.c includes this, after QuickJS.
#ifndef BELLJAR_ASYNC_CONTEXT_H
#define BELLJAR_ASYNC_CONTEXT_H

static JSValue async_context = JS_UNDEFINED;

JSValue engine_swap_async_context(JSValue replacement) {
    JSValue previous = async_context;
    async_context = replacement;
    return previous;
}

static JSValue call_in_async_context(JSContext *ctx, JSValueConst self, int argc,
                                     JSValueConst *argv, int magic, JSValueConst *data) {
    JSValue outer = engine_swap_async_context(js_dup(data[1]));
    JSValue result = JS_Call(ctx, data[0], self, argc, argv);
    JS_FreeValue(ctx, engine_swap_async_context(outer));
    return result;
}

static JSValue bind_to_async_context(JSContext *ctx, JSValueConst handler) {
    if (JS_IsUndefined(async_context) || JS_IsUndefined(handler)) {
        return js_dup(handler);
    }
    JSValueConst data[] = {handler, async_context};
    JSValue bound = JS_NewCFunctionData(ctx, call_in_async_context, 0, 0, 2, data);
    return JS_IsException(bound) ? js_dup(handler) : bound;
}

JSValue engine_bind_to_async_context(JSContext *ctx, JSValueConst function) {
    return bind_to_async_context(ctx, function);
}

#endif
