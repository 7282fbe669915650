//! The node that holds one run of inode numbers. Its types are part of the store's format.

use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::FrozenTree;
use crate::store::{Batch, Blob, Links, List, damaged};
use crate::vfs::inode::{Body, Directory, Inode, Link};
use crate::vfs::{Content, Ino};

const INODES_IN_PAGE: u64 = 32;

/// A file up to this size is kept in its page, and not as a blob.
pub(super) const INLINE: u64 = 256;

#[derive(Serialize, Deserialize)]
struct SavedInode {
    ino: u64,
    mode: u16,
    accessed: u64,
    modified: u64,
    changed: u64,
    /// Each is a folder, and the name in it.
    names: Vec<(u64, String)>,
    body: SavedBody,
}

#[derive(Serialize, Deserialize)]
enum SavedBody {
    SmallFile(ByteBuf),
    File { size: u64, chunks: List },
    Folder,
    Symlink(String),
    Fifo,
}

pub(super) fn number(ino: &Ino) -> u64 {
    ino.0 / INODES_IN_PAGE
}

/// A small file in RAM, and any other as blobs.
pub(super) fn saved_form(content: &Content, batch: &mut Batch) -> io::Result<Arc<Content>> {
    let is_small = content.size() <= INLINE;
    Ok(Arc::new(if is_small {
        Content::from_bytes(content.to_vec()?)
    } else {
        content.saved(batch)?
    }))
}

/// None if the page has none of the user's inodes.
pub(super) fn save(tree: &FrozenTree, number: u64, batch: &mut Batch) -> io::Result<Option<Blob>> {
    let (mut saved, mut links) = (Vec::new(), Links::default());
    let numbers = Ino(number * INODES_IN_PAGE)..Ino((number + 1) * INODES_IN_PAGE);
    for (&ino, inode) in tree.inodes.range(numbers).filter(|(_, inode)| !inode.0.sealed) {
        let Inode { mode, accessed, modified, changed, .. } = *inode.0;
        let body = match &inode.0.body {
            Body::File(..=INLINE) => SavedBody::SmallFile(tree.content(ino).to_vec()?.into()),
            &Body::File(size) => {
                SavedBody::File { size, chunks: links.add_list(batch, &tree.content(ino).blobs())? }
            }
            Body::Directory(_) => SavedBody::Folder,
            Body::Symlink(target) => SavedBody::Symlink(target.to_string()),
            Body::Fifo => SavedBody::Fifo,
            Body::Device(_) => unreachable!("devices are sealed"),
        };
        let names = inode.0.links.iter().map(|it| (it.parent.0, it.name.to_string())).collect();
        saved.push(SavedInode { ino: ino.0, mode, accessed, modified, changed, names, body });
    }
    (!saved.is_empty()).then(|| batch.node(&saved, links)).transpose()
}

/// Folders come back empty.
pub(super) fn load(page: &Blob) -> io::Result<Vec<(Ino, Inode, Option<Content>)>> {
    let (saved, links): (Vec<SavedInode>, _) = page.open()?;
    let load = |SavedInode { ino, mode, accessed, modified, changed, names, body }| {
        let file = |content: Content| (Body::File(content.size()), Some(content));
        let (body, content) = match body {
            SavedBody::SmallFile(bytes) if bytes.len() as u64 > INLINE => {
                return Err(damaged("a small file is too large"));
            }
            SavedBody::SmallFile(bytes) => file(Content::from_bytes(bytes.into_vec())),
            SavedBody::File { size, chunks } => {
                file(Content::from_blobs(size, links.list(&chunks)?)?)
            }
            SavedBody::Folder => (Body::Directory(Directory::default()), None),
            SavedBody::Symlink(target) => (Body::Symlink(target.into()), None),
            SavedBody::Fifo => (Body::Fifo, None),
        };
        let link = |(parent, name): (u64, String)| Link { parent: Ino(parent), name: name.into() };
        let links = names.into_iter().map(link).collect();
        Ok((
            Ino(ino),
            Inode { mode, accessed, changed, links, ..Inode::new(body, modified) },
            content,
        ))
    };
    saved.into_iter().map(load).collect()
}
