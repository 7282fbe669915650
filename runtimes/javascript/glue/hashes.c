// Hashes, and the inner loops of PBKDF2 and scrypt. A state lives in bytes that the driver keeps.

#include "native.h"

#include <string.h>
#include <tomcrypt.h>

typedef struct {
    const struct ltc_hash_descriptor *kind;
    bool is_shake;
    hash_state state;
} Hash;

// In the order of lib/node/crypto/algorithms.js, where SHAKE128 and SHAKE256 follow.
static const struct ltc_hash_descriptor *const kinds[] = {
    &md5_desc,      &sha1_desc,       &sha224_desc,      &sha256_desc,      &sha384_desc,
    &sha512_desc,   &sha512_224_desc, &sha512_256_desc,  &sha3_224_desc,    &sha3_256_desc,
    &sha3_384_desc, &sha3_512_desc,   &blake2b_512_desc, &blake2s_256_desc, &rmd160_desc,
};

enum { KIND_COUNT = sizeof kinds / sizeof kinds[0], SALSA_WORDS = 16 };

static Hash *hash_of(JSContext *ctx, JSValueConst value) {
    Bytes bytes;
    return bytes_of(ctx, value, &bytes) ? (Hash *)bytes.start : NULL;
}

NATIVE(start_hash) {
    const int index = int_of(ctx, argv[0]);
    Hash hash = {.is_shake = index >= KIND_COUNT};
    hash.kind = hash.is_shake ? &sha3_256_desc : kinds[index];
    if (hash.is_shake) {
        sha3_shake_init(&hash.state, index == KIND_COUNT ? 128 : 256);
    } else {
        hash.kind->init(&hash.state);
    }
    return JS_NewUint8ArrayCopy(ctx, (const uint8_t *)&hash, sizeof hash);
}

NATIVE(update_hash) {
    Hash *hash = hash_of(ctx, argv[0]);
    Bytes data;
    if (!hash || !bytes_of(ctx, argv[1], &data)) {
        return JS_EXCEPTION;
    }
    hash->kind->process(&hash->state, data.start, data.size);
    return JS_UNDEFINED;
}

NATIVE(finish_hash) {
    Hash *hash = hash_of(ctx, argv[0]);
    Bytes digest;
    if (!hash || !bytes_of(ctx, argv[1], &digest)) {
        return JS_EXCEPTION;
    }
    if (hash->is_shake) {
        sha3_shake_done(&hash->state, digest.start, digest.size);
    } else {
        hash->kind->done(&hash->state, digest.start);
    }
    return JS_UNDEFINED;
}

static void rehash(const Hash *keyed, uint8_t *digest) {
    hash_state state = keyed->state;
    keyed->kind->process(&state, digest, keyed->kind->hashsize);
    keyed->kind->done(&state, digest);
}

NATIVE(stretch) {
    const Hash *inner = hash_of(ctx, argv[0]);
    const Hash *outer = hash_of(ctx, argv[1]);
    Bytes sum;
    if (!inner || !outer || !bytes_of(ctx, argv[2], &sum)) {
        return JS_EXCEPTION;
    }
    uint8_t link[MAXBLOCKSIZE];
    memcpy(link, sum.start, sum.size);
    for (int left = int_of(ctx, argv[3]) - 1; left > 0; left--) {
        rehash(inner, link);
        rehash(outer, link);
        for (size_t i = 0; i < sum.size; i++) {
            sum.start[i] ^= link[i];
        }
        if (throw_if_stopping(ctx)) {
            return JS_EXCEPTION;
        }
    }
    return JS_UNDEFINED;
}

static inline void quarter_round(uint32_t *x, int a, int b, int c, int d) {
    x[b] ^= __builtin_rotateleft32(x[a] + x[d], 7);
    x[c] ^= __builtin_rotateleft32(x[b] + x[a], 9);
    x[d] ^= __builtin_rotateleft32(x[c] + x[b], 13);
    x[a] ^= __builtin_rotateleft32(x[d] + x[c], 18);
}

// Sets `state` to Salsa20/8 of `state ^ block`.
static void salsa(uint32_t *state, const uint32_t *block) {
    uint32_t x[SALSA_WORDS];
    for (int i = 0; i < SALSA_WORDS; i++) {
        x[i] = state[i] ^= block[i];
    }
    for (int round = 0; round < 8; round += 2) {
        quarter_round(x, 0, 4, 8, 12);
        quarter_round(x, 5, 9, 13, 1);
        quarter_round(x, 10, 14, 2, 6);
        quarter_round(x, 15, 3, 7, 11);
        quarter_round(x, 0, 1, 2, 3);
        quarter_round(x, 5, 6, 7, 4);
        quarter_round(x, 10, 11, 8, 9);
        quarter_round(x, 15, 12, 13, 14);
    }
    for (int i = 0; i < SALSA_WORDS; i++) {
        state[i] += x[i];
    }
}

static void mix_block(const uint32_t *from, uint32_t *to, size_t words) {
    uint32_t state[SALSA_WORDS];
    memcpy(state, from + words - SALSA_WORDS, sizeof state);
    for (size_t i = 0; i < words / SALSA_WORDS; i++) {
        salsa(state, from + (i * SALSA_WORDS));
        memcpy(to + (i % 2 * words / 2) + (i / 2 * SALSA_WORDS), state, sizeof state);
    }
}

// ROMix of RFC 7914. The table has room for one block more than the cost.
NATIVE(scrypt_mix) {
    Bytes block;
    Bytes room;
    if (!bytes_of(ctx, argv[0], &block) || !bytes_of(ctx, argv[1], &room)) {
        return JS_EXCEPTION;
    }
    const size_t words = block.size / sizeof(uint32_t);
    const size_t cost = (room.size / block.size) - 1;
    uint32_t *x = (uint32_t *)block.start;
    uint32_t *table = (uint32_t *)room.start;
    uint32_t *spare = table + (cost * words);
    for (size_t i = 0; i < cost; i++) {
        memcpy(table + (i * words), x, block.size);
        mix_block(table + (i * words), x, words);
    }
    for (size_t i = 0; i < cost; i++) {
        const uint32_t *row = table + ((x[words - SALSA_WORDS] & (cost - 1)) * words);
        for (size_t j = 0; j < words; j++) {
            spare[j] = x[j] ^ row[j];
        }
        mix_block(spare, x, words);
    }
    return throw_if_stopping(ctx) ? JS_EXCEPTION : JS_UNDEFINED;
}

static const JSCFunctionListEntry natives[] = {
    JS_CFUNC_DEF("startHash", 1, start_hash),   JS_CFUNC_DEF("updateHash", 2, update_hash),
    JS_CFUNC_DEF("finishHash", 2, finish_hash), JS_CFUNC_DEF("stretch", 4, stretch),
    JS_CFUNC_DEF("scryptMix", 2, scrypt_mix),
};

void add_hash_natives(JSContext *ctx, JSValueConst native) {
    ADD_NATIVES(ctx, native, natives);
}
