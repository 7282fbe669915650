// QuickJS itself, and the only code that touches its internals.

// The engine can measure only the stack in linear memory, where some of its recursive functions
// keep next to nothing. Charging each check some bytes stops them before the host's stack is full.
#define __builtin_frame_address(level) __builtin_alloca(64) // NOLINT(bugprone-reserved-identifier)

#include "hooks.h"

#include "quickjs.c" // NOLINT(bugprone-suspicious-include): its internals are static.

#include "engine.h"

#include "async-context.h"
#include "last-match.h"
#include "syntax-wording.h"

// A global binding that the running cell has declared anew.
typedef struct Replaced {
    struct Replaced *next;
    JSObject *holder;
    JSAtom name;
    JSValue value;
    int flags;
} Replaced;

static Replaced *replaced_bindings;

static int remove_binding(JSContext *ctx, JSObject *holder, JSAtom name) {
    JSProperty *slot = NULL;
    JSShapeProperty *shape = find_own_property(&slot, holder, name);
    Replaced *old = js_malloc(ctx, sizeof *old);
    if (!old) {
        return -1;
    }
    *old = (Replaced){replaced_bindings, holder, JS_DupAtom(ctx, name), js_dup(slot->u.value),
                      shape->flags};
    replaced_bindings = old;
    if (js_update_property_flags(ctx, holder, &shape, shape->flags | JS_PROP_CONFIGURABLE)) {
        return -1;
    }
    return delete_property(ctx, holder, name) < 0 ? -1 : 0;
}

static int release_name(JSContext *ctx, JSAtom name, bool is_lexical) {
    JSObject *lexicals = JS_VALUE_GET_OBJ(ctx->global_var_obj);
    if (find_own_property1(lexicals, name) && remove_binding(ctx, lexicals, name)) {
        return -1;
    }
    // Only `var` and `function` make a property that is writable but not configurable.
    JSObject *global = JS_VALUE_GET_OBJ(ctx->global_obj);
    const JSShapeProperty *shape = find_own_property1(global, name);
    const int kind = JS_PROP_TMASK | JS_PROP_WRITABLE | JS_PROP_CONFIGURABLE;
    if (is_lexical && shape && (shape->flags & kind) == JS_PROP_WRITABLE) {
        return remove_binding(ctx, global, name);
    }
    return 0;
}

int engine_release_declared_names(JSContext *ctx, JSValueConst script) {
    const JSFunctionBytecode *function = JS_VALUE_GET_PTR(script);
    const uint8_t *end = function->byte_code_buf + function->byte_code_len;
    for (const uint8_t *op = function->byte_code_buf; op < end; op += short_opcode_info(*op).size) {
        if (*op == OP_check_define_var &&
            release_name(ctx, get_u32(op + 1), (op[5] & DEFINE_GLOBAL_LEX_VAR) != 0)) {
            return -1;
        }
    }
    return 0;
}

static void remove_uninitialised_bindings(JSContext *ctx, JSObject *lexicals) {
    int index = 0;
    while (index < lexicals->shape->prop_count) {
        const JSAtom name = get_shape_prop(lexicals->shape)[index].atom;
        const int count = lexicals->shape->prop_count;
        if (name != JS_ATOM_NULL && JS_IsUninitialized(lexicals->prop[index].u.value)) {
            delete_property(ctx, lexicals, name);
        }
        // A deletion may compact the table, which moves the entries.
        index = lexicals->shape->prop_count == count ? index + 1 : 0;
    }
}

void engine_settle_declarations(JSContext *ctx) {
    JSObject *lexicals = JS_VALUE_GET_OBJ(ctx->global_var_obj);
    const JSObject *global = JS_VALUE_GET_OBJ(ctx->global_obj);
    remove_uninitialised_bindings(ctx, lexicals);
    while (replaced_bindings) {
        Replaced *old = replaced_bindings;
        replaced_bindings = old->next;
        const JSShapeProperty *as_variable = find_own_property1((JSObject *)global, old->name);
        const bool is_declared = find_own_property1(lexicals, old->name) ||
                                 (as_variable && !(as_variable->flags & JS_PROP_CONFIGURABLE));
        if (!is_declared && !find_own_property1(old->holder, old->name)) {
            JSProperty *slot = add_property(ctx, old->holder, old->name, old->flags);
            if (slot) {
                slot->u.value = js_dup(old->value);
            }
        }
        JS_FreeValue(ctx, old->value);
        JS_FreeAtom(ctx, old->name);
        js_free(ctx, old);
    }
}

