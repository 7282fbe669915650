//! Every import, and what its arguments mean.

use fastrand::Rng;
use wasmtime_wasi::p1::types::Errno;

use self::Expect::{Both, Failure, Success};
use super::puppet::imports;
use super::{Arguments, Sandbox};
use crate::vfs::fuzz::Tally;

/// What a whole campaign must have seen come of it.
#[derive(Debug, PartialEq)]
pub enum Expect {
    Both,
    Success,
    Failure,
}

/// Each letter is a kind of argument: see [`Arguments::add`].
pub const CALLS: &[(&str, &str, Expect)] = &[
    ("args_get", "oo", Both),
    ("args_sizes_get", "oo", Both),
    ("environ_get", "oo", Both),
    ("environ_sizes_get", "oo", Both),
    ("clock_res_get", "2o", Both),
    ("clock_time_get", "2no", Both),
    ("fd_advise", "fnn2", Both),
    ("fd_allocate", "fnn", Both),
    ("fd_close", "f", Both),
    ("fd_datasync", "f", Both),
    ("fd_sync", "f", Both),
    ("fd_fdstat_get", "fo", Both),
    ("fd_fdstat_set_flags", "f3", Both),
    ("fd_fdstat_set_rights", "frr", Failure),
    ("fd_filestat_get", "fo", Both),
    ("fd_filestat_set_size", "fn", Both),
    ("fd_filestat_set_times", "fnn4", Both),
    ("fd_read", "fvo", Both),
    ("fd_pread", "fvno", Both),
    ("fd_write", "fvo", Both),
    ("fd_pwrite", "fvno", Both),
    ("fd_prestat_get", "fo", Failure),
    ("fd_prestat_dir_name", "fb", Failure),
    ("fd_renumber", "ff", Both),
    ("fd_seek", "fn2o", Both),
    ("fd_tell", "fo", Both),
    ("fd_readdir", "dbno", Both),
    ("path_create_directory", "dp", Both),
    ("path_filestat_get", "d1po", Both),
    ("path_filestat_set_times", "d1pnn4", Both),
    ("path_link", "d1pdp", Both),
    ("path_open", "d1pcrr3o", Both),
    ("path_readlink", "dpbo", Both),
    ("path_remove_directory", "dp", Both),
    ("path_rename", "dpdp", Both),
    ("path_symlink", "pdp", Both),
    ("path_unlink_file", "dp", Both),
    ("poll_oneoff", "so", Both),
    ("proc_exit", "n", Success),
    ("proc_raise", "5", Failure),
    ("sched_yield", "", Success),
    ("random_get", "b", Both),
    ("sock_accept", "f3o", Failure),
    ("sock_recv", "fv2oo", Failure),
    ("sock_send", "fvno", Failure),
    ("sock_shutdown", "f2", Failure),
    ("fork", "", Both),
    ("exec", "xll", Both),
    ("wait", "i1", Both),
    ("kill", "i5", Both),
    ("id", "2i", Both),
    ("set_group", "ii", Both),
    ("new_session", "", Both),
    ("pipe", "", Both),
    ("duplicate", "ff1", Both),
    ("close_on_exec", "fn", Both),
    ("set_umask", "n", Success),
    ("set_mode", "dpm", Both),
    ("make_fifo", "dpm", Both),
    ("change_folder", "dp", Both),
    ("signal_action", "52", Both),
    ("signal_mask", "nn", Success),
    ("pending_signals", "", Success),
    ("take_signal", "", Success),
    ("set_alarm", "n", Success),
    ("measure", "3", Success),
    ("call", "bb", Both),
];

impl Sandbox {
    pub fn call_any(&mut self, random: &mut Rng, tally: &mut Tally) {
        // The rest need files to work on.
        let (name, kinds, expect) = match random.u8(..8) {
            0 => CALLS.iter().find(|call| call.0 == "path_open"),
            _ => random.choice(CALLS),
        }
        .unwrap();
        let mut arguments = Arguments::new(self.puppet(), random);
        kinds.chars().for_each(|kind| arguments.add(kind));
        let values = arguments.values;
        let is_wasi = imports().iter().any(|it| it.name == *name && it.module.starts_with("wasi"));
        match self.call(name, &values) {
            Ok(errno) if is_wasi => tally.count(name, errno == 0),
            Ok(result) if *expect == Success || result >= 0 => tally.count(name, true),
            Ok(result) => {
                let errno = i32::try_from(-result).ok().and_then(|it| Errno::try_from(it).ok());
                assert!(errno.is_some(), "{name} gave {result}, which is no error number");
                tally.count(name, false);
            }
            Err(end) => end.count(name, tally),
        }
    }
}

#[test]
fn the_fuzzer_knows_every_import() {
    let mut linked: Vec<_> = imports().iter().map(|import| &*import.name).collect();
    let mut known: Vec<_> = CALLS.iter().map(|call| call.0).collect();
    linked.sort_unstable();
    known.sort_unstable();
    assert_eq!(linked, known);
}
