// Forking is kept out of dispatch.c: set-up rewrites every function that can reach it, and that
// would then be nearly all of every program.

#include <errno.h>
#include <unistd.h>

#include "calls.h"

pid_t _Fork(void) {
    const long pid = from_host(host_fork());
    if (pid < 0) {
        errno = -pid;
        return -1;
    }
    return pid;
}

pid_t vfork(void) {
    return _Fork();
}

// For `posix_spawn`, whose child reports to its parent through a pipe and so needs no shared
// memory.
int __clone(int (*run)(void *), void *stack, int flags, void *argument, ...) {
    const long pid = from_host(host_fork());
    if (pid == 0) {
        _exit(run(argument));
    }
    return pid;
}