static JSValue eval_with_bounded_parser(JSContext *ctx, JSValueConst self, const char *source,
                                        size_t length, const char *name, int line, int flags,
                                        int scope) {
    enum { PARSER_STACK = 384 * 1024 };
    JSRuntime *runtime = ctx->rt;
    const uintptr_t limit = runtime->stack_limit;
    if (js_get_stack_pointer() > limit + PARSER_STACK) {
        runtime->stack_limit = js_get_stack_pointer() - PARSER_STACK;
    }
    JSValue compiled = __JS_EvalInternal(ctx, self, source, length, name, line,
                                         flags | JS_EVAL_FLAG_COMPILE_ONLY, scope);
    runtime->stack_limit = limit;
    if (JS_IsException(compiled) || (flags & JS_EVAL_FLAG_COMPILE_ONLY)) {
        return compiled;
    }
    if ((flags & JS_EVAL_TYPE_MASK) != JS_EVAL_TYPE_DIRECT) {
        return JS_EvalFunctionInternal(ctx, compiled, self, NULL, NULL);
    }
    JSStackFrame *caller = runtime->current_stack_frame;
    const JSObject *function = JS_VALUE_GET_OBJ(caller->cur_func);
    return JS_EvalFunctionInternal(ctx, compiled, self, function->u.func.var_refs, caller);
}

void engine_bound_parser_depth(JSContext *ctx) {
    ctx->eval_internal = eval_with_bounded_parser;
}

void engine_pace_collector(JSRuntime *runtime, size_t least_growth) {
    const uint64_t used = runtime->malloc_state.malloc_size;
    const uint64_t threshold = used + (used / 2 > least_growth ? used / 2 : least_growth);
    if (threshold < runtime->malloc_gc_threshold) {
        runtime->malloc_gc_threshold = threshold;
    }
}

void engine_poll_soon(JSContext *ctx) {
    ctx->interrupt_counter = 0;
}

JSValue engine_throw_uncatchable(JSContext *ctx) {
    JS_ThrowInterrupted(ctx);
    return JS_EXCEPTION;
}

void engine_drop_jobs(JSRuntime *runtime) {
    while (!list_empty(&runtime->job_list)) {
        JSJobEntry *job = list_entry(runtime->job_list.next, JSJobEntry, link);
        list_del(&job->link);
        for (int i = 0; i < job->argc; i++) {
            JS_FreeValueRT(runtime, job->argv[i]);
        }
        js_free_rt(runtime, job);
    }
}

void engine_seed_random(JSContext *ctx, uint64_t seed) {
    ctx->random_state = seed ? seed : 1; // Zero is the generator's fixed point.
}

bool engine_promise_is_handled(JSValueConst promise) {
    const JSPromiseData *data = JS_GetOpaque(promise, JS_CLASS_PROMISE);
    return data && data->is_handled;
}

static JSValue date_reader;
static JSValue date_constructor;

static JSValue construct_date(JSContext *ctx, JSValueConst new_target, int argc,
                              JSValueConst *argv) {
    if (JS_IsUndefined(new_target)) {
        JSValue now = js_date_constructor(ctx, date_constructor, 0, NULL);
        return JS_IsException(now) ? now : JS_ToStringFree(ctx, now);
    }
    if (argc == 0 || (argc == 1 && JS_IsNumber(argv[0])) || !JS_IsFunction(ctx, date_reader)) {
        return js_date_constructor(ctx, new_target, argc, argv);
    }
    JSValue time = JS_Call(ctx, date_reader, JS_UNDEFINED, argc, argv);
    JSValue date = JS_IsException(time) ? time : js_date_constructor(ctx, new_target, 1, &time);
    JS_FreeValue(ctx, time);
    return date;
}

