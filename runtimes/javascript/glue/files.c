// WASI's file calls. A failure is returned as a negated error number.

#include "native.h"

#include <string.h>
#include <wasi/api.h>

enum { WORKING_FOLDER = -100, MAX_PATH = 4096, LISTING_CHUNK = 8192 };

// In the order of the numbers in lib/native.js.
enum { MAKE_FOLDER, REMOVE_FOLDER, UNLINK, RENAME, LINK, SYMLINK };

static const __wasi_rights_t all_rights = (1U << 28) - 1;
static const __wasi_rights_t read_rights = __WASI_RIGHTS_FD_READ | __WASI_RIGHTS_FD_READDIR;
static const __wasi_rights_t write_rights = __WASI_RIGHTS_FD_WRITE | __WASI_RIGHTS_FD_DATASYNC |
                                            __WASI_RIGHTS_FD_ALLOCATE |
                                            __WASI_RIGHTS_FD_FILESTAT_SET_SIZE;

// The driver passes only numbers, whose conversion cannot fail.
static int64_t integer(JSContext *ctx, JSValueConst value) {
    int64_t result = 0;
    JS_ToInt64Ext(ctx, &result, value);
    return result;
}

static JSValue outcome(JSContext *ctx, __wasi_errno_t error, int64_t value) {
    return JS_NewInt64(ctx, error ? -(int64_t)error : value);
}

char *read_whole_file(JSContext *ctx, const char *path) {
    __wasi_fd_t fd = 0;
    if (__wasi_path_open(WORKING_FOLDER, __WASI_LOOKUPFLAGS_SYMLINK_FOLLOW, path, 0,
                         all_rights & ~write_rights, 0, 0, &fd)) {
        return NULL;
    }
    __wasi_filestat_t stat;
    char *text = __wasi_fd_filestat_get(fd, &stat) ? NULL : js_mallocz(ctx, stat.size + 1);
    for (size_t used = 0; text && used < stat.size;) {
        const __wasi_iovec_t rest = {(uint8_t *)text + used, stat.size - used};
        __wasi_size_t count = 0;
        if (__wasi_fd_read(fd, &rest, 1, &count) || count == 0) {
            js_free(ctx, text);
            text = NULL;
        }
        used += count;
    }
    (void)__wasi_fd_close(fd);
    return text;
}

NATIVE(open_file) {
    const char *path = JS_ToCString(ctx, argv[0]);
    if (!path) {
        return JS_EXCEPTION;
    }
    const __wasi_rights_t withheld =
        (JS_ToBool(ctx, argv[2]) ? 0 : read_rights) | (JS_ToBool(ctx, argv[3]) ? 0 : write_rights);
    __wasi_fd_t fd = 0;
    const __wasi_errno_t error = __wasi_path_open(
        WORKING_FOLDER, __WASI_LOOKUPFLAGS_SYMLINK_FOLLOW, path, integer(ctx, argv[1]),
        all_rights & ~withheld, 0, JS_ToBool(ctx, argv[4]) ? __WASI_FDFLAGS_APPEND : 0, &fd);
    JS_FreeCString(ctx, path);
    // Opening a FIFO waits for its other side.
    return error && throw_if_stopping(ctx) ? JS_EXCEPTION : outcome(ctx, error, fd);
}

NATIVE(close_file) {
    return outcome(ctx, __wasi_fd_close((__wasi_fd_t)integer(ctx, argv[0])), 0);
}

