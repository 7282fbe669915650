//! Opens and describes what a path leads to, for this process.

use std::borrow::Cow;

use wasmtime_wasi::p1::types::{Errno, Error, Fd, Fdflags, Filestat};

use super::convert::{filestat, filestat_of_lost_file, filestat_of_pipe};
use crate::guest::files::{Kind, OpenFile};
use crate::guest::process::Process;
use crate::vfs::{Device, FileType, Ino, Name, OpenOptions};

const WORKING_FOLDER_LINK: &str = "/proc/self/cwd";

impl Process {
    /// The tree is the same for every process, so it has no `/proc/self`.
    fn without_self<'a>(&self, path: &'a str) -> Cow<'a, str> {
        match path
            .strip_prefix("/proc/self")
            .filter(|rest| rest.is_empty() || rest.starts_with('/'))
        {
            Some(rest) if rest.starts_with("/fd") => format!("/dev{rest}").into(),
            Some(rest) => format!("/proc/{}{rest}", self.member.pid).into(),
            None => path.into(),
        }
    }

    pub(super) async fn open(
        &mut self,
        memory: &mut [u8],
        (at, path): (Ino, String),
        options: OpenOptions,
        flags: Fdflags,
    ) -> Result<Fd, Error> {
        let fd = self.descriptors.first_free(0)?;
        let file = self.descriptors.open(at, &self.without_self(&path), options)?;
        set_flags(&file, flags);
        if let (Kind::Pipe(end), Ok(_)) = (&file.kind, file.node()) {
            match self.until(memory, &file, |context| end.poll_peer(context)).await {
                Err(error) if error.downcast_ref() == Some(&Errno::Again) => {
                    if options.write {
                        return Err(Errno::Nxio.into());
                    }
                }
                waited => waited?,
            }
        }
        self.descriptors.put(fd, file);
        Ok(fd.into())
    }

    pub(super) fn describe_path(
        &self,
        at: Ino,
        path: &str,
        follow: bool,
    ) -> Result<Filestat, Error> {
        let path = self.without_self(path);
        if let Some(file) = self.descriptors.named_by(&path) {
            return Ok(self.describe(file?));
        }
        let tree = self.tree();
        let stat = tree.stat(tree.resolve(at, &path, follow)?);
        drop(tree);
        Ok(match stat.file_type {
            FileType::Device(Device::Descriptor(fd)) => {
                self.describe(self.descriptors.get(fd).map_err(|_| Errno::Noent)?)
            }
            _ => filestat(stat),
        })
    }

    pub(super) fn describe(&self, file: &OpenFile) -> Filestat {
        let tree = self.tree();
        match (file.node(), &file.kind) {
            (Ok(node), _) => filestat(tree.stat(node.ino)),
            (_, Kind::Pipe(end)) => filestat_of_pipe(end.pipe.number, tree.clock().now()),
            (_, Kind::Stream(_, stream, _)) => {
                filestat_of_pipe(*stream as u64 + 1, tree.clock().now())
            }
            // Loading has cut it off from the tree.
            _ => filestat_of_lost_file(),
        }
    }

    pub(super) fn read_link(&self, at: Ino, path: &str) -> Result<Name, Error> {
        let tree = self.tree();
        if path == WORKING_FOLDER_LINK {
            return Ok(tree.path_of(self.descriptors.folder())?.into());
        }
        let path = self.without_self(path);
        match self.descriptors.named_by(&path) {
            Some(file) => Err(file.err().unwrap_or(Errno::Inval).into()),
            None => Ok(tree.read_link(tree.resolve(at, &path, false)?)?),
        }
    }
}

pub(super) fn set_flags(file: &OpenFile, flags: Fdflags) {
    let mut state = file.state.lock();
    state.append = flags.contains(Fdflags::APPEND);
    state.nonblocking = flags.contains(Fdflags::NONBLOCK);
}
