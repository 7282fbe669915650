//! The nodes of the tree.

use std::sync::Arc;

use imbl::OrdMap;

use super::Report;

pub type Name = Arc<str>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ino(pub u64);

#[derive(Clone)]
pub(super) struct Inode {
    pub body: Body,
    pub mode: u16,
    /// Belongs to the system: guests can change neither it nor its entries.
    pub sealed: bool,
    pub accessed: u64,
    pub modified: u64,
    pub changed: u64,
    /// Counts changes of content or mode, which equal timestamps could hide.
    pub revision: u64,
    /// Every name it has. With these, a changed inode's paths are found without a walk.
    pub links: Vec<Link>,
}

#[derive(Clone)]
pub(super) enum Body {
    /// Only its size: a snapshot of the table must not keep old contents alive.
    File(u64),
    Directory(Directory),
    Symlink(Name),
    Fifo,
    Device(Device),
}

#[derive(Clone, Default)]
pub(super) struct Directory {
    pub entries: OrdMap<Name, Ino>,
    pub subdirectories: u64,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Link {
    pub parent: Ino,
    pub name: Name,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Device {
    Null,
    Zero,
    Random,
    /// Stands for one of the opener's own descriptors.
    Descriptor(u8),
    /// A file of `/proc`, whose text is made when it is opened.
    Report(Report),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileType {
    File,
    Directory,
    Symlink,
    Fifo,
    Device(Device),
}

/// Times are nanoseconds since 1970.
#[derive(Debug, Clone, Copy)]
pub struct Stat {
    pub ino: Ino,
    pub file_type: FileType,
    pub mode: u16,
    /// It belongs to root, not to the user.
    pub is_system: bool,
    pub links: u64,
    pub size: u64,
    pub accessed: u64,
    pub modified: u64,
    pub changed: u64,
}

impl Inode {
    pub fn new(body: Body, now: u64) -> Self {
        let mode = match body {
            Body::File(_) | Body::Fifo => 0o644,
            Body::Directory(_) => 0o755,
            Body::Symlink(_) => 0o777,
            Body::Device(Device::Report(_)) => 0o444,
            Body::Device(_) => 0o666,
        };
        Self {
            body,
            mode,
            sealed: false,
            accessed: now,
            modified: now,
            changed: now,
            revision: 0,
            links: Vec::new(),
        }
    }

    pub fn directory(&self) -> Option<&Directory> {
        match &self.body {
            Body::Directory(directory) => Some(directory),
            _ => None,
        }
    }

    /// What it counts against the disk quota. Holes count, which bounds how many chunks a file has.
    pub fn size(&self) -> u64 {
        match &self.body {
            Body::File(size) => *size,
            Body::Symlink(target) => target.len() as u64,
            Body::Directory(_) | Body::Fifo | Body::Device(_) => 0,
        }
    }

    /// What it counts against the quota of files. A long link takes the RAM of several.
    pub fn weight(&self) -> u64 {
        match &self.body {
            Body::Symlink(target) => 1 + target.len() as u64 / 256,
            _ => 1,
        }
    }

    pub fn file_type(&self) -> FileType {
        match self.body {
            Body::File(_) => FileType::File,
            Body::Directory(_) => FileType::Directory,
            Body::Symlink(_) => FileType::Symlink,
            Body::Fifo => FileType::Fifo,
            Body::Device(device) => FileType::Device(device),
        }
    }

    pub fn mark_modified(&mut self, now: u64) {
        self.modified = now;
        self.changed = now;
        self.revision += 1;
    }
}

/// An inode as the table holds it. Equal means shared, so comparing two tables is cheap.
#[derive(Clone)]
pub(super) struct Shared(pub Arc<Inode>);

impl PartialEq for Shared {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

pub(super) type Table = OrdMap<Ino, Shared>;
