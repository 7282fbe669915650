// Words the engine's errors as V8 does. Only engine.c includes this, after QuickJS.
#ifndef BELLJAR_WORDING_H
#define BELLJAR_WORDING_H

#include "operands.h"

enum { MESSAGE_SIZE = 256 };

typedef enum { ANYWHERE, CALLING, CONSTRUCTING, ITERATING, CALCULATING } Activity;

// `*` is any text, `@` the running instruction's operand, and `#` the running function's name.
static const struct {
    const char *engine;
    const char *v8;
    Activity activity;
} wordings[] = {
    {"not a function", "@ is not a function", CALLING},
    {"not a function", "@ is not a constructor", CONSTRUCTING},
    {"*not a constructor", "@ is not a constructor", CONSTRUCTING},
    {"value is not iterable", "@ is not iterable", ITERATING},
    {"cannot read property 'Symbol.iterator' of *", "@ is not iterable", ITERATING},
    {"cannot read property 'Symbol.iterator' of *",
     "* is not iterable (cannot read property Symbol(Symbol.iterator))", ANYWHERE},
    {"value is not iterable",
     "object is not iterable (cannot read property Symbol(Symbol.iterator))", ANYWHERE},
    {"cannot read property '*' of undefined", "Cannot read properties of undefined (reading '*')",
     ANYWHERE},
    {"cannot read property '*' of null", "Cannot read properties of null (reading '*')", ANYWHERE},
    {"cannot set property '*' of undefined", "Cannot set properties of undefined (setting '*')",
     ANYWHERE},
    {"cannot set property '*' of null", "Cannot set properties of null (setting '*')", ANYWHERE},
    {"this is not initialized",
     "Must call super constructor in derived class before accessing 'this' or returning from "
     "derived constructor",
     ANYWHERE},
    {"private class field '*' does not exist",
     "Cannot read private member * from an object whose class did not declare it", ANYWHERE},
    {"parent class must be constructor", "Class extends value is not a constructor or null",
     ANYWHERE},
    {"invalid value used as WeakMap key", "Invalid value used as weak map key", ANYWHERE},
    {"cannot convert to BigInt: not an integer",
     "The number cannot be converted to a BigInt because it is not an integer", ANYWHERE},
    {"must be called with new", "Constructor # requires 'new'", ANYWHERE},
    {"invalid regular expression flags", "Invalid flags supplied to RegExp constructor", ANYWHERE},
    {"unexpected end of string", "Invalid or unexpected token", ANYWHERE},
    {"invalid assignment left-hand side", "Invalid left-hand side in assignment", ANYWHERE},
    {"return not in a function", "Illegal return statement", ANYWHERE},
    {"* is not initialized", "Cannot access '*' before initialization", ANYWHERE},
    {"class constructors must be invoked with 'new'",
     "Class constructor # cannot be invoked without 'new'", ANYWHERE},
    {"'*' is read-only", "Cannot assign to read only property '*' of object", ANYWHERE},
    {"no setter for property", "Cannot set a property which has only a getter", ANYWHERE},
    {"invalid array length", "Invalid array length", ANYWHERE},
    {"string too long", "Invalid string length", ANYWHERE},
    {"invalid repeat count", "Invalid count value", ANYWHERE},
    {"empty array", "Reduce of empty array with no initial value", ANYWHERE},
    {"Date value is NaN", "Invalid time value", ANYWHERE},
    {"circular reference", "Converting circular structure to JSON", ANYWHERE},
    {"BigInt are forbidden in JSON.stringify", "Do not know how to serialize a BigInt", ANYWHERE},
    {"BigInt division by zero", "Division by zero", ANYWHERE},
    {"cannot convert BigInt to number",
     "Cannot mix BigInt and other types, use explicit conversions", CALCULATING},
    {"cannot convert BigInt to number", "Cannot convert a BigInt value to a number", ANYWHERE},
    {"cannot convert symbol to *", "Cannot convert a Symbol value to a *", ANYWHERE},
    {"cannot convert to object", "Cannot convert undefined or null to object", ANYWHERE},
    {"toPrimitive", "Cannot convert object to primitive value", ANYWHERE},
    {"invalid 'instanceof' right operand", "Right-hand side of 'instanceof' is not callable",
     ANYWHERE},
    {"invalid 'in' operand", "Cannot use 'in' operator to search in a value that is not an object",
     ANYWHERE},
    {"malformed UTF-8", "URI malformed", ANYWHERE},
    {"expecting hex digit", "URI malformed", ANYWHERE},
    {"expecting surrogate pair", "URI malformed", ANYWHERE},
    {"expecting %", "URI malformed", ANYWHERE},
};

static Activity activity_of(const uint8_t *op) {
    if (op && (*op == OP_for_of_start || *op == OP_for_await_of_start || *op == OP_append)) {
        return ITERATING;
    }
    if (op && ((*op >= OP_mul && *op <= OP_pow) || *op == OP_add_loc)) {
        return CALCULATING;
    }
    if (op && *op == OP_call_constructor) {
        return CONSTRUCTING;
    }
    return op && is_call(*op) ? CALLING : ANYWHERE;
}

