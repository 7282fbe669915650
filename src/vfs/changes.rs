//! Lists the regular files that differ between two moments, at the cost of what changed.

use std::collections::BTreeMap;

use imbl::ordmap::DiffItem;

use super::inode::{Body, Inode, Link, Table};
use super::{Ino, Tree};

/// Guests can nest folders without end, so the paths that one comparison builds are bounded.
const PATH_BYTES: usize = 32 << 20;

/// A tree as it was. Taking one copies nothing.
pub struct Snapshot(Table);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    Created,
    Modified,
    Deleted,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Change {
    pub path: String,
    pub kind: ChangeKind,
    pub size: u64,
}

impl Tree {
    pub fn snapshot(&self) -> Snapshot {
        Snapshot(self.inodes.clone())
    }
}

impl Snapshot {
    /// In order of path, or `None` if the paths are too many to list.
    pub fn changes_since(&self, earlier: &Self) -> Option<Vec<Change>> {
        let (mut before, mut after) = (Side::new(&earlier.0), Side::new(&self.0));
        for difference in earlier.0.diff(&self.0) {
            match difference {
                DiffItem::Add(ino, new) => after.note(*ino, &new.0, false)?,
                DiffItem::Remove(ino, old) => before.note(*ino, &old.0, false)?,
                DiffItem::Update { old: (ino, old), new: (_, new) } => {
                    let moved = old.0.links != new.0.links;
                    before.note(*ino, &old.0, moved)?;
                    after.note(*ino, &new.0, moved)?;
                }
            }
        }
        let mut changes = Vec::new();
        for (path, new) in after.files {
            let kind = match before.files.remove(&path) {
                None => ChangeKind::Created,
                Some(old) if old != new => ChangeKind::Modified,
                Some(_) => continue,
            };
            changes.push(Change { path, kind, size: new.size });
        }
        let deleted = |path| Change { path, kind: ChangeKind::Deleted, size: 0 };
        changes.extend(before.files.into_keys().map(deleted));
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Some(changes)
    }
}

#[derive(PartialEq)]
struct Version {
    ino: Ino,
    revision: u64,
    size: u64,
}

/// The files, at one of the two moments, that may have changed.
struct Side<'a> {
    table: &'a Table,
    files: BTreeMap<String, Version>,
    budget: usize,
}

impl<'a> Side<'a> {
    fn new(table: &'a Table) -> Self {
        Self { table, files: BTreeMap::new(), budget: PATH_BYTES }
    }

    /// Notes a file under each of its names, or all that is inside a folder that moved.
    fn note(&mut self, ino: Ino, inode: &Inode, moved: bool) -> Option<()> {
        if inode.sealed || !moved && !matches!(inode.body, Body::File(_)) {
            return Some(());
        }
        let mut pending = Vec::new();
        for link in &inode.links {
            pending.push((self.path_of(link)?, ino));
        }
        while let Some((path, ino)) = pending.pop() {
            let inode = &self.table[&ino].0;
            match &inode.body {
                &Body::File(size) => {
                    let version = Version { ino, revision: inode.revision, size };
                    self.files.insert(path, version);
                }
                Body::Directory(directory) => {
                    for (name, child) in &directory.entries {
                        self.spend(path.len() + name.len() + 1)?;
                        pending.push((format!("{path}/{name}"), *child));
                    }
                }
                Body::Symlink(_) | Body::Fifo | Body::Device(_) => {}
            }
        }
        Some(())
    }

    fn path_of(&mut self, link: &Link) -> Option<String> {
        let mut names = Vec::new();
        let mut next = Some(link);
        while let Some(link) = next {
            self.spend(link.name.len() + 1)?;
            names.push(&*link.name);
            next = self.table[&link.parent].0.links.first();
        }
        Some(names.into_iter().rev().flat_map(|name| ["/", name]).collect())
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.budget = self.budget.checked_sub(bytes)?;
        Some(())
    }
}