static JSValue transfer(JSContext *ctx, JSValueConst *argv, bool is_write) {
    const __wasi_fd_t fd = (__wasi_fd_t)integer(ctx, argv[0]);
    const int64_t position = integer(ctx, argv[2]);
    size_t size = 0;
    uint8_t *bytes = JS_GetUint8Array(ctx, &size, argv[1]);
    if (!bytes) {
        return JS_EXCEPTION;
    }
    const __wasi_ciovec_t source = {bytes, size};
    const __wasi_iovec_t target = {bytes, size};
    __wasi_size_t count = 0;
    __wasi_errno_t error = 0;
    // Other processes may share the flag, so it is set only for the length of the call.
    __wasi_fdstat_t usual;
    const bool must_not_wait = JS_ToBool(ctx, argv[3]) && !__wasi_fd_fdstat_get(fd, &usual);
    if (must_not_wait) {
        (void)__wasi_fd_fdstat_set_flags(fd, usual.fs_flags | __WASI_FDFLAGS_NONBLOCK);
    }
    if (position < 0) {
        error = is_write ? __wasi_fd_write(fd, &source, 1, &count)
                         : __wasi_fd_read(fd, &target, 1, &count);
    } else {
        error = is_write ? __wasi_fd_pwrite(fd, &source, 1, position, &count)
                         : __wasi_fd_pread(fd, &target, 1, position, &count);
    }
    if (must_not_wait) {
        (void)__wasi_fd_fdstat_set_flags(fd, usual.fs_flags);
    }
    return throw_if_stopping(ctx) ? JS_EXCEPTION : outcome(ctx, error, count);
}

NATIVE(read_file) {
    return transfer(ctx, argv, false);
}

NATIVE(write_file) {
    return transfer(ctx, argv, true);
}

NATIVE(truncate_file) {
    const __wasi_fd_t fd = (__wasi_fd_t)integer(ctx, argv[0]);
    return outcome(ctx, __wasi_fd_filestat_set_size(fd, integer(ctx, argv[1])), 0);
}

NATIVE(stat_file) {
    __wasi_filestat_t stat;
    __wasi_errno_t error = 0;
    if (JS_IsNumber(argv[0])) {
        error = __wasi_fd_filestat_get((__wasi_fd_t)integer(ctx, argv[0]), &stat);
    } else {
        const char *path = JS_ToCString(ctx, argv[0]);
        if (!path) {
            return JS_EXCEPTION;
        }
        error = __wasi_path_filestat_get(WORKING_FOLDER, JS_ToBool(ctx, argv[1]), path, &stat);
        JS_FreeCString(ctx, path);
    }
    if (error) {
        return outcome(ctx, error, 0);
    }
    JSValue fields[] = {
        JS_NewUint32(ctx, stat.filetype),      JS_NewUint32(ctx, stat.dev >> 32),
        JS_NewUint32(ctx, (uint32_t)stat.dev), JS_NewFloat64(ctx, (double)stat.ino),
        JS_NewInt64(ctx, (int64_t)stat.nlink), JS_NewInt64(ctx, (int64_t)stat.size),
        JS_NewBigUint64(ctx, stat.atim),       JS_NewBigUint64(ctx, stat.mtim),
        JS_NewBigUint64(ctx, stat.ctim),
    };
    return JS_NewArrayFrom(ctx, sizeof fields / sizeof fields[0], fields);
}

NATIVE(set_times) {
    const int64_t accessed = integer(ctx, argv[1]);
    const int64_t modified = integer(ctx, argv[2]);
    const __wasi_fstflags_t both = __WASI_FSTFLAGS_ATIM | __WASI_FSTFLAGS_MTIM;
    if (JS_IsNumber(argv[0])) {
        const __wasi_fd_t fd = (__wasi_fd_t)integer(ctx, argv[0]);
        return outcome(ctx, __wasi_fd_filestat_set_times(fd, accessed, modified, both), 0);
    }
    const char *path = JS_ToCString(ctx, argv[0]);
    if (!path) {
        return JS_EXCEPTION;
    }
    const __wasi_errno_t error = __wasi_path_filestat_set_times(
        WORKING_FOLDER, !JS_ToBool(ctx, argv[3]), path, accessed, modified, both);
    JS_FreeCString(ctx, path);
    return outcome(ctx, error, 0);
}

