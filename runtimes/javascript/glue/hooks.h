// What QuickJS calls where manifest.toml has edited it. Only engine.c includes this.
#ifndef BELLJAR_HOOKS_H
#define BELLJAR_HOOKS_H

#include "quickjs.h"

#include <stdarg.h>

// Inlined, their buffers would grow every frame of the interpreter, and so limit recursion.
#define OUT_OF_LINE __attribute__((noinline)) static

struct JSParseState;
struct JSString;

// The name that the parser is declaring.
static JSAtom declared_name;

// `lre_exec`, which also keeps what `RegExp.$1` needs.
static int match_and_remember(struct JSString *text, uint8_t **captures, const uint8_t *pattern,
                              const uint8_t *units, int from, int length, int shift,
                              JSContext *ctx);

static void throw_syntax_error(struct JSParseState *parser, const char *format, va_list values);

// A function that calls `handler` in the asynchronous context of this moment.
static JSValue bind_to_async_context(JSContext *ctx, JSValueConst handler);

// Turns one of the engine's messages into V8's, in place.
OUT_OF_LINE const char *reword(JSContext *ctx, char *message, size_t capacity);

// Throws a TypeError, if `flags` ask for one. In `pattern`, `*` is the name and `%` the value.
OUT_OF_LINE int refuse(JSContext *ctx, int flags, const char *pattern, JSAtom name,
                       JSValueConst value);

static int refuse_constant(JSContext *ctx);
OUT_OF_LINE JSValue to_destructurable(JSContext *ctx, JSValueConst value);

#endif
