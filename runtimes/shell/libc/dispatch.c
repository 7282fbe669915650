// Takes each of musl's system calls to what answers it, and runs signal handlers afterwards.

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "calls.h"

typedef union {
    long n;
    void *p;
} Word;

#define PATH(word) (word).p, strlen((word).p)

enum { NOT_HERE = -4095 };

static int64_t wide(Word low, Word high) {
    return (int64_t)((uint64_t)high.n << 32 | (uint32_t)low.n);
}

static bool is_own_id(long id) {
    return id == USER_ID || id == KEEP;
}

static long transfer_one(bool writing, const Word *w, int64_t at) {
    const struct iovec buffer = {w[1].p, w[2].n};
    return SYSCALL(transfer)(writing, w[0].n, &buffer, 1, at);
}

static long on_descriptors(long number, const Word *w) {
    const int fd = w[0].n;
    switch (number) {
    case SYS_read:
    case SYS_write:
        return transfer_one(number == SYS_write, w, -1);
    case SYS_pread64:
    case SYS_pwrite64:
        return transfer_one(number == SYS_pwrite64, w, wide(w[3], w[4]));
    case SYS_readv:
    case SYS_writev:
        return SYSCALL(transfer)(number == SYS_writev, fd, w[1].p, w[2].n, -1);
    case SYS_close:
        return from_wasi(wasi_fd_close(fd));
    case SYS__llseek:
        return SYSCALL(llseek)(fd, wide(w[2], w[1]), w[3].p, w[4].n);
    case SYS_fcntl64:
        return SYSCALL(fcntl)(fd, w[1].n, w[2].n);
    case SYS_dup:
        return SYSCALL(fcntl)(fd, F_DUPFD, 0);
    case SYS_dup3:
        return SYSCALL(dup3)(fd, w[1].n, w[2].n);
    case SYS_pipe2:
        return SYSCALL(pipe2)(w[0].p, w[1].n);
    case SYS_ioctl:
        return SYSCALL(ioctl)(fd, w[1].n);
    case SYS_getdents64:
        return SYSCALL(getdents)(fd, w[1].p, w[2].n);
    case SYS_ftruncate64:
        return from_wasi(wasi_fd_filestat_set_size(fd, wide(w[1], w[2])));
    case SYS_fallocate:
        return w[1].n ? -ENOTSUP
                      : from_wasi(wasi_fd_allocate(fd, wide(w[2], w[3]), wide(w[4], w[5])));
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_syncfs:
    case SYS_fadvise64_64:
        return from_wasi(wasi_fd_sync(fd));
    // This is how Linux says that these files cannot be joined so, and callers then copy.
    case SYS_splice:
    case SYS_sendfile64:
        return -EINVAL;
    case SYS_flock:
        return -ENOLCK;
    // Told anything else, bash thinks that a remote shell started it, and reads ~/.bashrc.
    case SYS_getpeername:
    case SYS_getsockname:
        return -ENOTSOCK;
    case SYS_socket:
        return -ENETUNREACH;
    default:
        return NOT_HERE;
    }
}

