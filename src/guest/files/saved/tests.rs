//! Saved descriptors that no context could have had.

use wasmtime_wasi::p1::types::Errno;

use super::*;
use crate::guest::World;
use crate::store::is_damage;
use crate::vfs::fuzz::{save, scratch_store};
use crate::vfs::{Clock, Quota, Tree};

/// As descriptor 0, and as the working folder too. `kind` is given a link to so many bytes.
fn reopen(kind: fn(Link) -> SavedKind, path: Option<&str>, len: usize) -> io::Result<Descriptors> {
    let (store, _folder) = scratch_store();
    let mut runtime = Tree::new(Quota { bytes: 0, files: 1 }, Clock::Fixed, store.clone());
    runtime.unseal();
    runtime
        .open(ROOT, "/usr/file", OpenOptions { create: true, ..OpenOptions::default() })
        .unwrap();
    let mut tree = Tree::new(Quota::default(), Clock::Fixed, store.clone());
    tree.mount(&Arc::new(runtime.into_layer(1)));
    let jobs = tokio::sync::mpsc::unbounded_channel().0;
    let system = &System::new(tree, World::new(None), 1 << 20, 0, jobs, None);

    let (mut links, place) =
        (Links::default(), || path.map(|path| Whereabouts::Systems(path.into())));
    let file = SavedFile {
        kind: kind(links.add(save(&store, |batch| batch.leaf(&vec![0; len]))?)),
        whereabouts: place(),
        lock: 0,
        readable: true,
        writable: true,
        append: false,
        nonblocking: false,
        offset: 0,
        listed: None,
    };
    let descriptors = vec![(0, 0, false)];
    let saved = SavedDescriptors { files: vec![file], descriptors, folder: place(), umask: 0 };
    let (console, pipes) = (&Console::default(), &mut HashMap::new());
    saved.reopen(Reopening { system, console, links: &links, pipes, replacement: None })
}

#[test]
fn a_saved_descriptor_that_does_not_fit_its_file_is_stale() {
    let error = |kind, path| {
        let open = reopen(kind, Some(path), 0).unwrap();
        assert!(open.system.tree.lock().entries(open.folder(), None).is_ok());
        open.ino(0_u32).err()
    };
    assert_eq!(error(|_| SavedKind::Null, "/dev/null"), None);
    // Opening `/dev/fd/0` would open that again, without end.
    assert_eq!(error(|_| SavedKind::Null, "/dev/stdin"), Some(Errno::Stale));
    assert_eq!(error(|_| SavedKind::Stored, "/usr/file"), Some(Errno::Stale));
}

#[test]
fn a_saved_pipe_holds_no_more_than_any_other() {
    let pipe = |unread| SavedKind::Pipe { number: 4, unread, has_met_peer: true };
    assert!(reopen(pipe, None, Pipe::CAPACITY).is_ok());
    assert!(reopen(pipe, None, Pipe::CAPACITY + 1).is_err_and(|error| is_damage(&error)));
}
