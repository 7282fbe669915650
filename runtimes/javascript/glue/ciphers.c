// AES and ChaCha20-Poly1305. A state lives in bytes that the driver keeps, and it pads the data.

#include "native.h"

#include <stddef.h>
#include <tomcrypt.h>

// In the order of lib/node/crypto/cipher.js.
typedef enum { ECB, CBC, CTR, CFB, OFB, GCM, CHACHA } Mode;

enum { AES = 0, POLY_BLOCK = 16 };

typedef struct {
    Mode mode;
    bool encrypts;
    union {
        symmetric_ECB ecb;
        symmetric_CBC cbc;
        symmetric_CTR ctr;
        symmetric_CFB cfb;
        symmetric_OFB ofb;
        gcm_state gcm;
        chacha20poly1305_state chacha;
    };
} Cipher;

static int start(Cipher *cipher, Bytes key, Bytes iv) {
    const int size = (int)key.size;
    switch (cipher->mode) {
    case ECB:
        return ecb_start(AES, key.start, size, 0, &cipher->ecb);
    case CBC:
        return cbc_start(AES, iv.start, key.start, size, 0, &cipher->cbc);
    case CTR:
        return ctr_start(AES, iv.start, key.start, size, 0, CTR_COUNTER_BIG_ENDIAN, &cipher->ctr);
    case CFB:
        return cfb_start(AES, iv.start, key.start, size, 0, &cipher->cfb);
    case OFB:
        return ofb_start(AES, iv.start, key.start, size, 0, &cipher->ofb);
    case GCM:
        return gcm_init(&cipher->gcm, AES, key.start, size) ||
               gcm_add_iv(&cipher->gcm, iv.start, iv.size);
    default:
        return chacha20poly1305_init(&cipher->chacha, key.start, key.size) ||
               chacha20poly1305_setiv(&cipher->chacha, iv.start, iv.size);
    }
}

static int apply(Cipher *cipher, uint8_t *data, size_t size) {
    const bool encrypts = cipher->encrypts;
    switch (cipher->mode) {
    case ECB:
        return (encrypts ? ecb_encrypt : ecb_decrypt)(data, data, size, &cipher->ecb);
    case CBC:
        return (encrypts ? cbc_encrypt : cbc_decrypt)(data, data, size, &cipher->cbc);
    case CTR:
        return ctr_encrypt(data, data, size, &cipher->ctr);
    case CFB:
        return (encrypts ? cfb_encrypt : cfb_decrypt)(data, data, size, &cipher->cfb);
    case OFB:
        return ofb_encrypt(data, data, size, &cipher->ofb);
    case GCM:
        return gcm_process(&cipher->gcm, data, size, data, encrypts ? GCM_ENCRYPT : GCM_DECRYPT);
    default:
        return (encrypts ? chacha20poly1305_encrypt : chacha20poly1305_decrypt)(&cipher->chacha,
                                                                                data, size, data);
    }
}

static int authenticate(Cipher *cipher, uint8_t *data, size_t size) {
    return cipher->mode == GCM ? gcm_add_aad(&cipher->gcm, data, size)
                               : chacha20poly1305_add_aad(&cipher->chacha, data, size);
}

static int write_tag(Cipher *cipher, uint8_t *tag, size_t size) {
    unsigned long length = size;
    // Given no text, the library would not close the associated data.
    if (cipher->mode == GCM) {
        return apply(cipher, tag, 0) || gcm_done(&cipher->gcm, tag, &length);
    }
    if (cipher->chacha.aadflg) {
        const uint8_t zeros[POLY_BLOCK] = {0};
        poly1305_process(&cipher->chacha.poly, zeros, -cipher->chacha.aadlen % POLY_BLOCK);
    }
    return chacha20poly1305_done(&cipher->chacha, tag, &length);
}

NATIVE(start_cipher) {
    Bytes key;
    Bytes iv;
    if (!bytes_of(ctx, argv[2], &key) || !bytes_of(ctx, argv[3], &iv)) {
        return JS_EXCEPTION;
    }
    const Mode mode = (Mode)int_of(ctx, argv[0]);
    // Only GCM has use for its 64 KiB of tables.
    const size_t small = offsetof(Cipher, gcm) + offsetof(gcm_state, PC) + sizeof(symmetric_CFB);
    JSValue size = JS_NewUint32(ctx, mode == GCM ? sizeof(Cipher) : small);
    JSValue state = JS_NewTypedArray(ctx, 1, &size, JS_TYPED_ARRAY_UINT8);
    Bytes bytes;
    if (JS_IsException(state) || !bytes_of(ctx, state, &bytes)) {
        return JS_EXCEPTION;
    }
    Cipher *cipher = (Cipher *)bytes.start;
    cipher->mode = mode;
    cipher->encrypts = JS_ToBool(ctx, argv[1]);
    if (start(cipher, key, iv) == CRYPT_OK) {
        return state;
    }
    JS_FreeValue(ctx, state);
    return JS_ThrowPlainError(ctx, "Invalid key or initialization vector");
}

static JSValue run(JSContext *ctx, JSValueConst *argv, int (*action)(Cipher *, uint8_t *, size_t)) {
    Bytes state;
    Bytes data;
    if (!bytes_of(ctx, argv[0], &state) || !bytes_of(ctx, argv[1], &data)) {
        return JS_EXCEPTION;
    }
    return action((Cipher *)state.start, data.start, data.size) == CRYPT_OK
               ? JS_UNDEFINED
               : JS_ThrowPlainError(ctx, "Unsupported state");
}

NATIVE(apply_cipher) {
    return run(ctx, argv, apply);
}

NATIVE(authenticate_data) {
    return run(ctx, argv, authenticate);
}

NATIVE(finish_cipher) {
    return run(ctx, argv, write_tag);
}

static const JSCFunctionListEntry natives[] = {
    JS_CFUNC_DEF("startCipher", 4, start_cipher),
    JS_CFUNC_DEF("applyCipher", 2, apply_cipher),
    JS_CFUNC_DEF("authenticate", 2, authenticate_data),
    JS_CFUNC_DEF("writeTag", 2, finish_cipher),
};

void add_cipher_natives(JSContext *ctx, JSValueConst native) {
    register_cipher(&aes_desc);
    ADD_NATIVES(ctx, native, natives);
}
