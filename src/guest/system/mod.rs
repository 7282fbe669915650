//! What a sandbox's processes share: its files, its memory, the process table and pipes.
//!
//! Invariant: every process is polled by the sandbox's one task, so only one runs at a time.

mod family;
mod member;
mod pipe;
mod reports;
mod saved;
mod shortage;
mod signals;
mod table;
mod turns;

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc};
use wasmtime_wasi::p1::types::Errno;

pub use self::family::Family;
pub(super) use self::member::{Member, Membership, Status};
pub(super) use self::pipe::{Pipe, PipeEnd};
pub(super) use self::saved::SavedProcesses;
pub use self::saved::SavedSystem;
pub use self::signals::Signal;
pub(super) use self::signals::{Action, Signals};
pub(super) use self::table::Pid;
use self::table::Table;
use super::{MemoryBudget, Programs, World};
use crate::packages::Packages;
use crate::vfs::{Ino, Tree};

pub type SharedTree = Arc<Mutex<Tree>>;

/// Work for the sandbox's task.
pub type Job = BoxFuture<'static, ()>;

/// Room for one process, within `limits.processes`.
pub type Place = OwnedSemaphorePermit;

/// What a sandbox draws on from outside itself.
pub struct Provisions {
    pub programs: Box<dyn Programs>,
    pub packages: Arc<Packages>,
}

pub struct System {
    pub tree: SharedTree,
    pub world: World,
    pub memory: Arc<MemoryBudget>,
    pub jobs: mpsc::UnboundedSender<Job>,
    pub process_limit: u64,
    pub(super) provisions: Option<Provisions>,
    places: Arc<Semaphore>,
    spare_place: Arc<Semaphore>,
    table: Mutex<Table>,
    /// Told whenever a process ends.
    endings: Notify,
    fifos: Mutex<HashMap<Ino, Weak<Pipe>>>,
    /// The first three numbers are those of the standard streams.
    last_pipe: AtomicU64,
    /// Counts the processes that have started, or come out of a wait.
    wakings: AtomicU64,
    shortages: AtomicU64,
    cpu_time: Mutex<Duration>,
}

impl System {
    /// Without `provisions`, nothing can be executed or installed.
    pub fn new(
        tree: Tree,
        world: World,
        memory_limit: u64,
        process_limit: u64,
        jobs: mpsc::UnboundedSender<Job>,
        provisions: Option<Provisions>,
    ) -> Arc<Self> {
        Arc::new(Self {
            tree: Arc::new(Mutex::new(tree)),
            memory: MemoryBudget::new(memory_limit, world.metering()),
            world,
            jobs,
            process_limit,
            provisions,
            places: Arc::new(Semaphore::new((process_limit as usize).min(Semaphore::MAX_PERMITS))),
            spare_place: Arc::new(Semaphore::new(1)),
            table: Mutex::default(),
            endings: Notify::new(),
            fifos: Mutex::default(),
            last_pipe: AtomicU64::new(3),
            wakings: AtomicU64::new(0),
            shortages: AtomicU64::new(0),
            cpu_time: Mutex::default(),
        })
    }

    /// How many processes are alive, other than contexts.
    pub fn job_count(&self) -> usize {
        self.table
            .lock()
            .entries
            .values()
            .filter(|it| it.family.is_some() && it.status.is_none())
            .count()
    }

    /// Of all its processes, since it was loaded.
    pub fn cpu_time(&self) -> Duration {
        *self.cpu_time.lock()
    }

    pub(super) fn add_cpu_time(&self, time: Duration) {
        *self.cpu_time.lock() += time;
    }

    pub fn take_place(&self) -> Option<Place> {
        self.places.clone().try_acquire_owned().ok()
    }

    /// One shell can start even when the table is full, so that what fills it can be killed.
    pub fn take_place_for_shell(&self) -> Option<Place> {
        self.take_place().or_else(|| self.spare_place.clone().try_acquire_owned().ok())
    }

    /// The pipe that all who have this FIFO open share. If there is none, `make` gives it.
    pub(super) fn fifo(
        &self,
        ino: Ino,
        make: impl FnOnce() -> Result<Arc<Pipe>, Errno>,
    ) -> Result<Arc<Pipe>, Errno> {
        let mut fifos = self.fifos.lock();
        if let Some(pipe) = fifos.get(&ino).and_then(Weak::upgrade) {
            return Ok(pipe);
        }
        fifos.retain(|_, pipe| pipe.strong_count() > 0);
        let pipe = make()?;
        fifos.insert(ino, Arc::downgrade(&pipe));
        Ok(pipe)
    }
}
