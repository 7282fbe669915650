// musl's system calls go to dispatch.c, with each 64-bit argument as two words.
#define __SYSCALL_LL_E(x) (long)(x), (long)((unsigned long long)(x) >> 32)
#define __SYSCALL_LL_O(x) __SYSCALL_LL_E(x)
#define IPC_64 0

long __belljar_syscall(long number, long a, long b, long c, long d, long e, long f);

#define ZEROS_AFTER(count, parameters, ...)                                                        \
    static inline long(__syscall##count) parameters {                                              \
        return __belljar_syscall(n, __VA_ARGS__);                                                  \
    }
ZEROS_AFTER(0, (long n), 0, 0, 0, 0, 0, 0)
ZEROS_AFTER(1, (long n, long a), a, 0, 0, 0, 0, 0)
ZEROS_AFTER(2, (long n, long a, long b), a, b, 0, 0, 0, 0)
ZEROS_AFTER(3, (long n, long a, long b, long c), a, b, c, 0, 0, 0)
ZEROS_AFTER(4, (long n, long a, long b, long c, long d), a, b, c, d, 0, 0)
ZEROS_AFTER(5, (long n, long a, long b, long c, long d, long e), a, b, c, d, e, 0)
ZEROS_AFTER(6, (long n, long a, long b, long c, long d, long e, long f), a, b, c, d, e, f)
