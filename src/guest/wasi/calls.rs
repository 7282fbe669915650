//! Each WASI call: takes its arguments from the guest, within bounds, and passes them on.

use std::ops::Range;

use wasmtime_wasi::p1::types::{
    Advice, CiovecArray, Clockid, Errno, Error, Event, Fd, Fdflags, Fdstat, Filestat, Fstflags,
    IovecArray, Lookupflags, Oflags, Prestat, Riflags, Rights, Roflags, Sdflags, Signal,
    Subscription, Whence,
};
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wiggle::{GuestMemory, GuestPtr};

use super::convert::{bytes, path, set_times, span};
use super::paths::set_flags;
use super::transfer::Direction;
use crate::guest::launch::items;
use crate::guest::outcome::Stop;
use crate::guest::process::Process;
use crate::vfs::{Ino, OpenOptions};

type Memory<'a> = GuestMemory<'a>;
type Path = GuestPtr<str>;
type Result<T = ()> = std::result::Result<T, Error>;

/// The most buffers in one transfer, or subscriptions in one poll.
const MAX_LIST: u32 = 1024;

fn buffers(memory: &Memory<'_>, list: IovecArray) -> Result<Vec<Range<usize>>> {
    if list.len() > MAX_LIST {
        return Err(Errno::Inval.into());
    }
    let buffer = |pointer: std::result::Result<_, _>| {
        let iovec: wasmtime_wasi::p1::types::Iovec = memory.read(pointer?)?;
        span(memory, iovec.buf, iovec.buf_len)
    };
    list.iter().map(buffer).collect()
}

/// The two kinds of list have one layout.
fn as_iovecs(list: CiovecArray) -> IovecArray {
    GuestPtr::new(list.offset())
}

fn list_sizes(list: &[u8]) -> Result<(u32, u32)> {
    Ok((items(list).count().try_into()?, list.len().try_into()?))
}

/// The host has no further use for the list, which may be megabytes.
fn hand_over(
    list: &mut Vec<u8>,
    memory: &mut Memory<'_>,
    mut pointers: GuestPtr<GuestPtr<u8>>,
    mut text: GuestPtr<u8>,
) -> Result {
    let list = std::mem::take(list);
    memory.copy_from_slice(&list, text.as_array(list.len().try_into()?))?;
    for item in items(&list) {
        memory.write(pointers, text)?;
        (pointers, text) = (pointers.add(1)?, text.add(item.len() as u32 + 1)?);
    }
    Ok(())
}

impl Process {
    fn ino(&self, fd: Fd) -> Result<Ino> {
        Ok(self.descriptors.ino(fd)?)
    }

    fn writable_ino(&self, fd: Fd) -> Result<Ino> {
        if self.descriptors.get(fd)?.writable { self.ino(fd) } else { Err(Errno::Inval.into()) }
    }

    fn seek(&mut self, fd: Fd, delta: i64, whence: Whence) -> Result<u64> {
        let file = self.descriptors.get(fd)?.unless_stale()?;
        if !file.is_seekable() {
            return Err(Errno::Spipe.into());
        }
        let base = match whence {
            Whence::Set => 0,
            Whence::Cur => file.state.lock().offset,
            Whence::End => self.describe(file).size,
        };
        let offset = base.checked_add_signed(delta).filter(|offset| i64::try_from(*offset).is_ok());
        let offset = offset.ok_or(Errno::Inval)?;
        file.state.lock().offset = offset;
        Ok(offset)
    }
}

impl WasiSnapshotPreview1 for Process {
    // Every length is bounded where it is used.
    fn set_hostcall_fuel(&mut self, _: usize) {}

    fn args_get(
        &mut self,
        memory: &mut Memory<'_>,
        list: GuestPtr<GuestPtr<u8>>,
        text: GuestPtr<u8>,
    ) -> Result {
        hand_over(&mut self.arguments, memory, list, text)
    }

    fn args_sizes_get(&mut self, _: &mut Memory<'_>) -> Result<(u32, u32)> {
        self.memory.locate_stack();
        list_sizes(&self.arguments)
    }

    fn environ_get(
        &mut self,
        memory: &mut Memory<'_>,
        list: GuestPtr<GuestPtr<u8>>,
        text: GuestPtr<u8>,
    ) -> Result {
        hand_over(&mut self.environment, memory, list, text)
    }