// Copies what the pattern's `*` stands for into `wild`.
static bool matches(const char *pattern, const char *message, char *wild) {
    const char *star = strchr(pattern, '*');
    if (!star) {
        return strcmp(pattern, message) == 0;
    }
    const size_t before = star - pattern;
    const size_t after = strlen(star + 1);
    const size_t length = strlen(message);
    if (length < before + after || strncmp(pattern, message, before) != 0 ||
        strcmp(star + 1, message + length - after) != 0) {
        return false;
    }
    snprintf(wild, MESSAGE_SIZE, "%.*s", (int)(length - before - after), message + before);
    return true;
}

static const char *reword(JSContext *ctx, char *message, size_t capacity) {
    char wild[MESSAGE_SIZE];
    for (size_t i = 0; i < countof(wordings); i++) {
        if (!matches(wordings[i].engine, message, wild)) {
            continue;
        }
        const uint8_t *op = wordings[i].activity == ANYWHERE ? NULL : running_instruction(ctx);
        if (activity_of(op) != wordings[i].activity) {
            continue;
        }
        message[0] = '\0';
        for (const char *at = wordings[i].v8; *at; at++) {
            if (*at == '@') {
                append_operand(ctx, op, message, capacity);
            } else if (*at == '#') {
                const JSValueConst function = ctx->rt->current_stack_frame->cur_func;
                const char *name = get_func_name(ctx, function);
                js__pstrcat(message, (int)capacity, name ? name : "");
                JS_FreeCString(ctx, name);
            } else {
                js__pstrcat(message, (int)capacity, *at == '*' ? wild : (char[]){*at, '\0'});
            }
        }
        break;
    }
    return message;
}

// Runs none of the cell's code.
static void append_value(JSContext *ctx, JSValueConst value, char *text) {
    if (JS_IsArray(value)) {
        js__pstrcat(text, MESSAGE_SIZE, "[object Array]");
    } else if (JS_IsObject(value)) {
        JSObject *prototype = JS_VALUE_GET_OBJ(value)->shape->proto;
        JSProperty *slot = NULL;
        const JSShapeProperty *shape =
            prototype ? find_own_property(&slot, prototype, JS_ATOM_constructor) : NULL;
        const bool is_plain = shape && !(shape->flags & JS_PROP_TMASK);
        const char *name = is_plain ? get_func_name(ctx, slot->u.value) : NULL;
        const size_t used = strlen(text);
        snprintf(text + used, MESSAGE_SIZE - used, "#<%s>", name && *name ? name : "Object");
        JS_FreeCString(ctx, name);
    } else {
        const char *shown = JS_IsSymbol(value) ? NULL : JS_ToCString(ctx, value);
        js__pstrcat(text, MESSAGE_SIZE, shown ? shown : "Symbol()");
        JS_FreeCString(ctx, shown);
    }
}

static int refuse(JSContext *ctx, int flags, const char *pattern, JSAtom name, JSValueConst value) {
    if (!(flags & JS_PROP_THROW) && !((flags & JS_PROP_THROW_STRICT) && is_strict_mode(ctx))) {
        return false;
    }
    char message[MESSAGE_SIZE] = "";
    for (; *pattern; pattern++) {
        if (*pattern == '*') {
            append_atom(ctx, message, sizeof message, name);
        } else if (*pattern == '%') {
            append_value(ctx, value, message);
        } else {
            js__pstrcat(message, sizeof message, (char[]){*pattern, '\0'});
        }
    }
    JS_ThrowTypeError(ctx, "%s", message);
    return -1;
}

static int refuse_constant(JSContext *ctx) {
    JS_ThrowTypeError(ctx, "Assignment to constant variable.");
    return -1;
}

// The instruction that reads the first property of the pattern that starts at `op`, or NULL.
static const uint8_t *first_field_read(const uint8_t *op) {
    do {
        op += short_opcode_info(*op).size;
    } while (*op == OP_dup || *op == OP_object || *op == OP_swap || *op == OP_null ||
             *op == OP_define_field || *op == OP_set_loc_uninitialized);
    return *op == OP_get_field || *op == OP_get_field2 ? op : NULL;
}

static JSValue to_destructurable(JSContext *ctx, JSValueConst value) {
    const uint8_t *op = JS_IsUndefined(value) || JS_IsNull(value) ? running_instruction(ctx) : NULL;
    const uint8_t *read = op ? first_field_read(op) : NULL;
    if (!read) {
        return JS_ToObject(ctx, value);
    }
    const char *kind = JS_IsNull(value) ? "null" : "undefined";
    char operand[MESSAGE_SIZE] = "";
    append_operand(ctx, op, operand, sizeof operand);
    char name[ATOM_GET_STR_BUF_SIZE];
    return JS_ThrowTypeError(ctx, "Cannot destructure property '%s' of '%s' as it is %s.",
                             JS_AtomGetStr(ctx, name, sizeof name, get_u32(read + 1)),
                             operand[0] == '(' ? kind : operand, kind);
}

#endif
