// What the sandbox says of itself: its name, its limits and what has been used.

#include <errno.h>
#include <string.h>

#include "calls.h"

enum { MAX_OPEN_FILES = 1024, STACK_SIZE = 8 << 20, TICK = NANOSECONDS / 100 };

long SYSCALL(uname)(struct utsname *name) {
    *name = (struct utsname){.sysname = "Linux",
                             .nodename = "belljar",
                             .release = "6.1.0-belljar",
                             .version = "#1",
                             .machine = "wasm32"};
    return 0;
}

long SYSCALL(sysinfo)(struct sysinfo *info) {
    const uint64_t limit = host_measure(MEMORY_LIMIT);
    const uint64_t used = host_measure(MEMORY_USED);
    *info = (struct sysinfo){.uptime = clock_now(TIME_MONOTONIC) / NANOSECONDS,
                             .totalram = limit / 1024,
                             .freeram = used < limit ? (limit - used) / 1024 : 0,
                             .mem_unit = 1024};
    return 0;
}

static rlim_t limit_of(int resource) {
    switch (resource) {
    case RLIMIT_NOFILE:
        return MAX_OPEN_FILES;
    case RLIMIT_STACK:
        return STACK_SIZE;
    case RLIMIT_CORE:
        return 0;
    case RLIMIT_NPROC:
        return host_measure(PROCESS_LIMIT);
    // `sort` asks for this much at once, and here memory counts whether it is touched or not.
    case RLIMIT_RSS:
        return host_measure(MEMORY_LIMIT) / 8;
    default:
        return RLIM_INFINITY;
    }
}

// Limits are the sandbox's. One that would not be kept to is refused.
long SYSCALL(prlimit)(int resource, const struct rlimit *wanted, struct rlimit *old) {
    const rlim_t limit = limit_of(resource);
    const bool is_change = wanted && wanted->rlim_cur != limit;
    if (old) {
        *old = (struct rlimit){limit, limit};
    }
    return is_change ? -EPERM : 0;
}

// The first two words are the user's time, in seconds and microseconds.
long SYSCALL(getrusage)(int who, long *words) {
    const uint64_t time =
        who == RUSAGE_CHILDREN ? host_measure(CHILDRENS_TIME) : clock_now(TIME_PROCESSOR);
    memset(words, 0, 18 * sizeof *words);
    words[0] = (long)(time / NANOSECONDS);
    words[1] = (long)(time % NANOSECONDS / 1000);
    return 0;
}

long SYSCALL(times)(struct tms *used) {
    if (used) {
        *used = (struct tms){.tms_utime = (clock_t)(clock_now(TIME_PROCESSOR) / TICK),
                             .tms_cutime = (clock_t)(host_measure(CHILDRENS_TIME) / TICK)};
    }
    return (long)(clock_now(TIME_MONOTONIC) / TICK & INT32_MAX);
}

// A sandbox has one processor.
long SYSCALL(getaffinity)(size_t size, char *processors) {
    memset(processors, 0, size);
    processors[0] = 1;
    return (long)size;
}