    fn environ_sizes_get(&mut self, _: &mut Memory<'_>) -> Result<(u32, u32)> {
        list_sizes(&self.environment)
    }

    fn clock_res_get(&mut self, _: &mut Memory<'_>, _: Clockid) -> Result<u64> {
        Ok(1)
    }

    fn clock_time_get(&mut self, _: &mut Memory<'_>, clock: Clockid, _: u64) -> Result<u64> {
        Ok(self.now(clock).as_nanos().try_into()?)
    }

    async fn fd_advise(&mut self, _: &mut Memory<'_>, fd: Fd, _: u64, _: u64, _: Advice) -> Result {
        self.ino(fd).map(drop)
    }

    fn fd_allocate(&mut self, _: &mut Memory<'_>, fd: Fd, offset: u64, len: u64) -> Result {
        let ino = self.writable_ino(fd)?;
        let mut tree = self.tree();
        let size = tree.stat(ino).size.max(offset.saturating_add(len));
        Ok(tree.set_size(ino, size)?)
    }

    async fn fd_close(&mut self, _: &mut Memory<'_>, fd: Fd) -> Result {
        Ok(self.descriptors.close(fd)?)
    }

    async fn fd_datasync(&mut self, _: &mut Memory<'_>, fd: Fd) -> Result {
        self.ino(fd).map(drop)
    }

    async fn fd_sync(&mut self, _: &mut Memory<'_>, fd: Fd) -> Result {
        self.ino(fd).map(drop)
    }

    /// Every descriptor has the right to seek, which is how libc knows it is not a terminal.
    async fn fd_fdstat_get(&mut self, _: &mut Memory<'_>, fd: Fd) -> Result<Fdstat> {
        let file = self.descriptors.get(fd)?;
        let mut rights = Rights::all();
        rights.set(Rights::FD_READ | Rights::FD_READDIR, file.readable);
        rights.set(Rights::FD_WRITE, file.writable);
        let mut flags = Fdflags::empty();
        flags.set(Fdflags::APPEND, file.state.lock().append);
        flags.set(Fdflags::NONBLOCK, file.state.lock().nonblocking);
        Ok(Fdstat {
            fs_filetype: self.describe(file).filetype,
            fs_flags: flags,
            fs_rights_base: rights,
            fs_rights_inheriting: Rights::all(),
        })
    }

    fn fd_fdstat_set_flags(&mut self, _: &mut Memory<'_>, fd: Fd, flags: Fdflags) -> Result {
        set_flags(self.descriptors.get(fd)?, flags);
        Ok(())
    }

    fn fd_fdstat_set_rights(&mut self, _: &mut Memory<'_>, _: Fd, _: Rights, _: Rights) -> Result {
        Err(Errno::Notsup.into())
    }

    async fn fd_filestat_get(&mut self, _: &mut Memory<'_>, fd: Fd) -> Result<Filestat> {
        Ok(self.describe(self.descriptors.get(fd)?.unless_stale()?))
    }

    async fn fd_filestat_set_size(&mut self, _: &mut Memory<'_>, fd: Fd, size: u64) -> Result {
        let ino = self.writable_ino(fd)?;
        Ok(self.tree().set_size(ino, size)?)
    }

    async fn fd_filestat_set_times(
        &mut self,
        _: &mut Memory<'_>,
        fd: Fd,
        atim: u64,
        mtim: u64,
        flags: Fstflags,
    ) -> Result {
        let ino = self.ino(fd)?;
        Ok(set_times(&mut self.tree(), ino, atim, mtim, flags)?)
    }

    async fn fd_read(&mut self, memory: &mut Memory<'_>, fd: Fd, list: IovecArray) -> Result<u32> {
        let buffers = buffers(memory, list)?;
        self.transfer(Direction::Read, bytes(memory), fd, buffers, None).await
    }

    async fn fd_pread(
        &mut self,
        memory: &mut Memory<'_>,
        fd: Fd,
        list: IovecArray,
        at: u64,
    ) -> Result<u32> {
        let buffers = buffers(memory, list)?;
        self.transfer(Direction::Read, bytes(memory), fd, buffers, Some(at)).await
    }

