// Calls on open files.

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

#include "calls.h"

long SYSCALL(transfer)(bool writing, int fd, const struct iovec *list, size_t count, int64_t at) {
    size_t done = 0;
    int error = 0;
    if (at < 0) {
        error =
            writing ? wasi_fd_write(fd, list, count, &done) : wasi_fd_read(fd, list, count, &done);
    } else {
        error = writing ? wasi_fd_pwrite(fd, list, count, at, &done)
                        : wasi_fd_pread(fd, list, count, at, &done);
    }
    return from_wasi(error) ?: (long)done;
}

long SYSCALL(llseek)(int fd, int64_t offset, uint64_t *position, int whence) {
    return (unsigned)whence > SEEK_END ? -EINVAL
                                       : from_wasi(wasi_fd_seek(fd, offset, whence, position));
}

static long status_flags(int fd) {
    DescriptorStatus status;
    const long error = from_wasi(wasi_fd_fdstat_get(fd, &status));
    if (error) {
        return error;
    }
    const int when_writing = status.rights & RIGHT_READ ? O_RDWR : O_WRONLY;
    return (status.rights & RIGHT_WRITE ? when_writing : O_RDONLY) |
           (status.flags & FLAG_APPEND ? O_APPEND : 0) |
           (status.flags & FLAG_NONBLOCK ? O_NONBLOCK : 0);
}

static long with_flags(long fd, int flags) {
    if (fd >= 0 && flags & O_CLOEXEC) {
        host_close_on_exec(fd, true);
    }
    if (fd >= 0 && flags & O_NONBLOCK) {
        wasi_fd_fdstat_set_flags(fd, FLAG_NONBLOCK);
    }
    return fd;
}

long SYSCALL(fcntl)(int fd, int command, long argument) {
    switch (command) {
    case F_DUPFD:
        return from_host(host_duplicate(fd, argument, false));
    case F_DUPFD_CLOEXEC:
        return with_flags(SYSCALL(fcntl)(fd, F_DUPFD, argument), O_CLOEXEC);
    case F_GETFD:
        return from_host(host_close_on_exec(fd, KEEP));
    case F_SETFD:
        return host_close_on_exec(fd, argument & FD_CLOEXEC) < 0 ? -EBADF : 0;
    case F_GETFL:
        return status_flags(fd);
    case F_SETFL:
        return from_wasi(
            wasi_fd_fdstat_set_flags(fd, (argument & O_APPEND ? FLAG_APPEND : 0) |
                                             (argument & O_NONBLOCK ? FLAG_NONBLOCK : 0)));
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
        return -ENOLCK;
    default:
        return -EINVAL;
    }
}

long SYSCALL(dup3)(int from, int to, int flags) {
    return from == to ? -EINVAL : with_flags(from_host(host_duplicate(from, to, true)), flags);
}

long SYSCALL(pipe2)(int *fds, int flags) {
    const int64_t ends = host_pipe();
    if (ends < 0) {
        return from_host((int)ends);
    }
    fds[0] = with_flags((long)(ends >> 32), flags);
    fds[1] = with_flags((long)ends, flags);
    return 0;
}

// Nothing is a terminal.
long SYSCALL(ioctl)(int fd, unsigned request) {
    if (request == FIOCLEX || request == FIONCLEX) {
        return SYSCALL(fcntl)(fd, F_SETFD, request == FIOCLEX);
    }
    return host_close_on_exec(fd, KEEP) < 0 ? -EBADF : -ENOTTY;
}

// The offset of the descriptor keeps the place in the listing.
long SYSCALL(getdents)(int fd, char *buffer, size_t size) {
    static const uint8_t TYPES[] = {DT_FIFO, DT_BLK, DT_CHR, DT_DIR, DT_REG, 0, 0, DT_LNK};
    char listed[2048];
    uint64_t place = 0;
    size_t length = 0;
    size_t filled = 0;
    const int error =
        wasi_fd_seek(fd, 0, SEEK_CUR, &place)
            ?: wasi_fd_readdir(fd, listed, size / 2 < sizeof listed ? size / 2 : sizeof listed,
                               place, &length);
    for (size_t at = 0; !error && at + sizeof(ListedEntry) <= length;) {
        ListedEntry from;
        memcpy(&from, listed + at, sizeof from);
        const char *name = listed + at + sizeof from;
        at += sizeof from + from.name_length;
        if (at > length) {
            break;
        }
        struct dirent *to = (struct dirent *)(buffer + filled);
        to->d_ino = from.inode;
        to->d_off = (off_t)(place = from.next);
        to->d_reclen = (offsetof(struct dirent, d_name) + from.name_length + 8) & ~7U;
        to->d_type = TYPES[from.type & 7];
        memcpy(to->d_name, name, from.name_length);
        to->d_name[from.name_length] = '\0';
        filled += to->d_reclen;
    }
    return from_wasi(error ?: wasi_fd_seek(fd, (int64_t)place, SEEK_SET, &place)) ?: (long)filled;
}
