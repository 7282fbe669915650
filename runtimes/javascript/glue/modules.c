// Compiles and evaluates scripts and modules: the driver's and the cell's.

#include "engine.h"
#include "native.h"

#include <string.h>

#define INTRINSICS_MODULE "belljar:intrinsics"

// A cell may declare its own `Map` or `Promise`, which would shadow the global for the driver too.
// So every driver module imports the originals, through a line added to its end.
#define INTRINSICS                                                                                 \
    "AggregateError, Array, ArrayBuffer, BigInt, Boolean, DataView, Date, Error, Function, JSON, " \
    "Map, Math, Number, Object, Promise, Proxy, RangeError, ReferenceError, Reflect, RegExp, "     \
    "Set, String, "                                                                                \
    "Symbol, SyntaxError, TypeError, Uint16Array, Uint32Array, Uint8Array, WeakMap, WeakSet, "     \
    "decodeURIComponent, "                                                                         \
    "encodeURIComponent, parseFloat, parseInt"

static const char intrinsics_source[] = "export const {" INTRINSICS "} = globalThis;";
static const char intrinsics_import[] = "\nimport {" INTRINSICS "} from '" INTRINSICS_MODULE "';";

static JSValue driver_natives;

static bool is_driver_module(const char *name) {
    return strncmp(name, DRIVER_FOLDER, strlen(DRIVER_FOLDER)) == 0;
}

static JSValue compile_module(JSContext *ctx, const char *source, const char *name) {
    return JS_Eval(ctx, source, strlen(source), name,
                   JS_EVAL_TYPE_MODULE | JS_EVAL_FLAG_COMPILE_ONLY);
}

static JSValue compile_driver_module(JSContext *ctx, const char *path) {
    char *text = read_whole_file(ctx, path);
    if (!text) {
        return JS_ThrowReferenceError(ctx, "cannot read %s", path);
    }
    const size_t length = strlen(text);
    char *source = js_realloc(ctx, text, length + sizeof intrinsics_import);
    if (!source) {
        js_free(ctx, text);
        return JS_EXCEPTION;
    }
    memcpy(source + length, intrinsics_import, sizeof intrinsics_import);
    JSValue module = compile_module(ctx, source, path);
    js_free(ctx, source);
    if (!JS_IsException(module)) {
        JSValue meta = JS_GetImportMeta(ctx, JS_VALUE_GET_PTR(module));
        JS_SetPropertyStr(ctx, meta, "native", JS_DupValue(ctx, driver_natives));
        JS_FreeValue(ctx, meta);
    }
    return module;
}

static char *resolve_within_driver(JSContext *ctx, const char *base, const char *specifier) {
    if (specifier[0] != '.') {
        return js_strdup(ctx, specifier);
    }
    size_t folder_length = strrchr(base, '/') - base;
    specifier += strncmp(specifier, "./", 2) == 0 ? 2 : 0;
    for (; strncmp(specifier, "../", 3) == 0 && folder_length > 0; specifier += 3) {
        do {
            folder_length--;
        } while (folder_length > 0 && base[folder_length] != '/');
    }
    const size_t specifier_size = strlen(specifier) + 1;
    char *path = js_malloc(ctx, folder_length + 1 + specifier_size);
    if (path) {
        memcpy(path, base, folder_length + 1);
        memcpy(path + folder_length + 1, specifier, specifier_size);
    }
    return path;
}

static char *resolve(JSContext *ctx, const char *base, const char *specifier,
                     JSValueConst attributes, void *opaque) {
    if (is_driver_module(base)) {
        return resolve_within_driver(ctx, base, specifier);
    }
    JSValue args[] = {JS_NewString(ctx, specifier), JS_NewString(ctx, base), attributes};
    JSValue resolved = call_hook(ctx, "resolveModule", 3, args);
    const char *text = JS_IsException(resolved) ? NULL : JS_ToCString(ctx, resolved);
    char *name = text ? js_strdup(ctx, text) : NULL;
    JS_FreeCString(ctx, text);
    JS_FreeValue(ctx, resolved);
    JS_FreeValue(ctx, args[0]);
    JS_FreeValue(ctx, args[1]);
    return name;
}

static JSModuleDef *load(JSContext *ctx, const char *name, void *opaque, JSValueConst attributes) {
    JSValue module;
    if (strcmp(name, INTRINSICS_MODULE) == 0) {
        module = compile_module(ctx, intrinsics_source, name);
    } else if (is_driver_module(name)) {
        module = compile_driver_module(ctx, name);
    } else {
        JSValue argument = JS_NewString(ctx, name);
        module = call_hook(ctx, "loadModule", 1, &argument);
        JS_FreeValue(ctx, argument);
    }
    JSModuleDef *definition = JS_IsModule(module) ? JS_VALUE_GET_PTR(module) : NULL;
    JS_FreeValue(ctx, module); // The context keeps its own reference.
    return definition;
}

JSValue load_driver(JSContext *ctx, JSValueConst native) {
    driver_natives = native;
    JS_SetModuleLoaderFunc2(JS_GetRuntime(ctx), NULL, load, NULL, NULL);
    JS_SetModuleNormalizeFunc2(JS_GetRuntime(ctx), resolve);
    JSValue main = compile_driver_module(ctx, DRIVER_FOLDER "main.js");
    return JS_IsException(main) ? main : JS_EvalFunction(ctx, main);
}

static JSValue compile(JSContext *ctx, JSValueConst *argv, int flags) {
    size_t length = 0;
    const char *source = JS_ToCStringLen(ctx, &length, argv[0]);
    const char *name = source ? JS_ToCString(ctx, argv[1]) : NULL;
    JSValue compiled =
        name ? JS_Eval(ctx, source, length, name, flags | JS_EVAL_FLAG_COMPILE_ONLY) : JS_EXCEPTION;
    JS_FreeCString(ctx, name);
    JS_FreeCString(ctx, source);
    return compiled;
}

NATIVE(compile_script) {
    return compile(ctx, argv, JS_EVAL_TYPE_GLOBAL | JS_EVAL_FLAG_ASYNC);
}

NATIVE(compile_user_module) {
    return compile(ctx, argv, JS_EVAL_TYPE_MODULE);
}

NATIVE(import_meta) {
    return JS_IsModule(argv[0]) ? JS_GetImportMeta(ctx, JS_VALUE_GET_PTR(argv[0]))
                                : JS_ThrowTypeError(ctx, "not a module");
}

NATIVE(describe_module) {
    return engine_describe_module(ctx, argv[0]);
}

NATIVE(evaluate) {
    if (JS_VALUE_GET_TAG(argv[0]) == JS_TAG_FUNCTION_BYTECODE &&
        engine_release_declared_names(ctx, argv[0])) {
        return JS_EXCEPTION;
    }
    return JS_EvalFunction(ctx, JS_DupValue(ctx, argv[0]));
}

static const JSCFunctionListEntry natives[] = {
    JS_CFUNC_DEF("compileScript", 2, compile_script),
    JS_CFUNC_DEF("compileModule", 2, compile_user_module),
    JS_CFUNC_DEF("importMeta", 1, import_meta),
    JS_CFUNC_DEF("describeModule", 1, describe_module),
    JS_CFUNC_DEF("evaluate", 1, evaluate),
};

void add_module_natives(JSContext *ctx, JSValueConst native) {
    ADD_NATIVES(ctx, native, natives);
}