static long on_paths(long number, const Word *w) {
    const int at = w[0].n;
    switch (number) {
    case SYS_openat:
        return SYSCALL(openat)(at, w[1].p, w[2].n, w[3].n);
    case SYS_statx:
        return SYSCALL(statx)(at, w[1].p, w[2].n, w[4].p);
    case SYS_statfs64:
        return SYSCALL(statfs)(AT_FDCWD, w[0].p, w[2].p);
    case SYS_fstatfs64:
        return SYSCALL(statfs)(at, NULL, w[2].p);
    case SYS_faccessat:
        return SYSCALL(faccessat)(at, w[1].p, w[2].n, 0);
    case SYS_faccessat2:
        return SYSCALL(faccessat)(at, w[1].p, w[2].n, w[3].n);
    case SYS_fchmod:
        return from_host(host_set_mode(at, NULL, 0, w[1].n));
    case SYS_fchmodat:
        return SYSCALL(fchmodat)(at, w[1].p, w[2].n, 0);
    case SYS_fchmodat2:
        return SYSCALL(fchmodat)(at, w[1].p, w[2].n, w[3].n);
    case SYS_fchown:
        return SYSCALL(fchownat)(at, NULL, w[1].n, w[2].n, 0);
    case SYS_fchownat:
        return SYSCALL(fchownat)(at, w[1].p, w[2].n, w[3].n, w[4].n);
    case SYS_utimensat_time64:
        return SYSCALL(utimensat)(at, w[1].p, w[2].p, w[3].n);
    case SYS_mknodat:
        return SYSCALL(mknodat)(at, w[1].p, w[2].n);
    case SYS_mkdirat:
        return SYSCALL(mkdirat)(at, w[1].p, w[2].n);
    case SYS_readlinkat:
        return SYSCALL(readlinkat)(at, w[1].p, w[2].p, w[3].n);
    case SYS_symlinkat:
        return from_wasi(wasi_path_symlink(PATH(w[0]), w[1].n, PATH(w[2])));
    case SYS_linkat:
        return from_wasi(
            wasi_path_link(at, !!(w[4].n & AT_SYMLINK_FOLLOW), PATH(w[1]), w[2].n, PATH(w[3])));
    // Callers check for themselves when a file system lacks RENAME_NOREPLACE.
    case SYS_renameat2:
        return w[4].n ? -EINVAL : from_wasi(wasi_path_rename(at, PATH(w[1]), w[2].n, PATH(w[3])));
    case SYS_unlinkat:
        return from_wasi(w[2].n & AT_REMOVEDIR ? wasi_path_remove_directory(at, PATH(w[1]))
                                               : wasi_path_unlink_file(at, PATH(w[1])));
    case SYS_truncate64:
        return SYSCALL(truncate)(w[0].p, wide(w[1], w[2]));
    case SYS_chdir:
        return from_host(host_change_folder(AT_FDCWD, PATH(w[0])));
    case SYS_fchdir:
        return from_host(host_change_folder(at, ".", 1));
    case SYS_getcwd:
        return SYSCALL(getcwd)(w[0].p, w[1].n);
    case SYS_umask:
        return host_set_umask(w[0].n);
    case SYS_setxattr ... SYS_fremovexattr:
        return -ENOTSUP;
    default:
        return NOT_HERE;
    }
}

static long on_processes(long number, const Word *w) {
    switch (number) {
    case SYS_exit:
    case SYS_exit_group:
        wasi_proc_exit(w[0].n);
    case SYS_execve:
        return SYSCALL(execve)(w[0].p, w[1].p, w[2].p);
    case SYS_waitid:
        return SYSCALL(waitid)(w[0].n, w[1].n, w[2].p, w[3].n);
    case SYS_getpid:
    case SYS_gettid:
    case SYS_set_tid_address:
        return host_id(ID_OWN, 0);
    case SYS_getppid:
        return host_id(ID_PARENT, 0);
    case SYS_getpgid:
        return from_host(host_id(ID_GROUP, w[0].n));
    case SYS_getsid:
        return from_host(host_id(ID_SESSION, w[0].n));
    case SYS_setpgid:
        return from_host(host_set_group(w[0].n, w[1].n));
    case SYS_setsid:
        return from_host(host_new_session());
    case SYS_kill:
        return from_host(host_kill(w[0].n, w[1].n));
    case SYS_tkill:
        return from_host(host_kill(host_id(ID_OWN, 0), w[1].n));
    case SYS_rt_sigaction:
        return SYSCALL(sigaction)(w[0].n, w[1].p, w[2].p);
    case SYS_rt_sigprocmask:
        return SYSCALL(sigprocmask)(w[0].n, w[1].p, w[2].p);
    case SYS_rt_sigpending:
        *(uint64_t *)w[0].p = host_pending_signals();
        return 0;
    case SYS_rt_sigsuspend:
        return SYSCALL(ppoll)(NULL, 0, NULL, w[0].p);
    case SYS_setitimer:
        return SYSCALL(setitimer)(w[0].n, w[1].p, w[2].p);
    case SYS_getitimer:
        return SYSCALL(setitimer)(w[0].n, NULL, w[1].p);
    case SYS_ppoll_time64:
        return SYSCALL(ppoll)(w[0].p, w[1].n, w[2].p, w[3].p);
    case SYS_pselect6_time64:
        return SYSCALL(pselect)(w[0].n, w[1].p, w[2].p, w[3].p, w[4].p, w[5].p);
    case SYS_clock_gettime64:
        return SYSCALL(clock_gettime)(w[0].n, w[1].p);
    case SYS_clock_nanosleep_time64:
        return SYSCALL(clock_nanosleep)(w[0].n, w[1].n, w[2].p, w[3].p);
    default:
        return NOT_HERE;
    }
}

