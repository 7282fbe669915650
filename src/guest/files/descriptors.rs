//! A process's descriptors, with its working folder and its umask, which are inherited with them.

use std::sync::Arc;

use tokio_util::sync::DropGuard;
use wasmtime_wasi::p1::types::Errno;

use super::open_file::Node;
use super::{Kind, OpenFile};
use crate::guest::System;
use crate::guest::console::{Console, Stream};
use crate::guest::system::{Pipe, PipeEnd};
use crate::guest::wasi::errno;
use crate::vfs::{FsResult, HOME, Ino, OpenOptions, ROOT};

pub(super) const MAX_OPEN: u32 = 1024;

/// Linux's `AT_FDCWD`.
pub const WORKING_FOLDER: u32 = -100_i32 as u32;

#[derive(Clone)]
pub struct Descriptors {
    pub(super) system: Arc<System>,
    pub(super) table: Vec<Option<Slot>>,
    pub(super) folder: Arc<OpenFile>,
    pub(super) umask: u16,
}

#[derive(Clone)]
pub(super) struct Slot {
    pub file: Arc<OpenFile>,
    pub close_on_exec: bool,
}

impl Descriptors {
    /// Nothing is open. If the user has barred the way home, the working folder is the root.
    pub fn at_home(system: &Arc<System>) -> Self {
        let descriptors = Self::in_folder(system, HOME).or_else(|_| Self::in_folder(system, "/"));
        descriptors.expect("the root is sealed")
    }

    /// Nothing is open.
    pub fn in_folder(system: &Arc<System>, path: &str) -> FsResult<Self> {
        let folder = enter(system, ROOT, path)?;
        Ok(Self { system: system.clone(), table: Vec::new(), folder, umask: 0o022 })
    }

    pub fn system(&self) -> &Arc<System> {
        &self.system
    }

    /// Opens those of the first three that are closed, so a cell cannot take them from the next one.
    pub fn open_standard(&mut self, console: &Console, on_close: Option<Arc<DropGuard>>) {
        for (fd, stream) in (0..).zip([Stream::Input, Stream::Output, Stream::Errors]) {
            if self.get(fd).is_err() {
                let writes = stream != Stream::Input;
                let kind =
                    Kind::Stream(console.clone(), stream, on_close.clone().filter(|_| writes));
                self.put(fd, OpenFile::new(kind, None, !writes, writes));
            }
        }
    }

