// There is one thread, and signals arrive only between system calls.
#define a_cas a_cas
static inline int a_cas(volatile int *place, int expected, int replacement) {
    const int found = *place;
    if (found == expected) {
        *place = replacement;
    }
    return found;
}

#define a_crash __builtin_trap
#define a_ctz_32 __builtin_ctz
#define a_ctz_64 __builtin_ctzll
#define a_clz_64 __builtin_clzll
