// Looks inside values in ways that the language does not allow.

#include "engine.h"
#include "native.h"

NATIVE(class_name) {
    return JS_IsObject(argv[0]) ? engine_class_name(ctx, argv[0]) : JS_UNDEFINED;
}

NATIVE(promise_state) {
    return JS_NewInt32(ctx, JS_PromiseState(ctx, argv[0]));
}

NATIVE(promise_result) {
    return JS_PromiseResult(ctx, argv[0]);
}

NATIVE(promise_is_handled) {
    return JS_NewBool(ctx, engine_promise_is_handled(argv[0]));
}

NATIVE(mark_handled) {
    JS_PromiseMarkAsHandled(ctx, argv[0]);
    return JS_UNDEFINED;
}

NATIVE(proxy_parts) {
    JSValue target = JS_GetProxyTarget(ctx, argv[0]);
    if (JS_IsException(target)) {
        JS_FreeValue(ctx, JS_GetException(ctx)); // It has been revoked.
        return JS_NULL;
    }
    return JS_NewArrayFrom(ctx, 2, (JSValue[]){target, JS_GetProxyHandler(ctx, argv[0])});
}

NATIVE(peek_iterator) {
    return engine_peek_iterator(ctx, argv[0]);
}

NATIVE(named_keys) {
    return engine_named_keys(ctx, argv[0]);
}

NATIVE(read_dates_with) {
    engine_read_dates_with(ctx, argv[0], argv[1]);
    return JS_UNDEFINED;
}

static const JSCFunctionListEntry natives[] = {
    JS_CFUNC_DEF("className", 1, class_name),
    JS_CFUNC_DEF("promiseState", 1, promise_state),
    JS_CFUNC_DEF("promiseResult", 1, promise_result),
    JS_CFUNC_DEF("promiseIsHandled", 1, promise_is_handled),
    JS_CFUNC_DEF("markHandled", 1, mark_handled),
    JS_CFUNC_DEF("proxyParts", 1, proxy_parts),
    JS_CFUNC_DEF("peekIterator", 1, peek_iterator),
    JS_CFUNC_DEF("namedKeys", 1, named_keys),
    JS_CFUNC_DEF("readDatesWith", 2, read_dates_with),
};

void add_value_natives(JSContext *ctx, JSValueConst native) {
    ADD_NATIVES(ctx, native, natives);
}