static long on_machine(long number, const Word *w) {
    switch (number) {
    case SYS_mmap2:
        return SYSCALL(mmap)(w[1].n, w[2].n, w[3].n, w[4].n, (int64_t)w[5].n << 12);
    case SYS_munmap:
        return SYSCALL(munmap)(w[0].p);
    case SYS_getrandom:
        return from_wasi(wasi_random_get(w[0].p, w[1].n)) ?: w[1].n;
    case SYS_uname:
        return SYSCALL(uname)(w[0].p);
    case SYS_sysinfo:
        return SYSCALL(sysinfo)(w[0].p);
    case SYS_prlimit64:
        return SYSCALL(prlimit)(w[1].n, w[2].p, w[3].p);
    case SYS_getrusage:
        return SYSCALL(getrusage)(w[0].n, w[1].p);
    case SYS_times:
        return SYSCALL(times)(w[0].p);
    case SYS_sched_getaffinity:
        return SYSCALL(getaffinity)(w[1].n, w[2].p);
    case SYS_getuid:
    case SYS_geteuid:
    case SYS_getgid:
    case SYS_getegid:
        return USER_ID;
    case SYS_setuid:
    case SYS_setgid:
        return w[0].n == USER_ID ? 0 : -EPERM;
    case SYS_setresuid:
    case SYS_setresgid:
        return is_own_id(w[0].n) && is_own_id(w[1].n) && is_own_id(w[2].n) ? 0 : -EPERM;
    // No core is ever dumped.
    case SYS_prctl:
        return w[0].n == PR_SET_DUMPABLE ? 0 : -EINVAL;
    case SYS_getpriority:
        return 20;
    case SYS_chroot:
    case SYS_clock_settime64:
    case SYS_sethostname:
        return -EPERM;
    // Advice that changes no result, and the list of further groups, which is empty.
    case SYS_getgroups:
    case SYS_setpriority:
    case SYS_sched_yield:
    case SYS_madvise:
    case SYS_mprotect:
    case SYS_sync:
        return 0;
    default:
        return -ENOSYS;
    }
}

static long answer(long number, const Word *words) {
    long result = on_descriptors(number, words);
    result = result == NOT_HERE ? on_paths(number, words) : result;
    result = result == NOT_HERE ? on_processes(number, words) : result;
    return result == NOT_HERE ? on_machine(number, words) : result;
}

static bool can_restart(long number) {
    return number != SYS_ppoll_time64 && number != SYS_pselect6_time64 &&
           number != SYS_rt_sigsuspend && number != SYS_clock_nanosleep_time64;
}

long __belljar_syscall(long number, long a, long b, long c, long d, long e, long f) {
    const Word words[] = {{a}, {b}, {c}, {d}, {e}, {f}};
    for (;;) {
        const long result = answer(number, words);
        const bool restart = deliver_signals();
        if (result != -EINTR || !restart || !can_restart(number)) {
            return result;
        }
    }
}
