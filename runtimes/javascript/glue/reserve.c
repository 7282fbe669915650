#include "reserve.h"

#include "heap.h"

#include <string.h>

enum { RESERVE_PARTS = 4, RESERVE_PART_SIZE = 128 * 1024 };

static void *reserve[RESERVE_PARTS];
static int reserve_count;
static bool ran_out;

static void *noting_failure(void *payload) {
    if (!payload) {
        ran_out = true;
        if (reserve_count > 0) {
            heap_free(reserve[--reserve_count]);
        }
    }
    return payload;
}

static void *engine_malloc(void *opaque, size_t request) {
    return noting_failure(heap_allocate(request));
}

static void *engine_calloc(void *opaque, size_t count, size_t size) {
    size_t total = 0;
    void *payload =
        __builtin_mul_overflow(count, size, &total) ? NULL : engine_malloc(opaque, total);
    return payload ? memset(payload, 0, total) : NULL;
}

static void engine_free(void *opaque, void *payload) {
    heap_free(payload);
}

static void *engine_realloc(void *opaque, void *payload, size_t request) {
    if (request == 0) {
        heap_free(payload);
        return NULL;
    }
    return noting_failure(heap_reallocate(payload, request));
}

const JSMallocFunctions heap_functions = {engine_calloc, engine_malloc, engine_free, engine_realloc,
                                          heap_usable_size};

void heap_fill_reserve(void) {
    ran_out = false;
    while (reserve_count < RESERVE_PARTS) {
        // Leave as much again, or a full context could not run the cell that empties it.
        void *headroom = heap_allocate(RESERVE_PART_SIZE);
        void *part = headroom ? heap_allocate(RESERVE_PART_SIZE) : NULL;
        heap_free(headroom);
        if (!part) {
            return;
        }
        reserve[reserve_count++] = part;
    }
}

bool heap_ran_out(void) {
    return ran_out;
}
