//! Opens paths, including those that mean something else to each process.

use std::sync::Arc;

use wasmtime_wasi::p1::types::Errno;

use super::open_file::Node;
use super::{Descriptors, Kind, OpenFile};
use crate::guest::system::Pipe;
use crate::guest::wasi::errno;
use crate::vfs::{Device, FileType, Ino, OpenOptions};

impl Descriptors {
    /// The descriptor that a path such as `/dev/fd/63` names.
    pub fn named_by(&self, path: &str) -> Option<Result<&Arc<OpenFile>, Errno>> {
        Some(self.get(Self::number_in(path)?).map_err(|_| Errno::Noent))
    }

    pub fn number_in(path: &str) -> Option<u32> {
        path.strip_prefix("/dev/fd/")?.parse::<u16>().ok().map(u32::from)
    }

    /// A FIFO is opened without waiting for its other side.
    pub fn open(&self, at: Ino, path: &str, options: OpenOptions) -> Result<Arc<OpenFile>, Errno> {
        if let Some(file) = self.named_by(path) {
            return self.reopen(file?, options);
        }
        let options = OpenOptions { mode: Some(self.masked(0o666)), ..options };
        let ino = self.system.tree.lock().open(at, path, options).map_err(errno)?;
        self.around(ino, options)
    }

    /// As on Linux, a file gets an offset of its own, and a pipe an end of its own.
    fn reopen(&self, file: &Arc<OpenFile>, options: OpenOptions) -> Result<Arc<OpenFile>, Errno> {
        match (&file.node, &file.kind) {
            (None, _) if options.directory => Err(Errno::Notdir),
            (_, Kind::Pipe(end)) => {
                let end = end.pipe.end(options.read, options.write);
                Ok(OpenFile::new(Kind::Pipe(end), None, options.read, options.write))
            }
            (Some(node), _) => {
                let ino = self.system.tree.lock().reopen(node.ino, options).map_err(errno)?;
                self.around(ino, options)
            }
            (None, _) => Ok(file.clone()),
        }
    }

    fn around(&self, ino: Ino, options: OpenOptions) -> Result<Arc<OpenFile>, Errno> {
        let node = Node::new(&self.system.tree, ino);
        let file_type = self.system.tree.lock().stat(ino).file_type;
        let kind = match file_type {
            FileType::File | FileType::Directory | FileType::Symlink => Kind::Stored,
            FileType::Fifo => {
                let pipe = self.system.fifo(ino, || Pipe::new(&self.system))?;
                Kind::Pipe(pipe.end(options.read, options.write))
            }
            FileType::Device(Device::Null) => Kind::Null,
            FileType::Device(Device::Zero) => Kind::Zero,
            FileType::Device(Device::Random) => Kind::Random,
            FileType::Device(Device::Report(report)) => Kind::Text(self.system.report(report)?),
            FileType::Device(Device::Descriptor(fd)) => {
                return self.reopen(self.get(fd).map_err(|_| Errno::Noent)?, options);
            }
        };
        Ok(OpenFile::new(kind, Some(node), options.read, options.write))
    }
}
