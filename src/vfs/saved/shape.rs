//! Joins loaded inodes into a tree, and refuses any that no run of calls could have made.
//!
//! A hash shows only that bytes are as they were written. What is checked here is what the rest of
//! the tree takes for granted, such as that a walk to the root ends.

use std::collections::BTreeMap;
use std::io;

use crate::store::damaged;
use crate::vfs::inode::{Body, Inode};
use crate::vfs::resolve::{check_path, is_entry_name};
use crate::vfs::skeleton::{FIRST_FREE, SKELETON};
use crate::vfs::{Ino, Quota};

/// Half of the first layer's number, which leaves room for more.
const MOST_INODES: u64 = 1 << 39;

pub(super) type Inodes = BTreeMap<Ino, Inode>;

/// Gives what they count against the quotas.
pub(super) fn assemble(inodes: &mut Inodes, next_ino: u64) -> io::Result<Quota> {
    if !(FIRST_FREE..MOST_INODES).contains(&next_ino)
        || !inodes.iter().all(|(ino, inode)| ino.0 < next_ino && is_possible(*ino, inode))
    {
        return Err(damaged("a saved file has a number, a name or a kind that it cannot have"));
    }
    fill_folders(inodes)?;
    if !is_connected(inodes) {
        return Err(damaged("a saved folder cannot be reached"));
    }
    let mut used = Quota::default();
    for (_, inode) in inodes.range(Ino(FIRST_FREE)..) {
        used.bytes = used.bytes.saturating_add(inode.size());
        used.files += inode.weight() + inode.links.len().saturating_sub(1) as u64;
    }
    i64::try_from(used.bytes).map(|_| used).map_err(|_| damaged("the saved files are too large"))
}

fn is_possible(ino: Ino, inode: &Inode) -> bool {
    if ino.0 < FIRST_FREE {
        let original = SKELETON.get(&ino).map(|shared| &shared.0).filter(|it| !it.sealed);
        return inode.directory().is_some() && original.is_some_and(|it| it.links == inode.links);
    }
    let is_body_possible = match &inode.body {
        Body::Directory(_) => inode.links.len() <= 1,
        Body::Symlink(target) => check_path(target).is_ok(),
        _ => true,
    };
    is_body_possible && inode.links.iter().all(|link| is_entry_name(&link.name))
}

/// A folder's entries are not saved, since each inode has its names. So a change to a large folder
/// rewrites no more than one to a small folder.
fn fill_folders(inodes: &mut Inodes) -> io::Result<()> {
    let names = inodes.range(Ino(FIRST_FREE)..).flat_map(|(ino, inode)| {
        inode.links.iter().map(|link| (link.clone(), *ino, inode.directory().is_some()))
    });
    for (link, ino, is_folder) in names.collect::<Vec<_>>() {
        let Some(Body::Directory(folder)) = inodes.get_mut(&link.parent).map(|it| &mut it.body)
        else {
            return Err(damaged("a saved file is in no folder"));
        };
        if folder.entries.insert(link.name, ino).is_some() {
            return Err(damaged("two saved files have one name"));
        }
        folder.subdirectories += u64::from(is_folder);
    }
    Ok(())
}

/// Whether every name is under the skeleton. A folder has at most one, so the walk meets no ring.
fn is_connected(inodes: &Inodes) -> bool {
    let mut pending: Vec<_> = inodes.range(..Ino(FIRST_FREE)).map(|(ino, _)| ino).collect();
    let mut reached = pending.len();
    while let Some(ino) = pending.pop() {
        if let Some(folder) = inodes[ino].directory() {
            reached += folder.entries.len();
            pending.extend(folder.entries.values());
        }
    }
    reached == inodes.values().map(|inode| inode.links.len()).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vfs::inode::{Directory, Link};

    const TMP: u64 = 7;

    fn folder() -> Body {
        Body::Directory(Directory::default())
    }

    /// Beside `/tmp`, and `/tmp/a`, whose number is 1024.
    fn assembles(ino: u64, body: Body, names: &[(u64, &str)]) -> bool {
        let inode = |body, names: &[(u64, &str)]| {
            let links = names.iter().map(|it| Link { parent: Ino(it.0), name: it.1.into() });
            Inode { links: links.collect(), ..Inode::new(body, 0) }
        };
        let mut inodes = Inodes::from([
            (Ino(TMP), inode(folder(), &[(1, "tmp")])),
            (Ino(1024), inode(folder(), &[(TMP, "a")])),
        ]);
        inodes.insert(Ino(ino), inode(body, names));
        assemble(&mut inodes, 1026).is_ok()
    }

    #[test]
    fn a_saved_name_is_one_step_down_and_is_not_shared() {
        assert!(assembles(1025, Body::Fifo, &[(TMP, "..."), (1024, "a")]));
        for name in ["", ".", "..", "../b", "/b", "b\0", &"b".repeat(256), "a"] {
            assert!(!assembles(1025, Body::Fifo, &[(TMP, name)]), "{name}");
        }
    }

    #[test]
    fn saved_folders_make_a_tree() {
        assert!(assembles(1025, folder(), &[]));
        assert!(!assembles(1025, folder(), &[(1025, "in itself")]));
        assert!(!assembles(1024, folder(), &[(TMP, "a"), (1024, "and in itself")]));
    }

    #[test]
    fn a_saved_inode_cannot_stand_in_for_the_systems_or_for_a_later_one() {
        assert!(!assembles(1, folder(), &[]));
        assert!(!assembles(TMP, folder(), &[(1024, "tmp")]));
        assert!(!assembles(1026, folder(), &[(TMP, "b")]));
    }

    #[test]
    fn saved_sizes_cannot_overflow_the_accounts() {
        assert!(assembles(1025, Body::File(1 << 50), &[(TMP, "b")]));
        assert!(!assembles(1025, Body::File(u64::MAX), &[(TMP, "b")]));
    }
}
