// Snappy's raw format: the whole size, and then literals and copies of what came before.
// Its own library is C++, which the toolchain lacks.
#include "formats.h"

#include <string.h>

// An element's kind is in the two low bits of its first byte.
enum { LITERAL, NEAR_COPY, COPY, FAR_COPY };
enum { LONG_LITERAL = 60, MIN_MATCH = 4, MAX_NEAR_LENGTH = 11, MAX_COPY_LENGTH = 64 };
enum { NEAR = 1 << 11, WINDOW = 1 << 16, HASH_BITS = 14 };
// A copy of three bytes can stand for 64.
enum { MAX_RATIO = 22 };

static void put(Bytes *to, uint32_t value, size_t size) {
    memcpy(to->data + to->size, &value, size);
    to->size += size;
}

static uint32_t get(const uint8_t *from, size_t size) {
    uint32_t value = 0;
    memcpy(&value, from, size);
    return value;
}

static void put_literal(Bytes *to, const uint8_t *from, size_t length) {
    if (length > LONG_LITERAL) {
        size_t width = 4 - (__builtin_clz(length - 1) / 8);
        put(to, (LONG_LITERAL - 1 + width) << 2, 1);
        put(to, length - 1, width);
    } else if (length) {
        put(to, (length - 1) << 2, 1);
    }
    memcpy(to->data + to->size, from, length);
    to->size += length;
}

static void put_copy(Bytes *to, size_t distance, size_t length) {
    while (length) {
        size_t part = length < MAX_COPY_LENGTH ? length : MAX_COPY_LENGTH;
        if (part >= MIN_MATCH && part <= MAX_NEAR_LENGTH && distance < NEAR) {
            put(to, NEAR_COPY | (part - MIN_MATCH) << 2 | distance >> 8 << 5 | distance << 8, 2);
        } else {
            put(to, COPY | (part - 1) << 2 | distance << 8, 3);
        }
        length -= part;
    }
}

Status snappy_compress(Work *work) {
    const uint8_t *from = work->input.data;
    size_t size = work->input.size;
    if (!reserve(work, size + (size / 6) + 32)) {
        return NO_MEMORY;
    }
    Bytes *to = &work->output;
    size_t rest = size;
    for (; rest >= 0x80; rest >>= 7) {
        put(to, rest | 0x80, 1);
    }
    put(to, rest, 1);

    size_t last_seen[1 << HASH_BITS] = {0};
    size_t done = 0;
    for (size_t at = 1, misses = 0; at + MIN_MATCH <= size;) {
        uint32_t word = get(from + at, MIN_MATCH);
        size_t *seen = &last_seen[word * 2654435761U >> (32 - HASH_BITS)];
        size_t match = *seen;
        *seen = at;
        if (at - match >= WINDOW || get(from + match, MIN_MATCH) != word) {
            // Data that does not repeat is crossed in ever longer steps.
            at += 1 + (misses++ / 32);
            continue;
        }
        size_t length = MIN_MATCH;
        while (at + length < size && from[match + length] == from[at + length]) {
            length++;
        }
        put_literal(to, from + done, at - done);
        put_copy(to, at - match, length);
        done = at += length;
        misses = 0;
    }
    put_literal(to, from + done, size - done);
    return DONE;
}

static bool take(Bytes *from, size_t size, uint32_t *value) {
    if (from->size < size) {
        return false;
    }
    *value = get(from->data, size);
    from->data += size;
    from->size -= size;
    return true;
}

static Status take_literal(Work *work, Bytes *from, uint32_t tag) {
    uint32_t last = tag >> 2;
    if ((last >= LONG_LITERAL && !take(from, last - LONG_LITERAL + 1, &last)) ||
        last >= from->size) {
        return CUT_SHORT;
    }
    if (last >= work->capacity - work->output.size) {
        return DAMAGED;
    }
    memcpy(work->output.data + work->output.size, from->data, last + 1);
    work->output.size += last + 1;
    from->data += last + 1;
    from->size -= last + 1;
    return DONE;
}

static Status take_copy(Work *work, Bytes *from, uint32_t tag) {
    uint32_t kind = tag & 3;
    uint32_t distance;
    if (!take(from, kind == FAR_COPY ? 4 : kind, &distance)) {
        return CUT_SHORT;
    }
    size_t length = kind == NEAR_COPY ? (tag >> 2 & 7) + MIN_MATCH : (tag >> 2) + 1;
    distance |= kind == NEAR_COPY ? tag >> 5 << 8 : 0;
    if (!distance || distance > work->output.size || length > work->capacity - work->output.size) {
        return DAMAGED;
    }
    // A byte at a time, since a copy may overlap itself.
    uint8_t *to = work->output.data + work->output.size;
    const uint8_t *earlier = to - distance;
    for (size_t at = 0; at < length; at++) {
        to[at] = earlier[at];
    }
    work->output.size += length;
    return DONE;
}

Status snappy_decompress(Work *work) {
    Bytes from = work->input;
    uint64_t size = 0;
    uint32_t byte = 0x80;
    for (int shift = 0; byte & 0x80; shift += 7) {
        if (shift >= 32 || !take(&from, 1, &byte)) {
            return shift >= 32 ? DAMAGED : CUT_SHORT;
        }
        size |= (uint64_t)(byte & 0x7f) << shift;
    }
    if (size > work->limit || size > (uint64_t)from.size * MAX_RATIO) {
        return size > work->limit ? TOO_LARGE : CUT_SHORT;
    }
    Status status = reserve(work, size) ? DONE : NO_MEMORY;
    for (uint32_t tag; status == DONE && take(&from, 1, &tag);) {
        status =
            (tag & 3) == LITERAL ? take_literal(work, &from, tag) : take_copy(work, &from, tag);
    }
    return status == DONE && work->output.size < size ? CUT_SHORT : status;
}