NATIVE(list_folder) {
    const __wasi_fd_t fd = (__wasi_fd_t)integer(ctx, argv[0]);
    JSValue entries = JS_NewArray(ctx);
    uint32_t count = 0;
    __wasi_dircookie_t cookie = 0;
    uint8_t chunk[LISTING_CHUNK];
    for (__wasi_size_t size = sizeof chunk; size == sizeof chunk;) {
        const __wasi_errno_t error = __wasi_fd_readdir(fd, chunk, sizeof chunk, cookie, &size);
        if (error) {
            JS_FreeValue(ctx, entries);
            return outcome(ctx, error, 0);
        }
        __wasi_dirent_t entry;
        for (size_t at = 0; at + sizeof entry <= size; at += entry.d_namlen) {
            memcpy(&entry, chunk + at, sizeof entry);
            at += sizeof entry;
            if (at + entry.d_namlen > size) {
                break;
            }
            JSValue pair[] = {JS_NewStringLen(ctx, (const char *)chunk + at, entry.d_namlen),
                              JS_NewUint32(ctx, entry.d_type)};
            if (JS_IsException(pair[0]) ||
                JS_SetPropertyUint32(ctx, entries, count++, JS_NewArrayFrom(ctx, 2, pair)) < 0) {
                JS_FreeValue(ctx, entries);
                return JS_EXCEPTION;
            }
            cookie = entry.d_next;
        }
    }
    return entries;
}

NATIVE(read_link) {
    const char *path = JS_ToCString(ctx, argv[0]);
    if (!path) {
        return JS_EXCEPTION;
    }
    uint8_t target[MAX_PATH];
    __wasi_size_t length = 0;
    const __wasi_errno_t error =
        __wasi_path_readlink(WORKING_FOLDER, path, target, sizeof target, &length);
    JS_FreeCString(ctx, path);
    return error ? outcome(ctx, error, 0) : JS_NewStringLen(ctx, (const char *)target, length);
}

static __wasi_errno_t apply_change(int64_t change, const char *path, const char *new_path) {
    switch (change) {
    case MAKE_FOLDER:
        return __wasi_path_create_directory(WORKING_FOLDER, path);
    case REMOVE_FOLDER:
        return __wasi_path_remove_directory(WORKING_FOLDER, path);
    case UNLINK:
        return __wasi_path_unlink_file(WORKING_FOLDER, path);
    case RENAME:
        return __wasi_path_rename(WORKING_FOLDER, path, WORKING_FOLDER, new_path);
    case LINK:
        return __wasi_path_link(WORKING_FOLDER, 0, path, WORKING_FOLDER, new_path);
    case SYMLINK:
        return __wasi_path_symlink(path, WORKING_FOLDER, new_path);
    default:
        return __WASI_ERRNO_INVAL;
    }
}

NATIVE(change_tree) {
    const char *path = JS_ToCString(ctx, argv[1]);
    const char *new_path = path ? JS_ToCString(ctx, argv[2]) : NULL;
    JSValue result = new_path ? outcome(ctx, apply_change(integer(ctx, argv[0]), path, new_path), 0)
                              : JS_EXCEPTION;
    JS_FreeCString(ctx, new_path);
    JS_FreeCString(ctx, path);
    return result;
}

static const JSCFunctionListEntry natives[] = {
    JS_CFUNC_DEF("open", 5, open_file),         JS_CFUNC_DEF("close", 1, close_file),
    JS_CFUNC_DEF("read", 4, read_file),         JS_CFUNC_DEF("write", 4, write_file),
    JS_CFUNC_DEF("truncate", 2, truncate_file), JS_CFUNC_DEF("stat", 2, stat_file),
    JS_CFUNC_DEF("setTimes", 4, set_times),     JS_CFUNC_DEF("listFolder", 1, list_folder),
    JS_CFUNC_DEF("readLink", 1, read_link),     JS_CFUNC_DEF("changeTree", 3, change_tree),
};

void add_file_natives(JSContext *ctx, JSValueConst native) {
    ADD_NATIVES(ctx, native, natives);
}
