// The string functions that text tools spend their time in, sixteen bytes at a step.
//
// A load from an aligned address stays in the page of a byte that may be read, so it cannot trap.

#include <stdint.h>
#include <string.h>
#include <wasm_simd128.h>

enum { STEP = 16, SHORT_COPY = 4 * STEP };

typedef uint64_t __attribute__((aligned(1), may_alias)) Eight;
typedef uint32_t __attribute__((aligned(1), may_alias)) Four;

static unsigned equal_bytes(v128_t a, v128_t b) {
    return wasm_i8x16_bitmask(wasm_i8x16_eq(a, b));
}

static const char *step_of(const void *address) {
    return (const char *)address - ((uintptr_t)address % STEP);
}

void *memchr(const void *start, int byte, size_t size) {
    const v128_t wanted = wasm_i8x16_splat((int8_t)byte);
    const char *step = step_of(start);
    const unsigned skipped = (const char *)start - step;
    if (!size) {
        return NULL;
    }
    unsigned found = equal_bytes(wasm_v128_load(step), wanted) >> skipped;
    size_t at = 0;
    if (!found) {
        at = STEP - skipped;
        while (at < size &&
               !(found = equal_bytes(wasm_v128_load((const char *)start + at), wanted))) {
            at += STEP;
        }
    }
    return found && at + __builtin_ctz(found) < size ? (char *)start + at + __builtin_ctz(found)
                                                     : NULL;
}

void *__memrchr(const void *start, int byte, size_t size) {
    const char *bytes = start;
    const v128_t wanted = wasm_i8x16_splat((int8_t)byte);
    for (; size >= STEP; size -= STEP) {
        const unsigned found = equal_bytes(wasm_v128_load(bytes + size - STEP), wanted);
        if (found) {
            return (char *)bytes + size - STEP + (31 - __builtin_clz(found));
        }
    }
    while (size--) {
        if (bytes[size] == (char)byte) {
            return (char *)bytes + size;
        }
    }
    return NULL;
}

void *memrchr(const void *start, int byte, size_t size) __attribute__((weak, alias("__memrchr")));

char *__strchrnul(const char *text, int byte) {
    const v128_t wanted = wasm_i8x16_splat((int8_t)byte);
    const char *step = step_of(text);
    for (unsigned valid = ~0U << (text - step);; step += STEP, valid = ~0U) {
        const v128_t bytes = wasm_v128_load(step);
        const unsigned found =
            (equal_bytes(bytes, wanted) | equal_bytes(bytes, wasm_i8x16_splat(0))) & valid;
        if (found) {
            return (char *)step + __builtin_ctz(found);
        }
    }
}

char *strchrnul(const char *text, int byte) __attribute__((weak, alias("__strchrnul")));

size_t strlen(const char *text) {
    return __strchrnul(text, 0) - text;
}

int memcmp(const void *first, const void *second, size_t size) {
    const unsigned char *a = first;
    const unsigned char *b = second;
    for (; size >= STEP; a += STEP, b += STEP, size -= STEP) {
        const unsigned same = equal_bytes(wasm_v128_load(a), wasm_v128_load(b));
        if (same != 0xffff) {
            return a[__builtin_ctz(~same)] - b[__builtin_ctz(~same)];
        }
    }
    for (; size; a++, b++, size--) {
        if (*a != *b) {
            return *a - *b;
        }
    }
    return 0;
}

static int near_end_of_page(const void *address) {
    return (uint16_t)(uintptr_t)address > UINT16_MAX - STEP;
}

int strcmp(const char *a, const char *b) {
    while (!near_end_of_page(a) && !near_end_of_page(b)) {
        const v128_t bytes = wasm_v128_load(a);
        const unsigned stops = (equal_bytes(bytes, wasm_v128_load(b)) ^ 0xffff) |
                               equal_bytes(bytes, wasm_i8x16_splat(0));
        if (stops) {
            const int at = __builtin_ctz(stops);
            return (unsigned char)a[at] - (unsigned char)b[at];
        }
        a += STEP;
        b += STEP;
    }
    for (; *a && *a == *b; a++, b++) {
    }
    return (unsigned char)*a - (unsigned char)*b;
}

// The instruction that copies memory is a call into the host, which a short copy does not repay.
void *memmove(void *destination, const void *source, size_t size) {
    char *to = destination;
    const char *from = source;
    if (size > 2 * STEP) {
        __builtin_memmove(to, from, size);
    } else if (size >= STEP) {
        const v128_t head = wasm_v128_load(from);
        wasm_v128_store(to + size - STEP, wasm_v128_load(from + size - STEP));
        wasm_v128_store(to, head);
    } else if (size >= sizeof(Eight)) {
        const uint64_t head = *(const Eight *)from;
        *(Eight *)(to + size - sizeof head) = *(const Eight *)(from + size - sizeof head);
        *(Eight *)to = head;
    } else if (size >= sizeof(Four)) {
        const uint32_t head = *(const Four *)from;
        *(Four *)(to + size - sizeof head) = *(const Four *)(from + size - sizeof head);
        *(Four *)to = head;
    } else if (size) {
        const char bytes[] = {from[0], from[size / 2], from[size - 1]};
        to[0] = bytes[0];
        to[size / 2] = bytes[1];
        to[size - 1] = bytes[2];
    }
    return destination;
}

void *memcpy(void *destination, const void *source, size_t size) __attribute__((alias("memmove")));

void *memset(void *destination, int byte, size_t size) {
    char *to = destination;
    if (size > SHORT_COPY) {
        return __builtin_memset(to, byte, size);
    }
    for (; size >= STEP; size -= STEP) {
        wasm_v128_store(to + size - STEP, wasm_i8x16_splat((int8_t)byte));
    }
    while (size) {
        to[--size] = (char)byte;
    }
    return destination;
}
