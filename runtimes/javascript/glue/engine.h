// What the glue needs from QuickJS beyond its public interface.
#ifndef BELLJAR_ENGINE_H
#define BELLJAR_ENGINE_H

#include "quickjs.h"

// Frees the global names that a compiled script declares, so that it may declare them again.
int engine_release_declared_names(JSContext *ctx, JSValueConst script);

// Undoes each declaration whose initialiser never finished, and forgets replaced bindings.
void engine_settle_declarations(JSContext *ctx);

// Gives the parser a smaller share of the stack, since each level costs the host's stack far more.
void engine_bound_parser_depth(JSContext *ctx);

// Brings the next cycle collection forward, if it was planned for a larger heap than there is now.
void engine_pace_collector(JSRuntime *runtime, size_t least_growth);

// Makes the engine consult the interrupt handler at its very next call or jump.
void engine_poll_soon(JSContext *ctx);

JSValue engine_throw_uncatchable(JSContext *ctx);
void engine_drop_jobs(JSRuntime *runtime);
void engine_seed_random(JSContext *ctx, uint64_t seed);
bool engine_promise_is_handled(JSValueConst promise);

// The engine knows only UTC. While `reader` is a function, it turns the arguments of `new Date`
// into a time. `constructor` must be the engine's own `Date`.
void engine_read_dates_with(JSContext *ctx, JSValueConst constructor, JSValueConst reader);

// The built-in class of an object, such as "Map", whatever its prototype claims.
JSValue engine_class_name(JSContext *ctx, JSValueConst object);

// What a Map or Set iterator has yet to yield, as `[yieldsPairs, items]`, without advancing it.
JSValue engine_peek_iterator(JSContext *ctx, JSValueConst iterator);

// An object's own keys other than array indexes, in time independent of a dense array's length.
JSValue engine_named_keys(JSContext *ctx, JSValueConst object);

// The loaded module of that name as `[isRunning, hasTopLevelAwait, importedNames]`, or undefined.
JSValue engine_describe_module(JSContext *ctx, JSValueConst name);

JSValue engine_latin1_string(JSContext *ctx, const uint8_t *bytes, size_t size);

// A part of the text that the cell last matched a pattern against, numbered as in last-match.h.
JSValue engine_last_match(JSContext *ctx, int span);

// The asynchronous context is any value. A promise's handlers run in the one they were added in.
JSValue engine_swap_async_context(JSValue replacement);
JSValue engine_bind_to_async_context(JSContext *ctx, JSValueConst function);

#endif
