// Linux's system calls, as far as the sandbox has them. Each returns a result or a negated errno.
#ifndef BELLJAR_CALLS_H
#define BELLJAR_CALLS_H

#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>

#include "host.h"

enum { NANOSECONDS = 1000000000 };

// These names are linked into every program, so they must not meet a package's own.
#define from_wasi __belljar_from_wasi
#define from_host __belljar_from_host
#define status_of __belljar_status_of
#define clock_now __belljar_clock_now
#define deliver_signals __belljar_deliver_signals
#define SYSCALL(name) __belljar_##name

// Turns a WASI call's error number into 0 or a negated errno.
long from_wasi(int error);
// Does the same for a result of the `system` interface.
long from_host(int result);
long status_of(int at, const char *path, int flags, FileStatus *status);
uint64_t clock_now(int clock);
// Runs the handlers of waiting signals. Says whether an interrupted call is to be made again.
bool deliver_signals(void);

typedef struct {
    void (*handler)(int);
    unsigned long flags;
    uint32_t mask[2];
} SignalAction;

// descriptors.c
long SYSCALL(transfer)(bool writing, int fd, const struct iovec *list, size_t count, int64_t at);
long SYSCALL(llseek)(int fd, int64_t offset, uint64_t *position, int whence);
long SYSCALL(fcntl)(int fd, int command, long argument);
long SYSCALL(dup3)(int from, int to, int flags);
long SYSCALL(pipe2)(int *fds, int flags);
long SYSCALL(ioctl)(int fd, unsigned request);
long SYSCALL(getdents)(int fd, char *buffer, size_t size);

// paths.c
long SYSCALL(openat)(int at, const char *path, int flags, int mode);
long SYSCALL(mknodat)(int at, const char *path, int mode);
long SYSCALL(mkdirat)(int at, const char *path, int mode);
long SYSCALL(readlinkat)(int at, const char *path, char *buffer, size_t size);
long SYSCALL(truncate)(const char *path, int64_t size);
long SYSCALL(getcwd)(char *buffer, size_t size);

// attributes.c
long SYSCALL(statx)(int at, const char *path, int flags, struct statx *result);
long SYSCALL(statfs)(int at, const char *path, struct statfs *result);
long SYSCALL(faccessat)(int at, const char *path, int wanted, int flags);
long SYSCALL(fchmodat)(int at, const char *path, int mode, int flags);
long SYSCALL(fchownat)(int at, const char *path, int user, int group, int flags);
long SYSCALL(utimensat)(int at, const char *path, const struct timespec *times, int flags);

// processes.c
long SYSCALL(execve)(const char *path, char *const *args, char *const *environment);
long SYSCALL(waitid)(int kind, int id, siginfo_t *info, int options);

// signals.c
long SYSCALL(sigaction)(int signal, const SignalAction *action, SignalAction *old);
long SYSCALL(sigprocmask)(int how, const uint64_t *set, uint64_t *old);
long SYSCALL(setitimer)(int which, const long *setting, long *old);

// waiting.c
long SYSCALL(clock_gettime)(int clock, struct timespec *time);
long SYSCALL(clock_nanosleep)(int clock, int flags, const struct timespec *time,
                              struct timespec *left);
long SYSCALL(ppoll)(struct pollfd *list, size_t count, const struct timespec *timeout,
                    const uint64_t *mask);
long SYSCALL(pselect)(int count, fd_set *reading, fd_set *writing, fd_set *failing,
                      const struct timespec *timeout, const uint64_t *const *mask);

// machine.c
long SYSCALL(uname)(struct utsname *name);
long SYSCALL(sysinfo)(struct sysinfo *info);
long SYSCALL(prlimit)(int resource, const struct rlimit *wanted, struct rlimit *old);
long SYSCALL(getrusage)(int who, long *words);
long SYSCALL(times)(struct tms *used);
long SYSCALL(getaffinity)(size_t size, char *processors);

// memory.c
long SYSCALL(mmap)(size_t size, int protection, int flags, int fd, int64_t offset);
long SYSCALL(munmap)(void *address);

#endif