void engine_read_dates_with(JSContext *ctx, JSValueConst constructor, JSValueConst reader) {
    JS_VALUE_GET_OBJ(constructor)->u.cfunc.c_function.generic = construct_date;
    set_value(ctx, &date_constructor, js_dup(constructor));
    set_value(ctx, &date_reader, js_dup(reader));
}

JSValue engine_class_name(JSContext *ctx, JSValueConst object) {
    const JSClassID id = JS_GetClassID(object);
    if (id == JS_CLASS_PROXY) {
        return JS_NewString(ctx, "Proxy");
    }
    if (id == JS_CLASS_MODULE_NS) {
        return JS_NewString(ctx, "Module");
    }
    return JS_AtomToString(ctx, ctx->rt->class_array[id].class_name);
}

JSValue engine_peek_iterator(JSContext *ctx, JSValueConst iterator) {
    const bool is_set = JS_GetClassID(iterator) == JS_CLASS_SET_ITERATOR;
    const JSMapIteratorData *data =
        JS_GetOpaque2(ctx, iterator, is_set ? JS_CLASS_SET_ITERATOR : JS_CLASS_MAP_ITERATOR);
    if (!data) {
        return JS_EXCEPTION;
    }
    const bool yields_pairs = data->kind == JS_ITERATOR_KIND_KEY_AND_VALUE;
    JSValue items = JS_NewArray(ctx);
    JSMapState *map = JS_GetOpaque(data->obj, is_set ? JS_CLASS_SET : JS_CLASS_MAP);
    if (map) {
        uint32_t count = 0;
        struct list_head *link = data->cur_record ? data->cur_record->link.next : map->records.next;
        for (; link != &map->records; link = link->next) {
            const JSMapRecord *record = list_entry(link, JSMapRecord, link);
            if (record->empty) {
                continue;
            }
            JSValueConst pair[] = {record->key, is_set ? record->key : record->value};
            JS_SetPropertyUint32(ctx, items, count++,
                                 yields_pairs ? js_create_array(ctx, 2, pair)
                                              : js_dup(pair[data->kind != JS_ITERATOR_KIND_KEY]));
        }
    }
    return JS_NewArrayFrom(ctx, 2, (JSValue[]){js_bool(yields_pairs), items});
}

JSValue engine_named_keys(JSContext *ctx, JSValueConst object) {
    JSValue keys = JS_NewArray(ctx);
    if (!JS_IsObject(object)) {
        return keys;
    }
    JSShape *shape = JS_VALUE_GET_OBJ(object)->shape;
    uint32_t count = 0;
    for (int i = 0; i < shape->prop_count; i++) {
        const JSAtom name = get_shape_prop(shape)[i].atom;
        uint32_t index = 0;
        if (name != JS_ATOM_NULL && JS_AtomGetKind(ctx, name) != JS_ATOM_KIND_PRIVATE &&
            !JS_AtomIsArrayIndex(ctx, &index, name)) {
            JS_SetPropertyUint32(ctx, keys, count++, JS_AtomToValue(ctx, name));
        }
    }
    return keys;
}

JSValue engine_describe_module(JSContext *ctx, JSValueConst name) {
    const JSAtom atom = JS_ValueToAtom(ctx, name);
    const JSModuleDef *module = js_find_loaded_module(ctx, atom, JS_UNDEFINED);
    JS_FreeAtom(ctx, atom);
    if (!module) {
        return JS_UNDEFINED;
    }
    JSValue imports = JS_NewArray(ctx);
    uint32_t count = 0;
    for (int i = 0; i < module->req_module_entries_count; i++) {
        const JSModuleDef *imported = module->req_module_entries[i].module;
        if (imported) {
            JS_SetPropertyUint32(ctx, imports, count++,
                                 JS_AtomToString(ctx, imported->module_name));
        }
    }
    JSValue facts[] = {js_bool(module->status == JS_MODULE_STATUS_EVALUATING),
                       js_bool(module->has_tla), imports};
    return JS_NewArrayFrom(ctx, 3, facts);
}

JSValue engine_latin1_string(JSContext *ctx, const uint8_t *bytes, size_t size) {
    return size > JS_STRING_LEN_MAX ? JS_ThrowRangeError(ctx, "Invalid string length")
                                    : js_new_string8_len(ctx, (const char *)bytes, (int)size);
}
