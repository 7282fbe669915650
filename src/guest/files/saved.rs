//! What a context has open, as a value. Its types are part of the store's format.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::descriptors::{MAX_OPEN, Slot};
use super::open_file::{Node, State};
use super::{Descriptors, Kind, OpenFile};
use crate::guest::System;
use crate::guest::console::{Console, Stream};
use crate::guest::system::Pipe;
use crate::store::{Batch, Link, Links, damaged};
use crate::vfs::{Device, FileType, Ino, Lock, OpenOptions, ROOT};

const LOCKS: [Lock; 4] = [Lock::None, Lock::Shared, Lock::Reserved, Lock::Exclusive];
const STREAMS: [Stream; 3] = [Stream::Input, Stream::Output, Stream::Errors];

#[derive(Serialize, Deserialize)]
pub struct SavedDescriptors {
    files: Vec<SavedFile>,
    /// Each is a number, a position in `files`, and whether it is closed on `exec`.
    descriptors: Vec<(u32, usize, bool)>,
    folder: Option<Whereabouts>,

    umask: u16,
}

#[derive(Serialize, Deserialize)]
struct SavedFile {
    kind: SavedKind,
    whereabouts: Option<Whereabouts>,
    lock: usize,
    readable: bool,
    writable: bool,
    append: bool,
    nonblocking: bool,
    offset: u64,
    listed: Option<(u64, String)>,
}

#[derive(Serialize, Deserialize)]
enum SavedKind {
    Stored,
    Null,
    Zero,
    Random,
    Text(Link),
    Stale,
    Pipe { number: u64, unread: Link, has_met_peer: bool },
    Stream(usize),
}

#[derive(Serialize, Deserialize)]
enum Whereabouts {
    Users(u64),
    /// The system's inodes are numbered by whichever belljar loads them.
    Systems(String),
}

/// The tree is not the one that a context was saved with, so its inode numbers mean nothing.
#[derive(Clone, Serialize, Deserialize)]
pub struct Replacement {
    /// The path of its working folder in the old tree.
    pub folder: Option<String>,
}

/// The user's inodes that a context has open.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OpenInodes {
    pub files: Vec<u64>,
    pub folder: Option<u64>,
}

/// What one context's files are opened again with.
pub struct Reopening<'a> {
    pub system: &'a Arc<System>,
    pub console: &'a Console,
    pub links: &'a Links,
    /// By number. Contexts may share them.
    pub pipes: &'a mut HashMap<u64, Arc<Pipe>>,
    pub replacement: Option<&'a Replacement>,
}

impl SavedDescriptors {
    pub fn of(open: &Descriptors, batch: &mut Batch, links: &mut Links) -> io::Result<Self> {
        let (mut files, mut descriptors, mut positions) = (Vec::new(), Vec::new(), HashMap::new());
        for (number, slot) in (0..).zip(&open.table) {
            let Some(Slot { file, close_on_exec }) = slot else { continue };
            let position = *positions.entry(Arc::as_ptr(file)).or_insert(files.len());
            if position == files.len() {
                files.push(SavedFile::of(file, &open.system, batch, links)?);
            }
            descriptors.push((number, position, *close_on_exec));
        }

        let folder = Whereabouts::of(open.folder(), &open.system);
        Ok(Self { files, descriptors, folder, umask: open.umask })
    }

    pub fn open_inodes(&self) -> OpenInodes {
        let users = |place: &Option<_>| {
            if let Some(Whereabouts::Users(ino)) = place { Some(*ino) } else { None }
        };
        OpenInodes {
            files: self.files.iter().filter_map(|file| users(&file.whereabouts)).collect(),
            folder: users(&self.folder),
        }
    }

    pub fn reopen(self, mut with: Reopening<'_>) -> io::Result<Descriptors> {
        if self.files.len() > MAX_OPEN as usize {
            return Err(damaged("too many files are open"));
        }
        let mut open = Descriptors { umask: self.umask, ..Descriptors::at_home(with.system) };
        let folder = self.folder.and_then(|folder| folder.open(&with));
        match folder.filter(|node| with.file_type(node) == FileType::Directory) {
            Some(node) => open.folder = OpenFile::new(Kind::Stored, Some(node), true, false),
            // If that is gone too, it is at home.
            None => drop(
                with.replacement
                    .and_then(|it| it.folder.as_ref())
                    .map(|path| open.change_folder(ROOT, path)),
            ),
        }
        let files = self.files.into_iter().map(|file| file.reopen(&mut with));
        let files = files.collect::<io::Result<Vec<_>>>()?;
        for (number, position, close_on_exec) in self.descriptors {
            let file = files.get(position).filter(|_| number < MAX_OPEN);
            open.put(number, file.ok_or_else(|| damaged("a descriptor is out of range"))?.clone());
            let _ = open.close_on_exec(number, Some(close_on_exec));
        }
        Ok(open)
    }
}

