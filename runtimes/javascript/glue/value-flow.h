// Follows bytecode to find which instruction made each value on the stack.
// Only engine.c includes this, after QuickJS.
#ifndef BELLJAR_VALUE_FLOW_H
#define BELLJAR_VALUE_FLOW_H

enum { UNKNOWN = -1 };

// A place in the code, and the position of the instruction that made each value on the stack.
typedef struct Path {
    struct Path *next;
    int position;
    int depth;
    int makers[];
} Path;

typedef struct {
    // The maker of the object that the instruction here reads from, or of the function it calls.
    int subject;
    uint8_t ways_in;
    bool is_visited;
} Place;

typedef struct {
    JSContext *ctx;
    const JSFunctionBytecode *function;
    Place *places;
    Path *paths;
} Trace;

static int jump_target(const uint8_t *code, int position) {
    const uint8_t *operand = code + position + 1;
    switch (short_opcode_info(code[position]).fmt) {
    case OP_FMT_label8:
        return position + 1 + get_i8(operand);
    case OP_FMT_label16:
        return position + 1 + get_i16(operand);
    case OP_FMT_label:
        return position + 1 + get_i32(operand);
    default:
        return UNKNOWN;
    }
}

static bool falls_through(int op) {
    return op != OP_goto && op != OP_goto8 && op != OP_goto16 && op != OP_return &&
           op != OP_return_undef && op != OP_return_async && op != OP_tail_call &&
           op != OP_tail_call_method && op != OP_throw && op != OP_throw_error && op != OP_ret;
}

static int values_taken(const uint8_t *op) {
    const JSOpCode *info = &short_opcode_info(*op);
    if (info->fmt == OP_FMT_npop || info->fmt == OP_FMT_npop_u16) {
        return info->n_pop + (int)get_u16(op + 1);
    }
    return info->n_pop + (info->fmt == OP_FMT_npopx ? *op - OP_call0 : 0);
}

static bool is_call(int op) {
    return op == OP_call || op == OP_tail_call || op == OP_call_method ||
           op == OP_tail_call_method || (op >= OP_call0 && op <= OP_call3);
}

static Path *fork_path(Trace *trace, const Path *from, int position) {
    const size_t size = sizeof(Path) + ((trace->function->stack_size + 2) * sizeof(int));
    Path *path = js_mallocz_rt(trace->ctx->rt, size);
    if (path) {
        if (from) {
            memcpy(path, from, size);
        }
        path->position = position;
        path->next = trace->paths;
        trace->paths = path;
    }
    return path;
}

static void step(Trace *trace, Path *path) {
    const int position = path->position;
    const uint8_t *op = trace->function->byte_code_buf + position;
    Place *place = &trace->places[position];
    if (place->ways_in > 1 && path->depth > 0) {
        path->makers[path->depth - 1] = UNKNOWN;
    }
    const int taken = values_taken(op);
    const int made = short_opcode_info(*op).n_push;
    int *slots = path->makers + path->depth - taken;
    const int subject = *op == OP_append ? 2 : *op == OP_call_method || *op == OP_tail_call_method;
    place->subject = taken > 0 ? slots[subject] : UNKNOWN;
    place->is_visited = true;
    const bool keeps_subject = *op == OP_get_field2 || *op == OP_get_array_el2 || *op == OP_dup;
    for (int i = keeps_subject; i < made; i++) {
        slots[i] = *op == OP_dup ? place->subject : position;
    }
    if (*op == OP_get_loc0_loc1) {
        slots[1] = -position - 2;
    }
    path->depth += made - taken;
    path->position += short_opcode_info(*op).size;
}

static bool starts_pattern(int op) {
    return op == OP_to_object || op == OP_for_of_start;
}

// A declaration's pattern is first offered a stand-in `undefined`, which it never takes.
static bool is_dead_end(const uint8_t *code, const Path *path) {
    const int maker = path->depth > 0 ? path->makers[path->depth - 1] : UNKNOWN;
    return starts_pattern(code[path->position]) && maker >= 0 && code[maker] == OP_undefined;
}

// A return through `finally` drops more values than its opcode admits to, so the depth can be
// wrong.
static bool has_room(const Trace *trace, const Path *path) {
    const uint8_t *op = trace->function->byte_code_buf + path->position;
    const int kept = path->depth - values_taken(op);
    return kept >= 0 && kept + short_opcode_info(*op).n_push <= trace->function->stack_size;
}

// Fills in `places` along every path, until it has reached `goal`.
static void walk(Trace *trace, int goal) {
    const uint8_t *code = trace->function->byte_code_buf;
    fork_path(trace, NULL, 0);
    while (trace->paths) {
        Path *path = trace->paths;
        trace->paths = path->next;
        while (!trace->places[goal].is_visited && !trace->places[path->position].is_visited) {
            const int position = path->position;
            if (!has_room(trace, path)) {
                break;
            }
            step(trace, path);
            const int target = jump_target(code, position);
            Path *branch = target == UNKNOWN ? NULL : fork_path(trace, path, target);
            if (branch && code[position] == OP_gosub) {
                branch->makers[branch->depth++] = UNKNOWN;
            }
            if (!falls_through(code[position]) || is_dead_end(code, path)) {
                break;
            }
        }
        js_free_rt(trace->ctx->rt, path);
    }
}

#endif