    async fn fd_write(
        &mut self,
        memory: &mut Memory<'_>,
        fd: Fd,
        list: CiovecArray,
    ) -> Result<u32> {
        let buffers = buffers(memory, as_iovecs(list))?;
        self.transfer(Direction::Write, bytes(memory), fd, buffers, None).await
    }

    async fn fd_pwrite(
        &mut self,
        memory: &mut Memory<'_>,
        fd: Fd,
        list: CiovecArray,
        at: u64,
    ) -> Result<u32> {
        let buffers = buffers(memory, as_iovecs(list))?;
        self.transfer(Direction::Write, bytes(memory), fd, buffers, Some(at)).await
    }

    fn fd_prestat_get(&mut self, _: &mut Memory<'_>, _: Fd) -> Result<Prestat> {
        Err(Errno::Badf.into())
    }

    fn fd_prestat_dir_name(
        &mut self,
        _: &mut Memory<'_>,
        _: Fd,
        _: GuestPtr<u8>,
        _: u32,
    ) -> Result {
        Err(Errno::Badf.into())
    }

    async fn fd_renumber(&mut self, _: &mut Memory<'_>, from: Fd, to: Fd) -> Result {
        self.descriptors.duplicate(from.into(), to.into(), true)?;
        Ok(if from == to { Ok(()) } else { self.descriptors.close(from) }?)
    }

    async fn fd_seek(
        &mut self,
        _: &mut Memory<'_>,
        fd: Fd,
        delta: i64,
        whence: Whence,
    ) -> Result<u64> {
        self.seek(fd, delta, whence)
    }

    fn fd_tell(&mut self, _: &mut Memory<'_>, fd: Fd) -> Result<u64> {
        self.seek(fd, 0, Whence::Cur)
    }

    async fn fd_readdir(
        &mut self,
        memory: &mut Memory<'_>,
        fd: Fd,
        buffer: GuestPtr<u8>,
        len: u32,
        cookie: u64,
    ) -> Result<u32> {
        let buffer = span(memory, buffer, len)?;
        self.list_directory(fd, &mut bytes(memory)[buffer], cookie)
    }

    async fn path_create_directory(
        &mut self,
        memory: &mut Memory<'_>,
        at: Fd,
        name: Path,
    ) -> Result {
        let (at, mut tree) = (self.ino(at)?, self.tree());
        let made = tree.create_directory(at, path(memory, name)?)?;
        Ok(tree.set_mode(made, self.descriptors.masked(0o777))?)
    }

    async fn path_filestat_get(
        &mut self,
        memory: &mut Memory<'_>,
        at: Fd,
        flags: Lookupflags,
        name: Path,
    ) -> Result<Filestat> {
        let (at, follow) = (self.ino(at)?, flags.contains(Lookupflags::SYMLINK_FOLLOW));
        self.describe_path(at, path(memory, name)?, follow)
    }

    async fn path_filestat_set_times(
        &mut self,
        memory: &mut Memory<'_>,
        at: Fd,
        lookup: Lookupflags,
        name: Path,
        atim: u64,
        mtim: u64,
        flags: Fstflags,
    ) -> Result {
        let (at, follow) = (self.ino(at)?, lookup.contains(Lookupflags::SYMLINK_FOLLOW));
        let mut tree = self.tree();
        let ino = tree.resolve(at, path(memory, name)?, follow)?;
        Ok(set_times(&mut tree, ino, atim, mtim, flags)?)
    }

    async fn path_link(
        &mut self,
        memory: &mut Memory<'_>,
        from_at: Fd,
        flags: Lookupflags,
        from: Path,
        to_at: Fd,
        to: Path,
    ) -> Result {
        let (from_at, to_at) = (self.ino(from_at)?, self.ino(to_at)?);
        let mut tree = self.tree();
        let ino = tree.resolve(
            from_at,
            path(memory, from)?,
            flags.contains(Lookupflags::SYMLINK_FOLLOW),
        )?;
        Ok(tree.link(ino, to_at, path(memory, to)?)?)
    }

