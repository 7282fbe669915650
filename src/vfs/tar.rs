//! A tree's `/home/user` as a tar archive, made a piece at a time as it is asked for.

use std::collections::HashMap;
use std::io;

use ::tar::{Builder, EntryType, Header};

use super::inode::{Body, Link};
use super::{CHUNK, HOME, Ino, LastBlob, Name, ROOT, Tree};

const BLOCK: usize = 512;
const PIECE: usize = 8 * CHUNK;

pub struct TarStream {
    tree: Tree,
    /// The folders that are being listed, each with the last name that it gave.
    folders: Vec<(Ino, Option<Name>)>,
    /// The file whose contents come next, and how far they have got.
    file: Option<(Ino, u64)>,
    /// Where each file that has several names was written.
    written_at: HashMap<Ino, Link>,
}

impl TarStream {
    pub fn of_home(tree: Tree) -> Self {
        let home = tree.resolve(ROOT, HOME, false).expect("its parent is sealed");
        Self { tree, folders: vec![(home, None)], file: None, written_at: HashMap::new() }
    }

    /// Empty at the end.
    pub fn next_piece(&mut self) -> io::Result<Vec<u8>> {
        let mut piece = Vec::new();
        while piece.len() < PIECE && !self.folders.is_empty() {
            match self.file.take() {
                Some((ino, offset)) => self.add_contents(ino, offset, &mut piece)?,
                None => self.add_entry(&mut piece)?,
            }
        }
        Ok(piece)
    }

    fn add_contents(&mut self, ino: Ino, offset: u64, piece: &mut Vec<u8>) -> io::Result<()> {
        let (content, start) = (self.tree.content(ino).map_err(io::Error::other)?, piece.len());
        piece.resize(
            start + CHUNK.min((content.size() - offset) as usize).next_multiple_of(BLOCK),
            0,
        );
        let end =
            offset + content.read(offset, &mut piece[start..], &mut LastBlob::default())? as u64;
        self.file = (end < content.size()).then_some((ino, end));
        Ok(())
    }

    fn add_entry(&mut self, piece: &mut Vec<u8>) -> io::Result<()> {
        let (folder, last) = self.folders.last_mut().expect("the archive has not ended");
        let next = self.tree.entries(*folder, last.as_deref()).map_err(io::Error::other)?.next();
        let Some((name, ino)) = next else {
            self.folders.pop();
            piece.extend([0; 2 * BLOCK].iter().filter(|_| self.folders.is_empty()));
            return Ok(());
        };
        *last = Some(name.clone());
        let link = Link { parent: *folder, name: name.clone() };
        let (inode, mut path) = (self.tree.inode(ino), self.path_of(&link));

        let (kind, target) = match (&inode.body, self.written_at.get(&ino)) {
            (_, Some(first)) => (EntryType::Link, Some(self.path_of(first))),
            (Body::File(_), _) => (EntryType::Regular, None),
            (Body::Directory(_), _) => (EntryType::Directory, None),
            (Body::Symlink(target), _) => (EntryType::Symlink, Some(target.to_string())),
            (Body::Fifo | Body::Device(_), _) => (EntryType::Fifo, None),
        };
        if kind.is_dir() {
            path.push('/');
            self.folders.push((ino, None));
        } else if kind.is_file() {
            self.file = Some((ino, 0));
            self.written_at.extend((inode.links.len() > 1).then_some((ino, link)));
        }

        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        // Whoever unpacks this did not choose to run a guest's file as its owner.
        header.set_mode(u32::from(inode.mode) & 0o1777);
        header.set_uid(1000);
        header.set_gid(1000);
        header.set_mtime(inode.modified / 1_000_000_000);
        header.set_size(if kind.is_file() { inode.size() } else { 0 });
        let mut builder = Builder::new(Vec::new());
        match target {
            // Only for a long target, since this tidies a short one's dots and slashes away.
            Some(target) if header.set_link_name_literal(&target).is_err() => {
                builder.append_link(&mut header, path, target)?
            }
            _ => builder.append_data(&mut header, path, io::empty())?,
        }
        piece.append(builder.get_mut());
        Ok(())
    }

    /// From `/home/user`, however long.
    fn path_of(&self, link: &Link) -> String {
        let parent = |link: &&Link| {
            let folder = Some(link.parent).filter(|folder| *folder != self.folders[0].0)?;
            self.tree.inode(folder).links.first()
        };
        let mut names: Vec<_> =
            std::iter::successors(Some(link), parent).map(|it| &*it.name).collect();
        names.reverse();
        names.join("/")
    }
}
