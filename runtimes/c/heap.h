// The allocator of the guests that we build from C. Each call gives NULL when memory is refused.
#ifndef BELLJAR_HEAP_H
#define BELLJAR_HEAP_H

#include <stddef.h>

// The programs that this is linked into have heaps of their own.
#define LINKED_AS(name) __asm__("__belljar_heap_" #name)

void *heap_allocate(size_t request) LINKED_AS(allocate);
// `alignment` is a power of two.
void *heap_allocate_aligned(size_t alignment, size_t request) LINKED_AS(allocate_aligned);
void *heap_reallocate(void *payload, size_t request) LINKED_AS(reallocate);
void heap_free(void *payload) LINKED_AS(free);
size_t heap_usable_size(const void *payload) LINKED_AS(usable_size);

#endif