    async fn path_open(
        &mut self,
        memory: &mut Memory<'_>,
        at: Fd,
        lookup: Lookupflags,
        name: Path,
        oflags: Oflags,
        rights: Rights,
        _: Rights,
        fdflags: Fdflags,
    ) -> Result<Fd> {
        let options = OpenOptions {
            read: rights.contains(Rights::FD_READ),
            write: rights.contains(Rights::FD_WRITE),
            create: oflags.contains(Oflags::CREAT),
            exclusive: oflags.contains(Oflags::EXCL),
            truncate: oflags.contains(Oflags::TRUNC),
            directory: oflags.contains(Oflags::DIRECTORY),
            no_follow: !lookup.contains(Lookupflags::SYMLINK_FOLLOW),
            mode: None,
        };
        let place = (self.ino(at)?, path(memory, name)?.to_owned());
        self.open(bytes(memory), place, options, fdflags).await
    }

    async fn path_readlink(
        &mut self,
        memory: &mut Memory<'_>,
        at: Fd,
        name: Path,
        buffer: GuestPtr<u8>,
        len: u32,
    ) -> Result<u32> {
        let target = self.read_link(self.ino(at)?, path(memory, name)?)?;
        let len = len.min(target.len() as u32);
        memory.copy_from_slice(&target.as_bytes()[..len as usize], buffer.as_array(len))?;
        Ok(len)
    }

    async fn path_remove_directory(
        &mut self,
        memory: &mut Memory<'_>,
        at: Fd,
        name: Path,
    ) -> Result {
        let at = self.ino(at)?;
        Ok(self.tree().remove_directory(at, path(memory, name)?)?)
    }

    async fn path_rename(
        &mut self,
        memory: &mut Memory<'_>,
        from_at: Fd,
        from: Path,
        to_at: Fd,
        to: Path,
    ) -> Result {
        let (from_at, to_at) = (self.ino(from_at)?, self.ino(to_at)?);
        Ok(self.tree().rename(from_at, path(memory, from)?, to_at, path(memory, to)?)?)
    }

    async fn path_symlink(
        &mut self,
        memory: &mut Memory<'_>,
        target: Path,
        at: Fd,
        name: Path,
    ) -> Result {
        let at = self.ino(at)?;
        Ok(self.tree().symlink(path(memory, target)?, at, path(memory, name)?)?)
    }

    async fn path_unlink_file(&mut self, memory: &mut Memory<'_>, at: Fd, name: Path) -> Result {
        let at = self.ino(at)?;
        Ok(self.tree().unlink(at, path(memory, name)?)?)
    }

    async fn poll_oneoff(
        &mut self,
        memory: &mut Memory<'_>,
        list: GuestPtr<Subscription>,
        events: GuestPtr<Event>,
        count: u32,
    ) -> Result<u32> {
        if count > MAX_LIST {
            return Err(Errno::Inval.into());
        }
        let list = list.as_array(count);
        let subscriptions = list.iter().map(|pointer| Ok(memory.read(pointer?)?));
        let subscriptions = subscriptions.collect::<Result<_>>()?;
        let mut written = 0;
        for event in self.poll(bytes(memory), subscriptions).await? {
            memory.write(events.add(written)?, event)?;
            written += 1;
        }
        Ok(written)
    }

    fn proc_exit(&mut self, _: &mut Memory<'_>, code: u32) -> wasmtime::Error {
        Stop::Exit(code as u8).into()
    }

    fn proc_raise(&mut self, _: &mut Memory<'_>, _: Signal) -> Result {
        Err(Errno::Notsup.into())
    }

    fn sched_yield(&mut self, _: &mut Memory<'_>) -> Result {
        Ok(())
    }

    fn random_get(&mut self, memory: &mut Memory<'_>, buffer: GuestPtr<u8>, len: u32) -> Result {
        let buffer = span(memory, buffer, len)?;
        self.fill_random(bytes(memory), buffer).map_err(Error::trap)
    }

    fn sock_accept(&mut self, _: &mut Memory<'_>, _: Fd, _: Fdflags) -> Result<Fd> {
        Err(Errno::Notsock.into())
    }

    fn sock_recv(
        &mut self,
        _: &mut Memory<'_>,
        _: Fd,
        _: IovecArray,
        _: Riflags,
    ) -> Result<(u32, Roflags)> {
        Err(Errno::Notsock.into())
    }

    fn sock_send(&mut self, _: &mut Memory<'_>, _: Fd, _: CiovecArray, _: u16) -> Result<u32> {
        Err(Errno::Notsock.into())
    }

    fn sock_shutdown(&mut self, _: &mut Memory<'_>, _: Fd, _: Sdflags) -> Result {
        Err(Errno::Notsock.into())
    }
}
