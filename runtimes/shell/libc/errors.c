// From WASI's error numbers to Linux's.

#include <errno.h>

#include "calls.h"

static const uint8_t ERRORS[] = {
    [1] = E2BIG,     [2] = EACCES,   [6] = EAGAIN,        [8] = EBADF,      [10] = EBUSY,
    [12] = ECHILD,   [20] = EEXIST,  [21] = EFAULT,       [22] = EFBIG,     [25] = EILSEQ,
    [27] = EINTR,    [28] = EINVAL,  [29] = EIO,          [31] = EISDIR,    [32] = ELOOP,
    [33] = EMFILE,   [34] = EMLINK,  [37] = ENAMETOOLONG, [44] = ENOENT,    [45] = ENOEXEC,
    [48] = ENOMEM,   [51] = ENOSPC,  [52] = ENOSYS,       [54] = ENOTDIR,   [55] = ENOTEMPTY,
    [57] = ENOTSOCK, [58] = ENOTSUP, [60] = ENXIO,        [61] = EOVERFLOW, [63] = EPERM,
    [64] = EPIPE,    [68] = ERANGE,  [70] = ESPIPE,       [71] = ESRCH,
};

long from_wasi(int error) {
    if (!error) {
        return 0;
    }
    return (size_t)error < sizeof ERRORS && ERRORS[error] ? -ERRORS[error] : -EIO;
}

long from_host(int result) {
    return result < 0 ? from_wasi(-result) : result;
}
