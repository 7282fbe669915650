//! `files_hash`, kept up to date at the cost of what changed.
//!
//! Each path is hashed with what is at it, to 1024 numbers of 16 bits, and these are summed (the
//! LtHash construction). So a change subtracts the old entries and adds the new, in any order, and
//! the result owes nothing to inode numbers or to history.

use std::collections::{BTreeSet, HashMap};
use std::io;

use blake3::{Hash, Hasher};
use serde::{Deserialize, Serialize};

use super::FrozenTree;
use super::page::INLINE;
use crate::vfs::Ino;
use crate::vfs::inode::{Body, Inode, Link};

const LANES: usize = 1024;

/// An empty sandbox's is all zeros.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FilesSum(Vec<u16>);

impl Default for FilesSum {
    fn default() -> Self {
        Self(vec![0; LANES])
    }
}

impl FilesSum {
    pub fn update(
        &mut self,
        before: &FrozenTree,
        after: &FrozenTree,
        changed: &BTreeSet<Ino>,
    ) -> io::Result<()> {
        let affected = with_contents_of_moved_folders(before, after, changed);
        self.apply(before, &affected, u16::wrapping_sub)?;
        self.apply(after, &affected, u16::wrapping_add)
    }

    pub fn hash(&self) -> Hash {
        blake3::hash(
            self.0.iter().map(|lane| lane.to_le_bytes()).collect::<Vec<_>>().as_flattened(),
        )
    }

    fn apply(
        &mut self,
        tree: &FrozenTree,
        inos: &BTreeSet<Ino>,
        combine: fn(u16, u16) -> u16,
    ) -> io::Result<()> {
        let mut folders = HashMap::new();
        for (ino, inode) in inos.iter().filter_map(|ino| Some((*ino, &tree.inodes.get(ino)?.0))) {
            let description = describe(tree, ino, inode)?;
            for link in &inode.links {
                let mut entry = Hasher::new_keyed(path_hash(tree, link, &mut folders).as_bytes());
                let mut terms = [[0; 2]; LANES];
                entry.update(description.as_bytes()).finalize_xof().fill(terms.as_flattened_mut());
                for (lane, term) in self.0.iter_mut().zip(terms) {
                    *lane = combine(*lane, u16::from_le_bytes(term));
                }
            }
        }
        Ok(())
    }
}

fn with_contents_of_moved_folders(
    before: &FrozenTree,
    after: &FrozenTree,
    changed: &BTreeSet<Ino>,
) -> BTreeSet<Ino> {
    let has_moved = |ino: &Ino| {
        let both = before.inodes.get(ino).zip(after.inodes.get(ino));
        both.is_some_and(|(old, new)| old.0.links != new.0.links)
    };
    let mut pending: Vec<_> = changed.iter().copied().filter(has_moved).collect();
    let mut moved = BTreeSet::new();
    while let Some(ino) = pending.pop() {
        let folder = after.inodes[&ino].0.directory().filter(|_| !moved.contains(&ino));
        pending.extend(folder.into_iter().flat_map(|folder| folder.entries.values()));
        moved.insert(ino);
    }
    moved.union(changed).copied().collect()
}

/// Stands for the absolute path, which may be too long to spell out.
fn path_hash(tree: &FrozenTree, link: &Link, folders: &mut HashMap<Ino, Hash>) -> Hash {
    let below =
        |folder: Hash, link: &Link| blake3::keyed_hash(folder.as_bytes(), link.name.as_bytes());
    let (mut unknown, mut folder) = (Vec::new(), link.parent);
    let mut hash = loop {
        match (folders.get(&folder), tree.inodes[&folder].0.links.first()) {
            (Some(known), _) => break *known,
            (None, None) => break Hash::from([0; 32]),
            (None, Some(link)) => unknown.push((std::mem::replace(&mut folder, link.parent), link)),
        }
    };
    for (folder, link) in unknown.into_iter().rev() {
        hash = below(hash, link);
        folders.insert(folder, hash);
    }
    below(hash, link)
}

fn describe(tree: &FrozenTree, ino: Ino, inode: &Inode) -> io::Result<Hash> {
    let mut hasher = Hasher::new();
    hasher.update(&inode.mode.to_le_bytes());
    match &inode.body {
        Body::File(..=INLINE) => hasher.update(b"s").update(&tree.content(ino).to_vec()?),
        Body::File(size) => tree
            .content(ino)
            .blobs()
            .into_iter()
            .fold(hasher.update(b"f").update(&size.to_le_bytes()), |hasher, (at, blob)| {
                hasher.update(&at.to_le_bytes()).update(blob.hash().as_bytes())
            }),
        Body::Directory(_) => hasher.update(b"d"),
        Body::Symlink(target) => hasher.update(b"l").update(target.as_bytes()),
        Body::Fifo | Body::Device(_) => hasher.update(b"p"),
    };
    Ok(hasher.finalize())
}
