// `RegExp.$1` and its kin. Only engine.c includes this, after QuickJS.
#ifndef BELLJAR_LAST_MATCH_H
#define BELLJAR_LAST_MATCH_H

#include "native.h"

// The first ten are the whole match and its groups.
enum { LAST_GROUP = 10, LEFT_CONTEXT, RIGHT_CONTEXT, INPUT, SPAN_COUNT };

static JSValue matched_text = JS_UNDEFINED;
static struct {
    int start;
    int end;
} matched_spans[SPAN_COUNT];

// The driver's own patterns must not disturb what the cell's have matched.
static bool is_driver_running(JSContext *ctx) {
    for (const JSStackFrame *at = ctx->rt->current_stack_frame; at; at = at->prev_frame) {
        const JSFunctionBytecode *function = JS_GetFunctionBytecode(at->cur_func);
        if (function) {
            JSString *name = ctx->rt->atom_array[function->filename];
            const size_t length = strlen(DRIVER_FOLDER);
            return !name->is_wide_char && name->len > length &&
                   memcmp(str8(name), DRIVER_FOLDER, length) == 0;
        }
    }
    return false;
}

static void remember_span(int span, int start, int end) {
    matched_spans[span].start = start;
    matched_spans[span].end = end;
}

static int match_and_remember(struct JSString *text, uint8_t **captures, const uint8_t *pattern,
                              const uint8_t *units, int from, int length, int shift,
                              JSContext *ctx) {
    const int outcome = lre_exec(captures, pattern, units, from, length, shift, ctx);
    if (outcome != 1 || is_driver_running(ctx)) {
        return outcome;
    }
    set_value(ctx, &matched_text, js_dup(JS_MKPTR(JS_TAG_STRING, text)));
    memset(matched_spans, 0, sizeof matched_spans);
    const size_t count = lre_get_capture_count(pattern);
    for (size_t group = 0; group < count; group++) {
        const bool is_set = captures[2 * group] && captures[(2 * group) + 1];
        const int start = is_set ? (int)(captures[2 * group] - units) >> shift : 0;
        const int end = is_set ? (int)(captures[(2 * group) + 1] - units) >> shift : 0;
        if (group < LAST_GROUP) {
            remember_span((int)group, start, end);
        }
        if (group > 0) {
            remember_span(LAST_GROUP, start, end);
        }
    }
    remember_span(LEFT_CONTEXT, 0, matched_spans[0].start);
    remember_span(RIGHT_CONTEXT, matched_spans[0].end, length);
    remember_span(INPUT, 0, length);
    return outcome;
}

JSValue engine_last_match(JSContext *ctx, int span) {
    return JS_IsUndefined(matched_text) || span < 0 || span >= SPAN_COUNT
               ? JS_NewString(ctx, "")
               : js_sub_string(ctx, JS_VALUE_GET_STRING(matched_text), matched_spans[span].start,
                               matched_spans[span].end);
}

#endif
