// What the host provides: WASI preview 1, and the `system` interface of wit/system.wit.
#ifndef BELLJAR_HOST_H
#define BELLJAR_HOST_H

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

// These return a WASI error number, or 0.
#define WASI(name, ...)                                                                            \
    __attribute__((import_module("wasi_snapshot_preview1"), import_name(#name))) int wasi_##name(  \
        __VA_ARGS__)

// These return a result, or a negated WASI error number.
#define SYSTEM(type, name, ...)                                                                    \
    __attribute__((import_module("system"), import_name(#name))) type host_##name(__VA_ARGS__)

typedef struct {
    uint32_t volume;
    uint32_t mode;
    uint64_t inode;
    uint8_t type;
    uint64_t links, size, accessed, modified, changed;
} FileStatus;

typedef struct {
    uint8_t type;
    uint16_t flags;
    uint64_t rights, inherited_rights;
} DescriptorStatus;

typedef struct {
    uint64_t next, inode;
    uint32_t name_length;
    uint8_t type;
} ListedEntry;

typedef struct {
    uint64_t tag;
    uint8_t kind;
    _Alignas(8) uint32_t source; // A clock or a descriptor.
    uint64_t timeout, precision;
    uint16_t is_absolute;
} Subscription;

typedef struct {
    uint64_t tag;
    uint16_t error;
    uint8_t kind;
    uint64_t bytes;
    uint16_t hung_up;
} Event;

enum { EVENT_CLOCK, EVENT_READ, EVENT_WRITE };
enum { TIME_REAL, TIME_MONOTONIC, TIME_PROCESSOR };
enum { RIGHT_READ = 1 << 1, RIGHT_WRITE = 1 << 6 };
enum { FLAG_APPEND = 1, FLAG_NONBLOCK = 4 };
enum { VOLUME_OF_ROOT = 2 };
enum { USER_ID = 1000 };
enum { KEEP = -1 };
enum { ID_OWN, ID_PARENT, ID_GROUP, ID_SESSION };
enum { ACTION_DEFAULT, ACTION_IGNORE, ACTION_CATCH };
enum {
    CHILDRENS_TIME,
    MEMORY_LIMIT,
    MEMORY_USED,
    DISK_LIMIT,
    DISK_USED,
    FILES_LIMIT,
    FILES_USED,
    PROCESS_LIMIT
};

WASI(args_get, char **list, char *text);
WASI(args_sizes_get, size_t *count, size_t *size);
WASI(environ_get, char **list, char *text);
WASI(environ_sizes_get, size_t *count, size_t *size);
WASI(clock_time_get, int clock, uint64_t precision, uint64_t *time);
WASI(fd_allocate, int fd, uint64_t offset, uint64_t length);
WASI(fd_close, int fd);
WASI(fd_fdstat_get, int fd, DescriptorStatus *status);
WASI(fd_fdstat_set_flags, int fd, int flags);
WASI(fd_filestat_get, int fd, FileStatus *status);
WASI(fd_filestat_set_size, int fd, uint64_t size);
WASI(fd_filestat_set_times, int fd, uint64_t accessed, uint64_t modified, int flags);
WASI(fd_pread, int fd, const struct iovec *list, size_t count, uint64_t offset, size_t *done);
WASI(fd_pwrite, int fd, const struct iovec *list, size_t count, uint64_t offset, size_t *done);
WASI(fd_read, int fd, const struct iovec *list, size_t count, size_t *done);
WASI(fd_readdir, int fd, void *buffer, size_t size, uint64_t cookie, size_t *done);
WASI(fd_seek, int fd, int64_t offset, int whence, uint64_t *position);
WASI(fd_sync, int fd);
WASI(fd_write, int fd, const struct iovec *list, size_t count, size_t *done);
WASI(path_create_directory, int at, const char *path, size_t length);
WASI(path_filestat_get, int at, int follow, const char *path, size_t length, FileStatus *status);
WASI(path_filestat_set_times, int at, int follow, const char *path, size_t length,
     uint64_t accessed, uint64_t modified, int flags);
WASI(path_link, int from_at, int follow, const char *from, size_t from_length, int to_at,
     const char *to, size_t to_length);
WASI(path_open, int at, int follow, const char *path, size_t length, int how, uint64_t rights,
     uint64_t inherited_rights, int flags, int *fd);
WASI(path_readlink, int at, const char *path, size_t length, char *buffer, size_t size,
     size_t *done);
WASI(path_remove_directory, int at, const char *path, size_t length);
WASI(path_rename, int from_at, const char *from, size_t from_length, int to_at, const char *to,
     size_t to_length);
WASI(path_symlink, const char *target, size_t target_length, int at, const char *path,
     size_t length);
WASI(path_unlink_file, int at, const char *path, size_t length);
WASI(poll_oneoff, const Subscription *list, Event *events, size_t count, size_t *done);
WASI(random_get, void *buffer, size_t size);

__attribute__((import_module("wasi_snapshot_preview1"), import_name("proc_exit"))) _Noreturn void
wasi_proc_exit(int code);

SYSTEM(int, fork, void);
SYSTEM(int, exec, const char *path, size_t length, const char *args, size_t args_size,
       const char *environment, size_t environment_size);
SYSTEM(int64_t, wait, int pid, int block);
SYSTEM(int, kill, int pid, int signal);
SYSTEM(int, id, int kind, int pid);
SYSTEM(int, set_group, int pid, int group);
SYSTEM(int, new_session, void);
SYSTEM(int64_t, pipe, void);
SYSTEM(int, duplicate, int fd, int lowest, int exactly);
SYSTEM(int, close_on_exec, int fd, int setting);
SYSTEM(int, set_mode, int at, const char *path, size_t length, int mode);
SYSTEM(int, set_umask, int mask);
SYSTEM(int, make_fifo, int at, const char *path, size_t length, int mode);
SYSTEM(int, change_folder, int at, const char *path, size_t length);
SYSTEM(int, signal_action, int signal, int action);
SYSTEM(uint64_t, signal_mask, uint64_t block, uint64_t unblock);
SYSTEM(uint64_t, pending_signals, void);
SYSTEM(int, take_signal, void);
SYSTEM(int64_t, set_alarm, int64_t nanoseconds);
SYSTEM(uint64_t, measure, int quantity);

#endif
