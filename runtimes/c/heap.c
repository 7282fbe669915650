// A segregated-fit allocator that merges free neighbours.
//
// Zig's malloc rounds sizes up to a power of two and never reuses a block for another size, which
// would halve a sandbox's memory. musl's needs memory that can be unmapped.

#include "heap.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    ALIGNMENT = 8,
    HEADER_SIZE = 8,
    MIN_BLOCK = 16,
    MAX_REQUEST = 0x7ff00000,
    WASM_PAGE = 65536,
    MIN_GROWTH = 4 * WASM_PAGE,
    SUB_BIN_BITS = 3,
    BIN_COUNT = 32 << SUB_BIN_BITS,
};

// Sizes include the header. Each region of memory ends with a used block of size zero.
typedef struct Block {
    uint32_t size_before; // Zero for the first block of a region.
    uint32_t is_free : 1;
    uint32_t units : 31; // The size, divided by ALIGNMENT.
    struct Block *next;  // The links overlap the payload, so only free blocks have them.
    struct Block *previous;
} Block;

static Block *bins[BIN_COUNT];
static uint32_t filled_bins[BIN_COUNT / 32];
static Block *end_marker;

static size_t size_of(const Block *block) {
    return (size_t)block->units * ALIGNMENT;
}

static Block *after(Block *block) {
    return (Block *)((char *)block + size_of(block));
}

static Block *free_block_before(Block *block) {
    Block *before = (Block *)((char *)block - block->size_before);
    return block->size_before && before->is_free ? before : NULL;
}

static Block *block_of(const void *payload) {
    return (Block *)((char *)payload - HEADER_SIZE);
}

static void resize(Block *block, size_t size) {
    block->units = size / ALIGNMENT;
    after(block)->size_before = size;
}

static unsigned bin_of(size_t size) {
    const unsigned magnitude = 31 - __builtin_clz(size);
    const unsigned step = (size >> (magnitude - SUB_BIN_BITS)) & ((1U << SUB_BIN_BITS) - 1);
    return (magnitude << SUB_BIN_BITS) | step;
}

static void take(Block *block) {
    const unsigned bin = bin_of(size_of(block));
    *(block->previous ? &block->previous->next : &bins[bin]) = block->next;
    if (block->next) {
        block->next->previous = block->previous;
    }
    if (!bins[bin]) {
        filled_bins[bin / 32] &= ~(1U << (bin % 32));
    }
    block->is_free = false;
}

static void absorb_free_block_after(Block *block) {
    Block *next = after(block);
    if (next->is_free) {
        take(next);
        resize(block, size_of(block) + size_of(next));
    }
}

static Block *release(Block *block) {
    absorb_free_block_after(block);
    Block *before = free_block_before(block);
    if (before) {
        take(before);
        resize(before, size_of(before) + size_of(block));
        block = before;
    }
    const unsigned bin = bin_of(size_of(block));
    block->is_free = true;
    block->previous = NULL;
    block->next = bins[bin];
    if (block->next) {
        block->next->previous = block;
    }
    bins[bin] = block;
    filled_bins[bin / 32] |= 1U << (bin % 32);
    return block;
}

static void trim(Block *block, size_t size) {
    const size_t excess = size_of(block) - size;
    if (excess >= MIN_BLOCK) {
        resize(block, size);
        Block *rest = after(block);
        rest->is_free = false;
        resize(rest, excess);
        release(rest);
    }
}

// Adds at least `size` free bytes at the end of memory.
static Block *grow(size_t size) {
    const size_t pages = ((size < MIN_GROWTH ? MIN_GROWTH : size) + HEADER_SIZE) / WASM_PAGE + 1;
    const size_t first_page = __builtin_wasm_memory_grow(0, pages);
    if (first_page == SIZE_MAX) {
        return NULL;
    }
    char *start = (char *)(first_page * WASM_PAGE); // NOLINT(performance-no-int-to-ptr)
    Block *block = end_marker && block_of(start) == end_marker ? end_marker : (Block *)start;
    end_marker = (Block *)(start + (pages * WASM_PAGE - HEADER_SIZE));
    resize(block, (char *)end_marker - (char *)block);
    return release(block);
}

static Block *find_free(size_t size) {
    const unsigned own = bin_of(size);
    if (bins[own] && size_of(bins[own]) >= size) {
        return bins[own];
    }
    for (unsigned bin = own + 1; bin < BIN_COUNT; bin = (bin | 31) + 1) {
        const uint32_t larger = filled_bins[bin / 32] >> (bin % 32);
        if (larger) {
            return bins[bin + __builtin_ctz(larger)];
        }
    }
    return NULL;
}

static size_t block_size_for(size_t request) {
    const size_t size = (request + HEADER_SIZE + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    return size < MIN_BLOCK ? MIN_BLOCK : size;
}

void *heap_allocate(size_t request) {
    if (request > MAX_REQUEST) {
        return NULL;
    }
    const size_t size = block_size_for(request);
    Block *block = find_free(size);
    while (!block || size_of(block) < size) {
        const Block *last = end_marker ? free_block_before(end_marker) : NULL;
        if (last && size_of(last) >= size) {
            block = (Block *)last;
            break;
        }
        block = grow(size - (last ? size_of(last) : 0));
        if (!block) {
            return NULL;
        }
    }
    take(block);
    trim(block, size);
    return (char *)block + HEADER_SIZE;
}

void *heap_allocate_aligned(size_t alignment, size_t request) {
    const bool fits = request <= MAX_REQUEST && alignment <= MAX_REQUEST;
    char *start = fits ? heap_allocate(request + alignment + MIN_BLOCK) : NULL;
    if (!start) {
        return NULL;
    }
    const size_t lead = MIN_BLOCK + (-(uintptr_t)(start + MIN_BLOCK) & (alignment - 1));
    Block *first = block_of(start);
    Block *block = block_of(start + lead);
    const size_t size = size_of(first) - lead;
    resize(first, lead);
    block->is_free = false;
    resize(block, size);
    release(first);
    return start + lead;
}

void heap_free(void *payload) {
    if (payload) {
        release(block_of(payload));
    }
}

size_t heap_usable_size(const void *payload) {
    return payload ? size_of(block_of(payload)) - HEADER_SIZE : 0;
}

static bool resize_in_place(Block *block, size_t size) {
    const size_t old_size = size_of(block);
    absorb_free_block_after(block);
    if (size_of(block) < size && after(block) == end_marker && !find_free(size) &&
        grow(size - size_of(block))) {
        absorb_free_block_after(block);
    }
    const bool fits = size_of(block) >= size;
    trim(block, fits ? size : old_size);
    return fits;
}

void *heap_reallocate(void *payload, size_t request) {
    if (payload && request <= MAX_REQUEST &&
        resize_in_place(block_of(payload), block_size_for(request))) {
        return payload;
    }
    void *moved = heap_allocate(request);
    if (moved && payload) {
        memcpy(moved, payload, heap_usable_size(payload));
        heap_free(payload);
    }
    return moved;
}
