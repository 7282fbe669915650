// Reads and changes what is known about a file: its mode, owner and times.

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "calls.h"

enum { BLOCK = 4096, TMPFS_MAGIC = 0x01021994 };
enum { SET_TO_GIVEN = 1, SET_TO_NOW = 2 };

// A null or permitted empty path means the descriptor itself.
long status_of(int at, const char *path, int flags, FileStatus *status) {
    static const uint16_t TYPES[] = {S_IFIFO, S_IFBLK, S_IFCHR, S_IFDIR, S_IFREG, 0, 0, S_IFLNK};
    const int follow = !(flags & AT_SYMLINK_NOFOLLOW);
    const int error = !path || (!*path && flags & AT_EMPTY_PATH)
                          ? wasi_fd_filestat_get(at, status)
                          : wasi_path_filestat_get(at, follow, path, strlen(path), status);
    status->mode |= error ? 0 : TYPES[status->type & 7];
    return from_wasi(error);
}

static struct statx_timestamp timestamp(uint64_t time) {
    return (struct statx_timestamp){.tv_sec = (int64_t)(time / NANOSECONDS),
                                    .tv_nsec = time % NANOSECONDS};
}

long SYSCALL(statx)(int at, const char *path, int flags, struct statx *result) {
    FileStatus status = {0};
    const long error = status_of(at, path, flags, &status);
    const uint32_t owner = status.volume == VOLUME_OF_ROOT ? 0 : USER_ID;
    const uint64_t size = S_ISDIR(status.mode) ? BLOCK : status.size;
    *result = (struct statx){
        .stx_mask = STATX_BASIC_STATS,
        .stx_blksize = BLOCK,
        .stx_nlink = status.links,
        .stx_uid = owner,
        .stx_gid = owner,
        .stx_mode = status.mode,
        .stx_ino = status.inode,
        .stx_size = size,
        .stx_blocks = S_ISLNK(status.mode) ? 0 : (size + BLOCK - 1) / BLOCK * (BLOCK / 512),
        .stx_atime = timestamp(status.accessed),
        .stx_ctime = timestamp(status.changed),
        .stx_mtime = timestamp(status.modified),
        .stx_dev_minor = status.volume,
    };
    return error;
}

long SYSCALL(statfs)(int at, const char *path, struct statfs *result) {
    FileStatus status = {0};
    const uint64_t free_blocks = (host_measure(DISK_LIMIT) - host_measure(DISK_USED)) / BLOCK;
    *result = (struct statfs){
        .f_type = TMPFS_MAGIC,
        .f_bsize = BLOCK,
        .f_frsize = BLOCK,
        .f_blocks = host_measure(DISK_LIMIT) / BLOCK,
        .f_bfree = free_blocks,
        .f_bavail = free_blocks,
        .f_files = host_measure(FILES_LIMIT),
        .f_ffree = host_measure(FILES_LIMIT) - host_measure(FILES_USED),
        .f_namelen = 255,
    };
    return status_of(at, path, 0, &status);
}

long SYSCALL(faccessat)(int at, const char *path, int wanted, int flags) {
    FileStatus status = {0};
    const long error = status_of(at, path, flags, &status);
    const uint32_t granted = status.volume == VOLUME_OF_ROOT ? status.mode : status.mode >> 6;
    return error ?: (wanted & ~granted & (R_OK | W_OK | X_OK) ? -EACCES : 0);
}

long SYSCALL(fchmodat)(int at, const char *path, int mode, int flags) {
    FileStatus status = {0};
    const long error = status_of(at, path, flags, &status);
    if (error || S_ISLNK(status.mode)) {
        return error ?: -EOPNOTSUPP;
    }
    return from_host(host_set_mode(at, path, strlen(path), mode));
}

// There is one user, who may give away nothing.
long SYSCALL(fchownat)(int at, const char *path, int user, int group, int flags) {
    FileStatus status = {0};
    const long error = status_of(at, path, flags, &status);
    const bool is_same = (user == KEEP || user == USER_ID) && (group == KEEP || group == USER_ID);
    return error ?: (is_same && status.volume != VOLUME_OF_ROOT ? 0 : -EPERM);
}

long SYSCALL(utimensat)(int at, const char *path, const struct timespec *times, int flags) {
    uint64_t given[2] = {0};
    int how = 0;
    for (int which = 0; which < 2; which++) {
        const long nanoseconds = times ? times[which].tv_nsec : UTIME_NOW;
        if (nanoseconds == UTIME_NOW) {
            how |= SET_TO_NOW << (2 * which);
        } else if (nanoseconds != UTIME_OMIT) {
            // WASI's times run from 1970 to 2554.
            if ((uint64_t)times[which].tv_sec >= UINT64_MAX / NANOSECONDS) {
                return -EOVERFLOW;
            }
            given[which] = (uint64_t)times[which].tv_sec * NANOSECONDS + nanoseconds;
            how |= SET_TO_GIVEN << (2 * which);
        }
    }
    const int follow = !(flags & AT_SYMLINK_NOFOLLOW);
    return from_wasi(
        path ? wasi_path_filestat_set_times(at, follow, path, strlen(path), given[0], given[1], how)
             : wasi_fd_filestat_set_times(at, given[0], given[1], how));
}
