//! Saved trees that are already in memory, so that a fork shares its parent's and reads nothing.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::store::Blob;
use crate::vfs::SavedTree;

#[derive(Default)]
pub(super) struct Trees(Mutex<HashMap<blake3::Hash, Weak<SavedTree>>>);

impl Trees {
    pub fn load(&self, root: &Blob) -> io::Result<Arc<SavedTree>> {
        let known = self.0.lock().get(&root.hash()).and_then(Weak::upgrade);
        known.map_or_else(|| Ok(self.share(SavedTree::load(root.clone())?)), Ok)
    }

    pub fn share(&self, tree: SavedTree) -> Arc<SavedTree> {
        let (mut known, tree) = (self.0.lock(), Arc::new(tree));
        // Only when it would otherwise grow, so that this costs little for each.
        if known.len() == known.capacity() {
            known.retain(|_, tree| tree.strong_count() > 0);
        }
        known.insert(tree.root.hash(), Arc::downgrade(&tree));
        tree
    }
}
