// Words the parser's errors as V8 does. Only engine.c includes this, after QuickJS.
#ifndef BELLJAR_SYNTAX_WORDING_H
#define BELLJAR_SYNTAX_WORDING_H

#include "wording.h"

// Outside an async function, `await` is read as a name, and so what follows it is the surprise.
static bool follows_await(const JSParseState *parser) {
    const uint8_t *end = parser->token.ptr;
    while (end > parser->buf_start && end[-1] == ' ') {
        end--;
    }
    const ptrdiff_t length = (ptrdiff_t)strlen("await");
    const ptrdiff_t before = end - parser->buf_start - length;
    return before >= 0 && memcmp(end - length, "await", length) == 0 &&
           (before == 0 || !lre_js_is_ident_next(end[-length - 1]));
}

static void describe_surprise(const JSParseState *parser, char *message) {
    const int length = (int)(parser->buf_ptr - parser->token.ptr);
    const char *text = "Unexpected token '%.*s'";
    if (follows_await(parser)) {
        text = "await is only valid in async functions and the top level bodies of modules";
    } else if (parser->token.val == TOK_EOF) {
        text = "Unexpected end of input";
    } else if (parser->token.val == TOK_IDENT) {
        text = "Unexpected identifier '%.*s'";
    } else if (parser->token.val == TOK_NUMBER) {
        text = "Unexpected number";
    } else if (parser->token.val == TOK_STRING) {
        text = "Unexpected string";
    } else if (parser->token.val == TOK_TEMPLATE) {
        text = "Unexpected template string";
    }
    snprintf(message, MESSAGE_SIZE, text, length, parser->token.ptr);
}

static void throw_syntax_error(struct JSParseState *parser, const char *format, va_list values) {
    JSContext *ctx = parser->ctx;
    char message[MESSAGE_SIZE];
    char wild[MESSAGE_SIZE];
    vsnprintf(message, sizeof message, format, values);
    if (matches("expecting '*'", message, wild) || matches("unexpected token*", message, wild) ||
        strcmp(message, "invalid property name") == 0 ||
        strcmp(message, "variable name expected") == 0) {
        describe_surprise(parser, message);
    } else if (matches("invalid redefinition of *", message, wild) && !strstr(wild, "module")) {
        snprintf(message, sizeof message, "Identifier '%s' has already been declared",
                 JS_AtomGetStr(ctx, wild, sizeof wild, declared_name));
    }
    JSValue error =
        JS_MakeError2(ctx, JS_SYNTAX_ERROR, false, reword(ctx, message, sizeof message));
    JS_Throw(ctx, JS_IsException(error) ? JS_NULL : error);
}

#endif
