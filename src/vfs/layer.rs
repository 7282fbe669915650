//! Read-only folders under `/usr`, which runtimes bring and every sandbox shares.
//!
//! On disk a layer is an index of its entries, parents first, and one file of their contents.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use super::inode::{Body, Directory, Inode, Link};
use super::tree::USR;
use super::{CHUNK, Clock, Content, Ino, LastBlob, Name, Tree};

const INDEX: &str = "layer.json";
const PACK: &str = "layer.pack";

/// The position of its parent, its name, and its size unless it is a folder.
type IndexEntry = (usize, String, Option<u64>);

pub struct Layer {
    first: Ino,
    inodes: Vec<Inode>,
    contents: Vec<Content>,
}

impl Layer {
    /// `number` sets the layer's inode numbers apart: it is not 0, and no other layer has it.
    pub fn load(folder: &Path, number: u8) -> io::Result<Self> {
        let index: Vec<IndexEntry> = serde_json::from_slice(&std::fs::read(folder.join(INDEX))?)?;
        let pack = Arc::new(File::open(folder.join(PACK))?);
        let first = u64::from(number) << 40;
        let mut inodes: Vec<Inode> = Vec::with_capacity(index.len());
        let mut contents = Vec::with_capacity(index.len());
        let mut offset = 0;
        for (parent, name, size) in index {
            let name = Name::from(name);
            let ino = Ino(first + inodes.len() as u64);
            let parent = match inodes.get_mut(parent).map(|inode| &mut inode.body) {
                Some(Body::Directory(directory)) => {
                    directory.entries.insert(name.clone(), ino);
                    directory.subdirectories += u64::from(size.is_none());
                    Ino(first + parent as u64)
                }
                _ => USR,
            };
            let body = size.map_or_else(|| Body::Directory(Directory::default()), Body::File);
            contents.push(Content::packed(&pack, offset, size.unwrap_or(0)));
            offset += size.unwrap_or(0);
            let links = vec![Link { parent, name }];
            inodes.push(Inode { sealed: true, links, ..Inode::new(body, Clock::FIXED) });
        }
        if inodes.is_empty() || offset != pack.metadata()?.len() {
            return Err(io::Error::other(format!("{PACK} does not match {INDEX}")));
        }
        Ok(Self { first: Ino(first), inodes, contents })
    }

    pub(super) fn inode(&self, ino: Ino) -> Option<&Inode> {
        self.inodes.get(self.position(ino)?)
    }

    pub(super) fn content(&self, ino: Ino) -> Option<&Content> {
        self.contents.get(self.position(ino)?)
    }

    fn position(&self, ino: Ino) -> Option<usize> {
        ino.0.checked_sub(self.first.0)?.try_into().ok()
    }
}

impl Tree {
    pub fn mount(&mut self, layer: &Arc<Layer>) {
        if self.layers.iter().all(|mounted| mounted.first != layer.first) {
            let usr = self.change_directory(USR);
            usr.entries.insert(layer.inodes[0].links[0].name.clone(), layer.first);
            usr.subdirectories += 1;
            self.layers.push(layer.clone());
        }
    }

    /// Lets a runtime that is being built fill its folder under `/usr`.
    pub fn unseal_usr(&mut self) {
        self.inode_mut(USR).sealed = false;
    }

    /// Writes the one folder under `/usr` as a layer.
    pub fn save_layer(&self, folder: &Path) -> io::Result<()> {
        let mut pack = BufWriter::new(File::create(folder.join(PACK))?);
        let mut index: Vec<IndexEntry> = Vec::new();
        let mut buffer = vec![0; CHUNK];
        let children = |parent, position| {
            let entries = self.entries(parent, None).into_iter().flatten();
            entries.map(move |(name, ino)| (position, name.to_string(), ino))
        };
        let mut pending: Vec<_> = children(USR, 0).collect();
        while let Some((parent, name, ino)) = pending.pop() {
            pending.extend(children(ino, index.len()));
            let content = self.content(ino).ok();
            index.push((parent, name, content.map(Content::size)));
            let Some(content) = content else { continue };
            for offset in (0..content.size()).step_by(CHUNK) {
                let len = content.read(offset, &mut buffer, &mut LastBlob::default())?;
                pack.write_all(&buffer[..len])?;
            }
        }
        pack.flush()?;
        std::fs::write(folder.join(INDEX), serde_json::to_vec(&index)?)
    }
}
