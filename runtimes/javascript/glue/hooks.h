// What QuickJS calls where manifest.toml has edited it. Only engine.c includes this.
#ifndef BELLJAR_HOOKS_H
#define BELLJAR_HOOKS_H

#include "quickjs.h"

// Inlined, their buffers would grow every frame of the interpreter, and so limit recursion.
#define OUT_OF_LINE __attribute__((noinline)) static

// Milliseconds east of UTC at `time`, which is a wall-clock time if `is_local`.
static int64_t zone_offset(int64_t time, bool is_local);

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
