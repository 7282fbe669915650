//! Checks a tree against its invariants, by a walk that trusts none of its accounts.

use std::collections::HashMap;

use crate::vfs::inode::{Body, Link};
use crate::vfs::processes::is_of_process;
use crate::vfs::skeleton::{FIRST_FREE, SKELETON};
use crate::vfs::{Ino, Quota, ROOT, Tree};

impl Tree {
    pub fn audit(&self) {
        let mut names = HashMap::<Ino, usize>::from([(ROOT, 0)]);
        let mut folders = vec![ROOT];
        while let Some(parent) = folders.pop() {
            let (directory, listed) = (self.inode(parent).directory().unwrap(), folders.len());
            for (name, &ino) in &directory.entries {
                let is_odd = matches!(&**name, "" | "." | "..") || name.contains(['/', '\0']);
                assert!(!is_odd && name.len() < 256, "an entry is named {name:?}");
                let (inode, count) = (self.inode(ino), names.entry(ino).or_default());
                assert!(inode.links.contains(&Link { parent, name: name.clone() }), "{name}");
                *count += 1;
                assert!(*count == 1 || inode.directory().is_none(), "a folder has two names");
                folders.extend(inode.directory().map(|_| ino));
            }
            assert_eq!(directory.subdirectories, (folders.len() - listed) as u64);
        }

        let mut used = Quota::default();
        for (&ino, inode) in &self.inodes {
            let inode = &inode.0;
            assert_eq!(
                inode.links.len(),
                names.get(&ino).copied().unwrap_or(0),
                "names of {ino:?}"
            );
            let is_held = self.open_counts.contains_key(&ino) || self.orphans.contains(&ino);
            assert!(is_held || !self.is_removed(ino), "{ino:?} has leaked");
            if let Body::File(size) = inode.body {
                assert_eq!(size, self.content(ino).unwrap().size());
            }
            if ino.0 >= FIRST_FREE && !is_of_process(ino) {
                assert!(ino.0 < self.next_ino, "{ino:?} would be given out again");
                used.bytes = used.bytes.checked_add(inode.size()).unwrap();
                used.files += inode.weight() + inode.links.len().saturating_sub(1) as u64;
            }
        }
        assert_eq!(used, self.used);
        for (ino, original) in SKELETON.iter() {
            let (now, original) = (self.inode(*ino), &original.0);
            assert!(now.links == original.links && now.sealed == original.sealed, "{ino:?}");
            assert_eq!(now.file_type(), original.file_type());
            assert!(original.links.is_empty() || names.contains_key(ino), "{ino:?} is hidden");
        }
    }

    pub fn assert_nothing_is_open(&self) {
        assert!(self.open_counts.is_empty() && self.locks.is_empty());
        assert!(!self.inodes.keys().copied().any(is_of_process));
    }
}
