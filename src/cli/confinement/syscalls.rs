//! seccomp's part of the wall: the system calls that a server may make.
//!
//! Any other fails as one that the kernel lacks would, so that the C library falls back. `clone3`
//! needs that: a filter cannot read its flags, and can read those of `clone`.

use std::collections::BTreeMap;

use libc::*;
use seccompiler::SeccompCmpArgLen::Dword;
use seccompiler::SeccompCmpOp::MaskedEq;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule,
};

/// Those that may be opened.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sockets {
    None,
    Internet,
    InternetAndUnix,
}

#[rustfmt::skip]
const MEMORY: &[c_long] = &[
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mprotect, SYS_mremap, SYS_madvise, SYS_msync,
    SYS_membarrier, SYS_memfd_create,
];

#[rustfmt::skip]
const THREADS: &[c_long] = &[
    SYS_futex, SYS_set_robust_list, SYS_set_tid_address, SYS_rseq, SYS_exit, SYS_exit_group,
    SYS_sched_yield, SYS_sched_getaffinity, SYS_getcpu,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_restart_syscall,
    SYS_nanosleep, SYS_clock_nanosleep,
];

#[rustfmt::skip]
const QUESTIONS: &[c_long] = &[
    SYS_getpid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getrandom,
    SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_getrusage, SYS_sysinfo, SYS_uname,
];

/// None that changes a mode, an owner, a time or an attribute, since Landlock does not see those.
#[rustfmt::skip]
const FILES: &[c_long] = &[
    SYS_openat, SYS_openat2, SYS_close, SYS_dup, SYS_dup3, SYS_lseek, SYS_flock,
    SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev,
    SYS_copy_file_range, SYS_fadvise64, SYS_fallocate, SYS_ftruncate, SYS_fsync, SYS_fdatasync,
    SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_fstatfs, SYS_faccessat, SYS_faccessat2,
    SYS_getcwd, SYS_getdents64, SYS_readlinkat, SYS_mkdirat, SYS_unlinkat, SYS_renameat2,
];

#[rustfmt::skip]
const SERVING: &[c_long] = &[
    SYS_accept4, SYS_recvfrom, SYS_recvmsg, SYS_shutdown, SYS_getsockname, SYS_getpeername,
    SYS_getsockopt, SYS_setsockopt, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait,
    SYS_epoll_pwait2, SYS_eventfd2, SYS_pipe2, SYS_ppoll,
];

#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLDER_FORMS: &[c_long] = &[
    SYS_open, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_mkdir, SYS_rmdir, SYS_unlink,
    SYS_rename, SYS_renameat, SYS_poll, SYS_epoll_wait, SYS_time,
];

/// `renameat`, which the `libc` crate does not name here.
#[cfg(target_arch = "aarch64")]
const OLDER_FORMS: &[c_long] = &[38];

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
const OLDER_FORMS: &[c_long] = &[];

const GET_AUXV: c_int = 0x4155_5856;
const SOCKET_TYPE: c_int = 0xf;
const WHOLE: c_int = !0;

#[rustfmt::skip]
const NAMESPACES: c_int = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC
    | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;

/// Not `F_SETOWN`, which would send signals to another process.
#[rustfmt::skip]
const FILE_CONTROLS: &[c_int] = &[
    F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK, F_SETLK, F_SETLKW, F_OFD_GETLK,
    F_OFD_SETLK, F_OFD_SETLKW, F_ADD_SEALS, F_GET_SEALS, F_GETPIPE_SZ, F_SETPIPE_SZ,
];

/// An argument's position, the bits of it that matter, and what they must be.
type Condition = (u8, c_int, c_int);

pub(super) fn restrict(sockets: Sockets) -> Result<(), seccompiler::Error> {
    let free = [MEMORY, THREADS, QUESTIONS, FILES, SERVING, OLDER_FORMS].concat();
    let mut rules: BTreeMap<_, _> = free.into_iter().map(|call| (call, Vec::new())).collect();
    if sockets != Sockets::None {
        // musl's resolver binds its socket.
        rules.extend([SYS_connect, SYS_bind].map(|call| (call, Vec::new())));
    }
    for (call, conditions) in conditional(sockets) {
        rules.entry(call).or_default().push(rule(&conditions)?);
    }
    let (refuse, processor) = (SeccompAction::Errno(ENOSYS as u32), std::env::consts::ARCH);
    let filter = SeccompFilter::new(rules, refuse, SeccompAction::Allow, processor.try_into()?)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

/// A call is allowed if it meets all the conditions of any one of its entries.
fn conditional(sockets: Sockets) -> Vec<(c_long, Vec<Condition>)> {
    let mut allowed = vec![
        (SYS_clone, vec![(0, CLONE_THREAD | NAMESPACES, CLONE_THREAD)]),
        (SYS_tgkill, vec![(0, WHOLE, std::process::id().cast_signed())]),
        (SYS_prlimit64, vec![(0, WHOLE, 0)]),
        // One of datagrams could send to any address.
        (SYS_socketpair, vec![(0, WHOLE, AF_UNIX), (1, SOCKET_TYPE, SOCK_STREAM)]),
        // That flag connects, and Landlock does not see it.
        (SYS_sendto, vec![(3, MSG_FASTOPEN, 0)]),
        (SYS_sendmsg, vec![(2, MSG_FASTOPEN, 0)]),
        (SYS_sendmmsg, vec![(3, MSG_FASTOPEN, 0)]),
    ];
    let mut allow = |call, position, values: &[c_int]| {
        allowed.extend(values.iter().map(|value| (call, vec![(position, WHOLE, *value)])));
    };
    allow(SYS_fcntl, 1, FILE_CONTROLS);
    allow(SYS_ioctl, 1, &[FIONBIO as c_int, FIONREAD as c_int]);
    allow(SYS_prctl, 0, &[PR_SET_NAME, PR_GET_NAME, PR_SET_VMA, PR_SET_TIMERSLACK, GET_AUXV]);

    let mut open = |family, kind, protocol| {
        let conditions = vec![(0, WHOLE, family), (1, SOCKET_TYPE, kind), (2, WHOLE, protocol)];
        allowed.push((SYS_socket, conditions));
    };
    for family in [AF_INET, AF_INET6].into_iter().filter(|_| sockets != Sockets::None) {
        for (kind, protocol) in [(SOCK_STREAM, IPPROTO_TCP), (SOCK_DGRAM, IPPROTO_UDP)] {
            open(family, kind, protocol);
            open(family, kind, 0);
        }
    }
    if sockets == Sockets::InternetAndUnix {
        open(AF_UNIX, SOCK_STREAM, 0);
    }
    allowed
}

fn rule(conditions: &[Condition]) -> Result<SeccompRule, BackendError> {
    let bits = |number: c_int| u64::from(number.cast_unsigned());
    let condition = |&(position, mask, value): &Condition| {
        SeccompCondition::new(position, Dword, MaskedEq(bits(mask)), bits(value))
    };
    SeccompRule::new(conditions.iter().map(condition).collect::<Result<_, _>>()?)
}
