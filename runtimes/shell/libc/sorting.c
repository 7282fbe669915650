// A merge sort, as glibc's qsort is: programs show the order that it leaves equal items in, and it
// compares about half as often as musl's.

#include <stdlib.h>
#include <string.h>

typedef int (*Comparison)(const void *, const void *);

void __qsort_in_place(void *items, size_t count, size_t size, Comparison compare);

static void copy_item(char *to, const char *from, size_t size) {
    if (size == sizeof(void *)) {
        __builtin_memcpy(to, from, sizeof(void *));
    } else {
        memcpy(to, from, size);
    }
}

static void sort(char *items, size_t count, size_t size, Comparison compare, char *merged) {
    if (count < 2) {
        return;
    }
    char *const middle = items + (count / 2 * size);
    const char *const end = items + (count * size);
    sort(items, count / 2, size, compare, merged);
    sort(middle, count - (count / 2), size, compare, merged);

    const char *left = items;
    const char *right = middle;
    size_t filled = 0;
    for (; left < middle && right < end; filled += size) {
        if (compare(left, right) <= 0) {
            copy_item(merged + filled, left, size);
            left += size;
        } else {
            copy_item(merged + filled, right, size);
            right += size;
        }
    }
    memmove(items + filled, left, middle - left);
    memcpy(items, merged, filled);
}

void qsort(void *items, size_t count, size_t size, Comparison compare) {
    char *merged = malloc(count * size);
    if (merged) {
        sort(items, count, size, compare, merged);
    } else {
        __qsort_in_place(items, count, size, compare);
    }
    free(merged);
}
