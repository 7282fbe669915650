// malloc, and as much of mmap as can be made from it.

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "calls.h"
#include "heap.h"

#define ALSO_NAMED(name, original) extern __typeof(original)(name) __attribute__((alias(#original)))

enum { PAGE = 4096, GRAIN = 8, QUICK_SIZES = 32, QUICK_DEPTH = 64 };

// Small blocks that were freed lately, by size. Reusing them skips merging and splitting.
typedef struct Freed {
    struct Freed *next;
    size_t depth;
} Freed;

static Freed *quick[QUICK_SIZES];

static void *or_no_memory(void *payload) {
    if (!payload) {
        errno = ENOMEM;
    }
    return payload;
}

void *malloc(size_t size) {
    Freed **list = &quick[size <= GRAIN * (QUICK_SIZES - 1) ? (size + GRAIN - 1) / GRAIN : 0];
    Freed *block = *list;
    if (!block) {
        return or_no_memory(heap_allocate(size));
    }
    *list = block->next;
    return block;
}

void free(void *payload) {
    const size_t grains = heap_usable_size(payload) / GRAIN;
    Freed *first = grains < QUICK_SIZES ? quick[grains] : NULL;
    const size_t depth = first ? first->depth + 1 : 0;
    if (!payload || grains >= QUICK_SIZES || depth >= QUICK_DEPTH) {
        heap_free(payload);
        return;
    }
    quick[grains] = payload;
    *quick[grains] = (Freed){first, depth};
}

void *calloc(size_t count, size_t size) {
    size_t total = 0;
    void *payload = __builtin_mul_overflow(count, size, &total) ? NULL : malloc(total);
    return or_no_memory(payload ? memset(payload, 0, total) : NULL);
}

void *realloc(void *payload, size_t size) {
    return payload ? or_no_memory(heap_reallocate(payload, size)) : malloc(size);
}

void *reallocarray(void *payload, size_t count, size_t size) {
    size_t total = 0;
    return __builtin_mul_overflow(count, size, &total) ? or_no_memory(NULL)
                                                       : realloc(payload, total);
}

void *aligned_alloc(size_t alignment, size_t size) {
    return alignment <= GRAIN ? malloc(size) : or_no_memory(heap_allocate_aligned(alignment, size));
}

int posix_memalign(void **result, size_t alignment, size_t size) {
    *result = aligned_alloc(alignment, size);
    return *result ? 0 : ENOMEM;
}

size_t malloc_usable_size(void *payload) {
    return heap_usable_size(payload);
}

ALSO_NAMED(memalign, aligned_alloc);
ALSO_NAMED(__libc_malloc, malloc);
ALSO_NAMED(__libc_calloc, calloc);
ALSO_NAMED(__libc_realloc, realloc);
ALSO_NAMED(__libc_free, free);

// A mapping is a copy, so one whose writes others should see is refused.
long SYSCALL(mmap)(size_t size, int protection, int flags, int fd, int64_t offset) {
    if (flags & MAP_FIXED || (flags & MAP_SHARED && protection & PROT_WRITE)) {
        return -ENODEV;
    }
    const size_t rounded = (size + PAGE - 1) & -(size_t)PAGE;
    char *copy = heap_allocate_aligned(PAGE, rounded);
    if (!copy) {
        return -ENOMEM;
    }
    const struct iovec whole = {copy, size};
    const long filled = flags & MAP_ANONYMOUS ? 0 : SYSCALL(transfer)(false, fd, &whole, 1, offset);
    if (filled < 0) {
        heap_free(copy);
        return filled;
    }
    memset(copy + filled, 0, rounded - filled);
    return (long)copy;
}

long SYSCALL(munmap)(void *address) {
    heap_free(address);
    return 0;
}
