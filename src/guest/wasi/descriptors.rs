//! A process's open files.

use wasmtime_wasi::p1::types::{Errno, Fd};

use crate::guest::SharedTree;
use crate::vfs::{Device, Ino, Lock, Name, OpenOptions, ROOT, Tree};

const MAX_OPEN: usize = 1024;
const STANDARD: [&str; 3] = ["/dev/stdin", "/dev/stdout", "/dev/stderr"];
pub(super) const PREOPEN: usize = 3;

pub(super) struct OpenFile {
    pub ino: Ino,
    pub device: Option<Device>,
    pub readable: bool,
    pub writable: bool,
    pub append: bool,
    pub offset: u64,
    lock: Lock,
    /// How far a folder has been listed: the count of entries, and the last one's name.
    pub listed: Option<(u64, Name)>,
}

impl OpenFile {
    fn close(self, tree: &mut Tree) {
        tree.change_lock(self.ino, self.lock, Lock::None);
        tree.close(self.ino);
    }
}

pub struct Descriptors {
    tree: SharedTree,
    table: Vec<Option<OpenFile>>,
}

impl Descriptors {
    pub fn new(tree: SharedTree) -> Self {
        let mut descriptors = Self { tree, table: vec![None, None, None] };
        descriptors.reopen_standard();
        descriptors.table.push(descriptors.open_file(ROOT, "/", OpenOptions::default()).ok());
        descriptors
    }

    /// A cell that closes its streams must not take them from the next one.
    pub fn reopen_standard(&mut self) {
        for (number, path) in STANDARD.into_iter().enumerate() {
            if self.table[number].is_none() {
                let options =
                    OpenOptions { read: number == 0, write: number > 0, ..OpenOptions::default() };
                self.table[number] = self.open_file(ROOT, path, options).ok();
            }
        }
    }

    pub fn only_standard(&self) -> bool {
        self.table[PREOPEN + 1..].iter().all(Option::is_none)
    }

    pub(super) fn open(&mut self, at: Ino, path: &str, options: OpenOptions) -> Result<Fd, Errno> {
        let vacant =
            (PREOPEN + 1..MAX_OPEN).find(|n| self.table.get(*n).is_none_or(Option::is_none));
        let number = vacant.ok_or(Errno::Mfile)?;
        let file = self.open_file(at, path, options)?;
        self.table.resize_with(self.table.len().max(number + 1), || None);
        self.table[number] = Some(file);
        Ok((number as u32).into())
    }

    pub(super) fn get(&mut self, fd: Fd) -> Result<&mut OpenFile, Errno> {
        self.table.get_mut(index(fd)).and_then(Option::as_mut).ok_or(Errno::Badf)
    }

    pub(super) fn close(&mut self, fd: Fd) -> Result<(), Errno> {
        self.take(fd)?.close(&mut self.tree.lock());
        Ok(())
    }

    pub fn set_lock(&mut self, fd: Fd, lock: Lock) -> Result<(), Errno> {
        let &mut OpenFile { ino, lock: held, .. } = self.get(fd)?;
        if !self.tree.lock().change_lock(ino, held, lock) {
            return Err(Errno::Again);
        }
        self.get(fd)?.lock = lock;
        Ok(())
    }

    pub fn check_unreserved(&mut self, fd: Fd) -> Result<(), Errno> {
        let &mut OpenFile { ino, lock, .. } = self.get(fd)?;
        let is_reserved = self.tree.lock().strongest_other_lock(ino, lock) >= Lock::Reserved;
        if is_reserved { Err(Errno::Again) } else { Ok(()) }
    }

    pub(super) fn renumber(&mut self, from: Fd, to: Fd) -> Result<(), Errno> {
        self.get(from)?;
        if from != to && index(from) != PREOPEN {
            self.close(to)?;
            self.table[index(to)] = Some(self.take(from)?);
        }
        Ok(())
    }

    /// The preopen cannot be closed: the guest's libc reaches every path through it.
    fn take(&mut self, fd: Fd) -> Result<OpenFile, Errno> {
        let slot = self.table.get_mut(index(fd)).filter(|_| index(fd) != PREOPEN);
        slot.and_then(Option::take).ok_or(Errno::Badf)
    }

    fn open_file(&self, at: Ino, path: &str, options: OpenOptions) -> Result<OpenFile, Errno> {
        let mut tree = self.tree.lock();
        let ino = tree.open(at, path, options).map_err(super::errno)?;
        Ok(OpenFile {
            ino,
            device: tree.stat(ino).file_type.device(),
            readable: options.read,
            writable: options.write,
            append: false,
            offset: 0,
            lock: Lock::None,
            listed: None,
        })
    }
}

impl Drop for Descriptors {
    fn drop(&mut self) {
        let mut tree = self.tree.lock();
        for file in self.table.drain(..).flatten() {
            file.close(&mut tree);
        }
    }
}

pub(super) fn index(fd: Fd) -> usize {
    u32::from(fd) as usize
}
