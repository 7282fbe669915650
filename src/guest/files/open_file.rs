//! An open file, which the descriptors that were duplicated or inherited from one `open` share.

use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio_util::sync::DropGuard;
use wasmtime_wasi::p1::types::Errno;

use crate::guest::SharedTree;
use crate::guest::console::{Console, Stream};
use crate::guest::system::PipeEnd;
use crate::vfs::{Ino, Lock, Name};

pub struct OpenFile {
    pub kind: Kind,
    /// Pipes and streams have none.
    pub(super) node: Option<Node>,
    pub readable: bool,
    pub writable: bool,
    pub state: Mutex<State>,
}

pub enum Kind {
    /// A regular file or a folder.
    Stored,
    Null,
    Zero,
    Random,
    Text(Bytes),
    /// Its file is not in the tree that its context has been loaded beside.
    Stale,
    Pipe(PipeEnd),
    /// The guard tells the call when nobody can write to it any more.
    Stream(
        Console,
        Stream,
        #[expect(dead_code, reason = "it acts when dropped")] Option<Arc<DropGuard>>,
    ),
}

#[derive(Default)]
pub struct State {
    pub append: bool,
    pub nonblocking: bool,
    pub offset: u64,
    /// How far a folder has been listed: the count of entries, and the last one's name.
    pub listed: Option<(u64, Name)>,
}

/// An inode that is held open. Dropping it takes the tree's lock.
pub struct Node {
    tree: SharedTree,
    pub ino: Ino,
    pub(super) lock: Mutex<Lock>,
}

/// What `poll` says of a file that is ready.
pub struct Readiness {
    pub bytes: usize,
    pub hung_up: bool,
}

impl OpenFile {
    pub(super) fn new(kind: Kind, node: Option<Node>, readable: bool, writable: bool) -> Arc<Self> {
        Arc::new(Self { kind, node, readable, writable, state: Mutex::default() })
    }

    pub fn node(&self) -> Result<&Node, Errno> {
        self.unless_stale()?.node.as_ref().ok_or(Errno::Inval)
    }

    pub fn unless_stale(&self) -> Result<&Self, Errno> {
        if matches!(self.kind, Kind::Stale) { Err(Errno::Stale) } else { Ok(self) }
    }

    pub fn is_seekable(&self) -> bool {
        !matches!(self.kind, Kind::Pipe(_) | Kind::Stream(..))
    }

    /// A FIFO that has not yet had a writer reads as ended, but is not ready for `poll`.
    pub fn lacks_peer(&self, context: &Context<'_>) -> bool {
        matches!(&self.kind, Kind::Pipe(end) if self.node.is_some() && end.poll_peer(context).is_pending())
    }

    pub fn poll_readable(&self, context: &mut Context<'_>) -> Poll<Result<Readiness, Errno>> {
        match &self.kind {
            Kind::Pipe(end) if self.readable => end
                .poll_readable(context)
                .map(|(bytes, is_open)| Ok(Readiness { bytes, hung_up: !is_open })),
            Kind::Stream(console, Stream::Input, _) => console.poll_input(context).map(|bytes| {
                bytes.map(|bytes| Readiness { bytes, hung_up: bytes == 0 }).map_err(|_| Errno::Io)
            }),
            // As on Linux, which `tail -f` counts on to learn that its reader has gone.
            Kind::Pipe(end) => {
                end.poll_abandoned(context).map(|()| Ok(Readiness { bytes: 0, hung_up: true }))
            }
            Kind::Stream(..) => Poll::Pending,
            _ => Poll::Ready(Ok(Readiness { bytes: 1, hung_up: false })),
        }
    }

    pub fn poll_writable(&self, context: &Context<'_>, len: usize) -> Poll<Readiness> {
        let is_open = match &self.kind {
            Kind::Pipe(end) => end.poll_writable(context, len),
            _ => Poll::Ready(true),
        };
        is_open.map(|is_open| Readiness { bytes: 0, hung_up: !is_open })
    }
}

impl Node {
    /// Takes over an inode that the tree has opened.
    pub(super) fn new(tree: &SharedTree, ino: Ino) -> Self {
        Self { tree: tree.clone(), ino, lock: Mutex::default() }
    }

    pub fn set_lock(&self, lock: Lock) -> Result<(), Errno> {
        let mut held = self.lock.lock();
        if !self.tree.lock().change_lock(self.ino, *held, lock) {
            return Err(Errno::Again);
        }
        *held = lock;
        Ok(())
    }

    pub fn check_unreserved(&self) -> Result<(), Errno> {
        let strongest = self.tree.lock().strongest_other_lock(self.ino, *self.lock.lock());
        if strongest >= Lock::Reserved { Err(Errno::Again) } else { Ok(()) }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let mut tree = self.tree.lock();
        tree.change_lock(self.ino, *self.lock.get_mut(), Lock::None);
        tree.close(self.ino);
    }
}
