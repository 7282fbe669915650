//! Keeps an inode that has no name, or may lose it, for someone who is not a process.

use crate::guest::SharedTree;
use crate::vfs::Ino;

/// Of an inode that the tree has opened. Dropping it takes the tree's lock.
pub(super) struct Hold {
    pub tree: SharedTree,
    pub ino: Ino,
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.tree.lock().close(self.ino);
    }
}
