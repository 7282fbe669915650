//! A tree as a value in the store. Saving one costs what has changed since the last.
//!
//! Only the user's inodes are saved. The system's come from whichever belljar loads the tree.

mod page;
mod shape;
mod sum;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use imbl::OrdMap;
use imbl::ordmap::DiffItem;
use serde::{Deserialize, Serialize};

use self::sum::FilesSum;
use super::inode::{Shared, Table};
use super::skeleton::{FIRST_FREE, SKELETON};
use super::{Clock, Content, Ino, Quota, Tree, processes};
use crate::store::{Batch, Blob, BlobStore, Links, List, damaged};

/// A tree as it was, and no layer or process in it. Taking one copies nothing.
#[derive(Clone)]
pub struct FrozenTree {
    inodes: Table,
    contents: OrdMap<Ino, Arc<Content>>,
    next_ino: u64,
    used: Quota,
}

/// Each of its contents is as [`page::saved_form`] leaves it.
pub struct SavedTree {
    pub root: Blob,
    tree: FrozenTree,
    pages: BTreeMap<u64, Blob>,
    orphans: BTreeSet<Ino>,
    sum: FilesSum,
}

#[derive(Serialize, Deserialize)]
struct Root {
    next_ino: u64,
    pages: List,
    files_sum: FilesSum,
}

impl Tree {
    pub fn freeze(&self) -> FrozenTree {
        let mut inodes = self.inodes.clone();
        for (ino, _) in self.inodes.range(Ino(processes::FIRST)..) {
            inodes.remove(ino);
        }
        inodes.extend(SKELETON.clone().into_iter().filter(|(_, inode)| inode.0.sealed));
        FrozenTree {
            inodes,
            contents: self.contents.clone(),
            next_ino: self.next_ino,
            used: self.used,
        }
    }
}

impl FrozenTree {
    fn empty() -> Self {
        let (inodes, contents) = (SKELETON.clone(), OrdMap::new());
        Self { inodes, contents, next_ino: FIRST_FREE, used: Quota::default() }
    }

    fn content(&self, ino: Ino) -> &Content {
        self.contents.get(&ino).map_or(Content::EMPTY, Arc::as_ref)
    }

    /// `last` is what this tree was loaded from, or last saved as.
    pub fn save(self, last: Option<&SavedTree>, batch: &mut Batch) -> io::Result<SavedTree> {
        let before = last.map_or_else(Self::empty, |last| last.tree.clone());
        let (mut pages, mut orphans, mut sum) = last
            .map(|last| (last.pages.clone(), last.orphans.clone(), last.sum.clone()))
            .unwrap_or_else(|| (BTreeMap::new(), BTreeSet::new(), FilesSum::default()));
        let changed: BTreeSet<Ino> = (before.inodes.diff(&self.inodes))
            .map(|difference| match difference {
                DiffItem::Add(ino, _) | DiffItem::Remove(ino, _) => *ino,
                DiffItem::Update { new: (ino, _), .. } => *ino,
            })
            .collect();

        let mut tree = Self { contents: before.contents.clone(), ..self.clone() };
        for &ino in &changed {
            match self.contents.get(&ino) {
                Some(content) => tree.contents.insert(ino, page::saved_form(content, batch)?),
                None => tree.contents.remove(&ino),
            };
            orphans.remove(&ino);
            orphans.extend(tree.inodes.get(&ino).filter(|it| it.0.links.is_empty()).map(|_| ino));
        }
        sum.update(&before, &tree, &changed)?;

        // The skeleton's page is always there, so that equal trees have equal roots.
        let first = SKELETON.keys().filter(|_| last.is_none());
        for number in changed.iter().chain(first).map(page::number).collect::<BTreeSet<_>>() {
            match page::save(&tree, number, batch)? {
                Some(page) => pages.insert(number, page),
                None => pages.remove(&number),
            };
        }
        let mut links = Links::default();
        let listed: Vec<_> = pages.iter().map(|(number, page)| (*number, page.clone())).collect();
        let list = links.add_list(batch, &listed)?;
        let root = Root { next_ino: tree.next_ino, pages: list, files_sum: sum };
        Ok(SavedTree { root: batch.node(&root, links)?, tree, pages, orphans, sum: root.files_sum })
    }
}

impl SavedTree {
    pub fn load(root: Blob) -> io::Result<Self> {
        let (Root { next_ino, pages, files_sum }, links) = root.open()?;
        let pages: BTreeMap<_, _> = links.list(&pages)?.into_iter().collect();
        let (mut tree, mut inodes) =
            (FrozenTree { next_ino, ..FrozenTree::empty() }, BTreeMap::new());
        for (number, page) in &pages {
            for (ino, inode, content) in page::load(page)? {
                tree.contents.extend(content.map(|content| (ino, Arc::new(content))));
                if page::number(&ino) != *number || inodes.insert(ino, inode).is_some() {
                    return Err(damaged("a saved file is out of place"));
                }
            }
        }
        tree.used = shape::assemble(&mut inodes, next_ino)?;
        let orphans = inodes.iter().filter(|(_, it)| it.links.is_empty()).map(|it| *it.0).collect();
        tree.inodes.extend(inodes.into_iter().map(|(ino, inode)| (ino, Shared(Arc::new(inode)))));
        Ok(Self { root, tree, pages, orphans, sum: files_sum })
    }

    /// Covers names, modes, link targets and contents, and nothing else.
    pub fn files_hash(&self) -> blake3::Hash {
        self.sum.hash()
    }

    pub fn thaw(&self, quota: Quota, clock: Clock, blobs: BlobStore) -> Tree {
        let FrozenTree { inodes, contents, next_ino, used } = self.tree.clone();
        let orphans = self.orphans.iter().copied().collect();
        Tree { contents, used, orphans, ..Tree::around(inodes, next_ino, quota, clock, blobs) }
    }
}
