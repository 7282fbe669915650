//! Each length that a guest chooses is checked before the host acts on it.

use serde_json::json;
use wasmtime_wasi::p1::types::Errno;

use super::puppet::MEMORY;
use super::sandbox::{Kit, Sandbox};
use crate::guest::files::WORKING_FOLDER;
use crate::guest::messages::Reply;
use crate::vfs::fuzz::peak_during;
use crate::vfs::{Quota, ROOT};

const HERE: u64 = WORKING_FOLDER as u64;
/// Each puppet starts with this open on a file.
const FILE: u64 = 3;
const LARGE: u64 = 40 << 20;
const SMALL_CHANGE: usize = 256 << 10;

/// Its process has `LARGE` bytes of zeros after its first memory, so long lists are within bounds.
fn sandbox(kit: &Kit) -> Sandbox {
    let mut sandbox = Sandbox::new(kit, kit.tree(Quota { bytes: 1 << 50, files: 100 }), false);
    sandbox.puppet().grow(LARGE);
    sandbox
}

fn number(errno: Errno) -> i64 {
    u16::from(errno).into()
}

#[test]
fn long_lists_and_paths_are_refused_unread() {
    let (kit, zeros) = (Kit::new(), MEMORY as u64);
    let mut sandbox = sandbox(&kit);
    for (name, arguments, result) in [
        ("fd_write", &[FILE, zeros, 1024, 0][..], 0),
        ("fd_write", &[FILE, zeros, 1025, 0], number(Errno::Inval)),
        ("fd_read", &[FILE, zeros, LARGE / 8, 0], number(Errno::Inval)),
        ("poll_oneoff", &[zeros, 0, 1024, 0], 0),
        ("poll_oneoff", &[zeros, 0, LARGE / 48, 0], number(Errno::Inval)),
        ("path_open", &[HERE, 0, zeros, LARGE, 0, 0, 0, 0, 0], number(Errno::Nametoolong)),
        ("path_symlink", &[zeros, LARGE, HERE, 0, 1], number(Errno::Nametoolong)),
        ("make_fifo", &[HERE, zeros, LARGE, 0], -number(Errno::Nametoolong)),
        ("exec", &[0, 1, zeros, LARGE, 0, 0], -number(Errno::TooBig)),
        ("duplicate", &[FILE, u32::MAX.into(), 1], -number(Errno::Badf)),
        ("grow_table", &[1 << 20], -1),
        ("random_get", &[zeros, LARGE], 0),
    ] {
        let (found, peak) = peak_during(|| sandbox.call(name, arguments));
        assert_eq!(found, Ok(result), "{name} {arguments:?}");
        assert!(peak < SMALL_CHANGE, "{name} took {peak} bytes");
    }
    let (found, peak) = peak_during(|| sandbox.call("random_get", &[0, u32::MAX.into()]));
    assert!(found != Ok(0) && peak < SMALL_CHANGE);
}

#[test]
fn a_transfer_too_long_to_report_is_refused_before_it_begins() {
    let kit = Kit::new();
    let mut sandbox = sandbox(&kit);
    let iovec = [MEMORY as u32, LARGE as u32].map(u32::to_le_bytes).concat();
    sandbox.puppet().memory()[..8192].copy_from_slice(&iovec.repeat(1024));
    assert_eq!(sandbox.call("fd_read", &[FILE, 0, 1024, 8192]), Ok(number(Errno::Inval)));
    assert_eq!(sandbox.call("fd_read", &[FILE, 0, 2, 8192]), Ok(0));
}

#[test]
fn a_hole_takes_no_memory() {
    let kit = Kit::new();
    let mut sandbox = sandbox(&kit);
    sandbox.puppet().memory()[..8].copy_from_slice(&[0, 0, 0, 0, 8, 0, 0, 0]);
    let (written, peak) = peak_during(|| sandbox.call("fd_pwrite", &[FILE, 0, 1, 16 << 30, 8]));
    assert!(written == Ok(0) && peak < SMALL_CHANGE, "{written:?} took {peak} bytes");
    assert_eq!(sandbox.call("fd_pwrite", &[FILE, 0, 1, 1 << 50, 8]), Ok(number(Errno::Nospc)));
}

#[test]
fn a_path_goes_through_forty_links_and_no_more() {
    let kit = Kit::new();
    let mut sandbox = sandbox(&kit);
    let mut tree = sandbox.system.tree.lock();
    tree.create_directory(ROOT, "/tmp/0").unwrap();
    (1..=41)
        .for_each(|it| tree.symlink(&(it - 1).to_string(), ROOT, &format!("/tmp/{it}")).unwrap());
    drop(tree);
    for (path, result) in [(b"/tmp/40", 0), (b"/tmp/41", number(Errno::Loop))] {
        sandbox.puppet().memory()[..7].copy_from_slice(path);
        assert_eq!(sandbox.call("path_filestat_get", &[HERE, 1, 0, 7, 8]), Ok(result));
    }
}

#[test]
fn a_message_takes_the_host_little_more_than_its_own_length() {
    let kit = Kit::new();
    let mut sandbox = sandbox(&kit);
    let list = |start: &str, item: &str, end: &str| {
        format!("{start}{}{item}{end}", format!("{item},").repeat(1 << 20))
    };
    for message in [
        list(r#"{"spawn": {"args": ["#, r#""""#, "]}}"),
        list(r#"{"display": ["#, r#"["",""]"#, "]}"),
        // The escapes must not be taken for the ends of their strings.
        list(r#"{"spawn": {"args": ["\\", "\"", "#, r#""""#, "]}}"),
    ] {
        let (reply, peak) = peak_during(|| sandbox.send(message.as_bytes()));
        assert!(peak < 2 * message.len(), "{message:.20} took {peak} bytes");
        assert!(matches!(reply, Ok(Reply::Errno(errno)) if errno == u16::from(Errno::TooBig)));
    }
    let commas = json!({ "value": [{ "mime": "text/csv", "data": "\",".repeat(1 << 20) }] });
    assert!(matches!(sandbox.send(commas.to_string().as_bytes()), Ok(Reply::Done)));

    let oversized = vec![b' '; (32 << 20) + 1];
    let (reply, peak) = peak_during(|| sandbox.send(&oversized));
    assert!(
        matches!(reply, Ok(Reply::Refused(why)) if why.contains("at most")) && peak < SMALL_CHANGE
    );
}

#[test]
fn a_group_cannot_have_an_id_that_reads_as_an_error() {
    let kit = Kit::new();
    let mut sandbox = sandbox(&kit);
    assert_eq!(sandbox.call("set_group", &[0, 1 << 31]), Ok(-number(Errno::Inval)));
    assert!(sandbox.call("id", &[2, 0]).unwrap() > 0);
}