    pub fn read_from_null(&mut self) {
        let opened =
            self.open(ROOT, "/dev/null", OpenOptions { read: true, ..OpenOptions::default() });
        self.put(0, opened.expect("/dev is sealed"));
    }

    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.table).filter_map(|(fd, slot)| slot.as_ref().map(|_| fd))
    }

    pub fn only_standard(&self) -> bool {
        self.table.iter().skip(3).all(Option::is_none)
    }

    pub fn get(&self, fd: impl Into<u32>) -> Result<&Arc<OpenFile>, Errno> {
        match fd.into() {
            WORKING_FOLDER => Ok(&self.folder),
            fd => self
                .table
                .get(fd as usize)
                .and_then(|slot| Some(&slot.as_ref()?.file))
                .ok_or(Errno::Badf),
        }
    }

    pub fn ino(&self, fd: impl Into<u32>) -> Result<Ino, Errno> {
        Ok(self.get(fd)?.node()?.ino)
    }

    pub fn first_free(&self, lowest: u32) -> Result<u32, Errno> {
        (lowest..MAX_OPEN).find(|fd| self.get(*fd).is_err()).ok_or(Errno::Mfile)
    }

    /// `fd` is in range. What it was is closed.
    pub fn put(&mut self, fd: u32, file: Arc<OpenFile>) {
        self.table.resize(self.table.len().max(fd as usize + 1), None);
        self.table[fd as usize] = Some(Slot { file, close_on_exec: false });
    }

    pub fn close(&mut self, fd: impl Into<u32>) -> Result<(), Errno> {
        self.table.get_mut(fd.into() as usize).and_then(Option::take).map(drop).ok_or(Errno::Badf)
    }

    pub fn duplicate(&mut self, fd: u32, lowest: u32, exactly: bool) -> Result<u32, Errno> {
        let file = self.get(fd)?.clone();
        if lowest >= MAX_OPEN {
            return Err(if exactly { Errno::Badf } else { Errno::Inval });
        }
        let to = if exactly { lowest } else { self.first_free(lowest)? };
        self.put(to, file);
        Ok(to)
    }

    /// Returns the old setting.
    pub fn close_on_exec(&mut self, fd: u32, setting: Option<bool>) -> Result<bool, Errno> {
        let slot = self.table.get_mut(fd as usize).and_then(Option::as_mut).ok_or(Errno::Badf)?;
        let old = slot.close_on_exec;
        slot.close_on_exec = setting.unwrap_or(old);
        Ok(old)
    }

    pub fn close_for_exec(&mut self) {
        for slot in &mut self.table {
            slot.take_if(|slot| slot.close_on_exec);
        }
    }

    /// A child's descriptors: each pair is its number, and ours.
    pub fn select(&self, pairs: &[(u32, u32)]) -> Result<Self, Errno> {
        let mut selected = Self { table: Vec::new(), ..self.clone() };
        for &(theirs, ours) in pairs {
            if theirs >= MAX_OPEN {
                return Err(Errno::Badf);
            }
            selected.put(theirs, self.get(ours)?.clone());
        }
        Ok(selected)
    }

    /// Returns the end to read, and the end to write.
    pub fn pipe(&mut self) -> Result<(u32, u32), Errno> {
        self.first_free(self.first_free(0)? + 1)?;
        let pipe = Pipe::new(&self.system)?;
        Ok((self.add_pipe(pipe.end(true, false))?, self.add_pipe(pipe.end(false, true))?))
    }

    pub fn add_pipe(&mut self, end: PipeEnd) -> Result<u32, Errno> {
        let (fd, reads, writes) = (self.first_free(0)?, end.reads, end.writes);
        self.put(fd, OpenFile::new(Kind::Pipe(end), None, reads, writes));
        Ok(fd)
    }

    /// For writing, at a number of the host's choice, and not for the programs that the process starts.
    pub fn hide_pipe(&mut self, fd: u32, end: PipeEnd) {
        self.put(fd, OpenFile::new(Kind::Pipe(end), None, false, true));
        let _ = self.close_on_exec(fd, Some(true));
    }

    pub fn folder(&self) -> Ino {
        self.ino(WORKING_FOLDER).expect("the working folder is in the tree")
    }

    pub fn change_folder(&mut self, at: Ino, path: &str) -> Result<(), Errno> {
        self.folder = enter(&self.system, at, path).map_err(errno)?;
        Ok(())
    }

    /// Returns the old mask.
    pub fn set_umask(&mut self, mask: Option<u16>) -> u16 {
        let old = self.umask;
        self.umask = mask.unwrap_or(old) & 0o777;
        old
    }

    pub fn masked(&self, mode: u16) -> u16 {
        mode & !self.umask
    }

    /// With an empty path, of `at` itself.
    pub fn set_mode(&self, at: u32, path: &str, mode: u16) -> Result<(), Errno> {
        let (at, mut tree) = (self.ino(at)?, self.system.tree.lock());
        let ino = if path.is_empty() { Ok(at) } else { tree.resolve(at, path, true) };
        ino.and_then(|ino| tree.set_mode(ino, mode)).map_err(errno)
    }

    pub fn make_fifo(&self, at: u32, path: &str, mode: u16) -> Result<(), Errno> {
        self.system.tree.lock().create_fifo(self.ino(at)?, path, self.masked(mode)).map_err(errno)
    }
}

fn enter(system: &System, at: Ino, path: &str) -> FsResult<Arc<OpenFile>> {
    let mut tree = system.tree.lock();
    // Looking `.` up checks that it is a folder, and may be searched.
    let entered =
        tree.resolve(at, path, true).and_then(|ino| tree.open(ino, ".", OpenOptions::default()));
    let node = Node::new(&system.tree, entered?);
    Ok(OpenFile::new(Kind::Stored, Some(node), true, false))
}