impl SavedFile {
    fn of(
        file: &OpenFile,
        system: &System,
        batch: &mut Batch,
        links: &mut Links,
    ) -> io::Result<Self> {
        let kind = match &file.kind {
            Kind::Stored => SavedKind::Stored,
            Kind::Null => SavedKind::Null,
            Kind::Zero => SavedKind::Zero,
            Kind::Random => SavedKind::Random,
            Kind::Stale => SavedKind::Stale,
            Kind::Text(text) => SavedKind::Text(links.add(batch.leaf(text)?)),
            Kind::Pipe(end) => SavedKind::Pipe {
                number: end.pipe.number,
                unread: links.add(batch.leaf(&end.pipe.unread())?),
                has_met_peer: end.has_met_peer(),
            },
            Kind::Stream(_, stream, _) => SavedKind::Stream(*stream as usize),
        };
        let whereabouts = file.node.as_ref().and_then(|node| Whereabouts::of(node.ino, system));
        let lock = file.node.as_ref().map_or(0, |node| *node.lock.lock() as usize);
        let State { append, nonblocking, offset, ref listed } = *file.state.lock();
        let listed = listed.as_ref().map(|(count, name)| (*count, name.to_string()));
        let OpenFile { readable, writable, .. } = *file;
        Ok(Self {
            kind,
            whereabouts,
            lock,
            readable,
            writable,
            append,
            nonblocking,
            offset,
            listed,
        })
    }

    /// Calls take it on trust that what is open is of its inode's kind, and may be written to if it says so.
    fn could_be_open_on(&self, node: &Node, with: &Reopening<'_>) -> bool {
        match (&self.kind, with.file_type(node)) {
            (SavedKind::Stored, FileType::File) => {
                !self.writable || with.system.tree.lock().is_users(node.ino)
            }
            (SavedKind::Stored, FileType::Directory) => !self.writable,
            (SavedKind::Null, FileType::Device(Device::Null))
            | (SavedKind::Zero, FileType::Device(Device::Zero))
            | (SavedKind::Random, FileType::Device(Device::Random))
            | (SavedKind::Text(_), FileType::Device(Device::Report(_)))
            | (SavedKind::Pipe { .. }, FileType::Fifo) => true,
            _ => false,
        }
    }

    fn reopen(self, with: &mut Reopening<'_>) -> io::Result<Arc<OpenFile>> {
        let Self { readable, writable, append, nonblocking, offset, .. } = self;
        let node = self.whereabouts.as_ref().and_then(|whereabouts| whereabouts.open(with));
        let node = node.filter(|node| self.could_be_open_on(node, with));
        let node =
            node.filter(|node| LOCKS.get(self.lock).is_some_and(|it| node.set_lock(*it).is_ok()));
        let kind = match self.kind {
            SavedKind::Text(text) => Kind::Text(with.buffered(text)?.into()),
            SavedKind::Stale => Kind::Stale,
            SavedKind::Stored if node.is_none() => Kind::Stale,
            _ if node.is_none() && self.whereabouts.is_some() => Kind::Stale,
            SavedKind::Stored => Kind::Stored,
            SavedKind::Null => Kind::Null,
            SavedKind::Zero => Kind::Zero,
            SavedKind::Random => Kind::Random,
            SavedKind::Pipe { number, unread, has_met_peer } => {
                let pipe = with.pipe(number, unread, node.as_ref())?;
                Kind::Pipe(pipe.end(readable, writable).having_met_peer(has_met_peer))
            }
            SavedKind::Stream(stream) => {
                let stream =
                    STREAMS.get(stream).ok_or_else(|| damaged("there is no such stream"))?;
                Kind::Stream(with.console.clone(), *stream, None)
            }
        };
        let listed = self.listed.map(|(count, name)| (count, name.into()));
        let state = Mutex::new(State { append, nonblocking, offset, listed });
        Ok(Arc::new(OpenFile { kind, node, readable, writable, state }))
    }
}

impl Reopening<'_> {
    fn file_type(&self, node: &Node) -> FileType {
        self.system.tree.lock().stat(node.ino).file_type
    }

    /// What is in a pipe, or a file of `/proc`, which is smaller.
    fn buffered(&self, link: Link) -> io::Result<Vec<u8>> {
        let bytes = Some(self.links.get(link)?.read()?).filter(|it| it.len() <= Pipe::CAPACITY);
        bytes.ok_or_else(|| damaged("an open file holds too much"))
    }

    fn pipe(&mut self, number: u64, unread: Link, fifo: Option<&Node>) -> io::Result<Arc<Pipe>> {
        let no_room = |_| io::Error::from(io::ErrorKind::OutOfMemory);
        let pipe = match self.pipes.get(&number) {
            Some(pipe) => pipe.clone(),
            None => Pipe::holding(self.system, number, self.buffered(unread)?).map_err(no_room)?,
        };
        self.pipes.insert(number, pipe.clone());
        match fifo {
            Some(fifo) => self.system.fifo(fifo.ino, || Ok(pipe)).map_err(no_room),
            None => Ok(pipe),
        }
    }
}

impl Whereabouts {
    fn of(ino: Ino, system: &System) -> Option<Self> {
        let tree = system.tree.lock();
        if tree.is_users(ino) {
            Some(Self::Users(ino.0))
        } else {
            tree.path_of(ino).ok().map(Self::Systems)
        }
    }

    fn open(&self, with: &Reopening<'_>) -> Option<Node> {
        let mut tree = with.system.tree.lock();
        let opened = match self {
            Self::Users(_) if with.replacement.is_some() => return None,
            Self::Users(ino) => tree.open_saved(Ino(*ino)),
            Self::Systems(path) => tree.open(ROOT, path, OpenOptions::default()),
        };
        opened.ok().map(|ino| Node::new(&with.system.tree, ino))
    }
}
