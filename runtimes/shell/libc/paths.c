// Calls that open or make something by name.

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "calls.h"

enum { OPEN_CREATE = 1, OPEN_DIRECTORY = 2, OPEN_EXCLUSIVE = 4, OPEN_TRUNCATE = 8 };

// What the host makes, less the umask, since WASI cannot ask for a mode.
enum { USUAL_FILE_MODE = 0666, USUAL_FOLDER_MODE = 0777 };

static long open_with(int at, const char *path, int flags) {
    const int access = flags & (O_WRONLY | O_RDWR);
    const uint64_t rights = (access != O_WRONLY ? RIGHT_READ : 0) | (access ? RIGHT_WRITE : 0);
    const int how = (flags & O_CREAT ? OPEN_CREATE : 0) | (flags & O_EXCL ? OPEN_EXCLUSIVE : 0) |
                    (flags & O_DIRECTORY ? OPEN_DIRECTORY : 0) |
                    (flags & O_TRUNC ? OPEN_TRUNCATE : 0);
    const int kept =
        (flags & O_APPEND ? FLAG_APPEND : 0) | (flags & O_NONBLOCK ? FLAG_NONBLOCK : 0);
    int fd = -1;
    const int error = wasi_path_open(at, !(flags & O_NOFOLLOW), path, strlen(path), how,
                                     flags & O_PATH ? 0 : rights, 0, kept, &fd);
    if (!error && flags & O_CLOEXEC) {
        host_close_on_exec(fd, true);
    }
    return from_wasi(error) ?: fd;
}

static int masked(int mode) {
    return mode & 07777 & ~host_set_umask(KEEP);
}

long SYSCALL(openat)(int at, const char *path, int flags, int mode) {
    if ((flags & O_TMPFILE) == O_TMPFILE) {
        return -EOPNOTSUPP;
    }
    if (flags & O_CREAT && mode != USUAL_FILE_MODE) {
        const long fd = open_with(at, path, flags | O_EXCL);
        if (fd >= 0) {
            host_set_mode(fd, NULL, 0, masked(mode));
        }
        if (fd != -EEXIST) {
            return fd;
        }
    }
    return open_with(at, path, flags);
}

long SYSCALL(mkdirat)(int at, const char *path, int mode) {
    const long error = from_wasi(wasi_path_create_directory(at, path, strlen(path)));
    if (error || mode == USUAL_FOLDER_MODE) {
        return error;
    }
    return from_host(host_set_mode(at, path, strlen(path), masked(mode)));
}

long SYSCALL(mknodat)(int at, const char *path, int mode) {
    return S_ISFIFO(mode) ? from_host(host_make_fifo(at, path, strlen(path), mode & 07777))
                          : -EPERM;
}

long SYSCALL(readlinkat)(int at, const char *path, char *buffer, size_t size) {
    size_t done = 0;
    return from_wasi(wasi_path_readlink(at, path, strlen(path), buffer, size, &done)) ?: (long)done;
}

long SYSCALL(truncate)(const char *path, int64_t size) {
    const long fd = open_with(AT_FDCWD, path, O_WRONLY | O_NONBLOCK);
    if (fd < 0) {
        return fd;
    }
    const int error = wasi_fd_filestat_set_size(fd, size);
    wasi_fd_close(fd);
    return from_wasi(error);
}

long SYSCALL(getcwd)(char *buffer, size_t size) {
    const long length = SYSCALL(readlinkat)(AT_FDCWD, "/proc/self/cwd", buffer, size);
    if (length < 0 || (size_t)length >= size) {
        return length < 0 ? length : -ERANGE;
    }
    buffer[length] = '\0';
    return length + 1;
}
