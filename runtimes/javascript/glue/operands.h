// Recovers the source text of an instruction's operand, such as `user.save`, from the bytecode.
// Only engine.c includes this, after QuickJS.
#ifndef BELLJAR_OPERANDS_H
#define BELLJAR_OPERANDS_H

#include "value-flow.h"

enum { LONGEST_CHAIN = 12 };

static JSAtom variable_read(const JSFunctionBytecode *function, const uint8_t *op) {
    const JSVarDef *locals = function->vardefs + function->arg_count;
    switch (short_opcode_info(*op).fmt) {
    case OP_FMT_loc:
        return locals[get_u16(op + 1)].var_name;
    case OP_FMT_loc8:
        return locals[op[1]].var_name;
    case OP_FMT_none_loc:
        return locals[*op == OP_get_loc0_loc1 ? 0 : (*op - OP_get_loc0) % 4].var_name;
    case OP_FMT_arg:
        return function->vardefs[get_u16(op + 1)].var_name;
    case OP_FMT_none_arg:
        return function->vardefs[(*op - OP_get_arg0) % 4].var_name;
    case OP_FMT_var_ref:
        return function->closure_var[get_u16(op + 1)].var_name;
    case OP_FMT_none_var_ref:
        return function->closure_var[(*op - OP_get_var_ref0) % 4].var_name;
    default:
        return *op == OP_get_var || *op == OP_get_var_undef ? get_u32(op + 1) : JS_ATOM_NULL;
    }
}

static void append_atom(JSContext *ctx, char *text, size_t capacity, JSAtom atom) {
    char name[ATOM_GET_STR_BUF_SIZE];
    js__pstrcat(text, (int)capacity, JS_AtomGetStr(ctx, name, sizeof name, atom));
}

// NOLINTNEXTLINE(misc-no-recursion): it stops at LONGEST_CHAIN.
static void append_maker(const Trace *trace, int position, int depth, char *text, size_t capacity) {
    const JSFunctionBytecode *function = trace->function;
    if (position < UNKNOWN) { // The second value of OP_get_loc0_loc1.
        append_atom(trace->ctx, text, capacity,
                    function->vardefs[function->arg_count + 1].var_name);
        return;
    }
    const uint8_t *op = function->byte_code_buf + position;
    const int code = position == UNKNOWN || depth > LONGEST_CHAIN ? OP_invalid : *op;
    const JSAtom variable = code == OP_invalid ? JS_ATOM_NULL : variable_read(function, op);
    const bool is_field = code == OP_get_field || code == OP_get_field2 || code == OP_get_length;
    const bool is_element = code == OP_get_array_el || code == OP_get_array_el2;
    if (variable != JS_ATOM_NULL) {
        append_atom(trace->ctx, text, capacity, variable);
    } else if (is_field || is_element || is_call(code)) {
        const char *brackets = is_element ? "[...]" : "(...)";
        append_maker(trace, trace->places[position].subject, depth + 1, text, capacity);
        js__pstrcat(text, (int)capacity, is_field ? "." : brackets);
        if (is_field) {
            const JSAtom name = code == OP_get_length ? JS_ATOM_length : get_u32(op + 1);
            append_atom(trace->ctx, text, capacity, name);
        }
    } else if (code == OP_push_atom_value) {
        js__pstrcat(text, (int)capacity, "\"");
        append_atom(trace->ctx, text, capacity, get_u32(op + 1));
        js__pstrcat(text, (int)capacity, "\"");
    } else {
        const char *word = code == OP_undefined ? "undefined" : "(intermediate value)";
        js__pstrcat(text, (int)capacity, code == OP_null ? "null" : word);
    }
}

// The instruction that the innermost function is running, or NULL if that is not bytecode.
static const uint8_t *running_instruction(JSContext *ctx) {
    const JSStackFrame *frame = ctx->rt->current_stack_frame;
    const JSFunctionBytecode *function = frame ? JS_GetFunctionBytecode(frame->cur_func) : NULL;
    if (!function || !frame->cur_pc) {
        return NULL;
    }
    const uint8_t *op = function->byte_code_buf;
    while (op + short_opcode_info(*op).size < frame->cur_pc) {
        op += short_opcode_info(*op).size;
    }
    return op;
}

// Appends what `op`, the running instruction, calls, iterates or takes apart.
static void append_operand(JSContext *ctx, const uint8_t *op, char *text, size_t capacity) {
    const JSFunctionBytecode *function =
        JS_GetFunctionBytecode(ctx->rt->current_stack_frame->cur_func);
    const uint8_t *code = function->byte_code_buf;
    const int length = function->byte_code_len;
    Trace trace = {ctx, function, js_calloc_rt(ctx->rt, length + 1, sizeof(Place)), NULL};
    int maker = UNKNOWN;
    // Stripped bytecode has no names.
    if (trace.places && (function->vardefs || function->arg_count + function->var_count == 0)) {
        for (int at = 0; at < length; at += short_opcode_info(code[at]).size) {
            const int next = at + short_opcode_info(code[at]).size;
            const bool tests_stand_in =
                (code[at] == OP_if_true || code[at] == OP_if_true8) && starts_pattern(code[next]);
            trace.places[next].ways_in += falls_through(code[at]) && !tests_stand_in;
            if (jump_target(code, at) != UNKNOWN) {
                trace.places[jump_target(code, at)].ways_in++;
            }
        }
        trace.places[length].is_visited = true;
        walk(&trace, (int)(op - code));
        maker = trace.places[op - code].is_visited ? trace.places[op - code].subject : UNKNOWN;
    }
    append_maker(&trace, maker, 0, text, capacity);
    js_free_rt(ctx->rt, trace.places);
}

#endif
