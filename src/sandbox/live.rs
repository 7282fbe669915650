//! A sandbox while it is in memory. It is made empty, or loaded from a value: this is the one load
//! path, which waking, restoring and forking share.

use std::future::poll_fn;
use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Waker};

use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::sync::mpsc::error::SendError;
use tokio_util::sync::CancellationToken;

use super::Error;
use super::contexts::Contexts;
use super::editions::Editions;
use super::files::blocking;
use super::handle::State;
use super::notebooks::Notebook;
use super::value::{ContextKey, Value};
use crate::guest::{
    Descriptors, Executable, Image, Interpreter, Job, Loading, Place, Provisions, Spares, System,
    World, in_fair_turns, on_this_thread, spawn_soon, spawn_what_waits,
};
use crate::setup::{HABITS, Loaded, Runtime, commands};
use crate::vfs::{Clock, HOME, Quota, SavedTree, Tree};

/// What one takes beyond its files and its processes, roughly.
const OVERHEAD: u64 = 16 << 10;

pub(super) struct Live {
    pub system: Arc<System>,
    pub contexts: Contexts,
    pub editions: Editions,
    pub ancestor: String,
    /// What its tree was loaded from, or last saved as.
    pub saved_tree: Mutex<Option<Arc<SavedTree>>>,
    /// The runtimes that it had mounted when it was loaded.
    pub mounted: Vec<Runtime>,
    /// Whether those are mounted again, and its contexts are loaded.
    is_revived: Arc<tokio::sync::Mutex<bool>>,
    tree_bytes: AtomicU64,
    /// Held by whichever thread is running its jobs.
    turn: Mutex<()>,
    stop: CancellationToken,
    stopped: CancellationToken,
}

impl Live {
    pub fn empty(sandbox: &State) -> Arc<Self> {
        Self::start(sandbox, None)
    }

    /// It blocks. Contexts wait for [`Self::revive`], so files can be had whatever becomes of them.
    ///
    /// A value that `is_foreign`, being a checkpoint's, may not fit its limits.
    pub fn load(sandbox: &State, value: Value, is_foreign: bool) -> Result<Arc<Self>, Error> {
        let files = sandbox.node.trees.load(&value.files)?;
        let live = Self::start(sandbox, Some((&value, files)));
        let added = value
            .contexts
            .clone()
            .into_iter()
            .try_for_each(|it| live.contexts.add_saved(it.0, it.1));
        let add =
            |notebook: &Notebook| live.contexts.find_or_add_notebook(notebook.clone()).map(drop);
        let added = added.and_then(|()| value.notebooks.iter().try_for_each(add));
        let mut tree = live.system.tree.lock();
        tree.free_orphans();
        let (_, used) = tree.accounts();
        drop(tree);
        let fits = if is_foreign { value.check_fits(used, sandbox.profile.limits) } else { Ok(()) };
        fits.and(added).inspect_err(|_| live.stop.cancel()).map(|()| live)
    }

    fn start(sandbox: &State, saved: Option<(&Value, Arc<SavedTree>)>) -> Arc<Self> {
        let (node, limits, seed) = (&sandbox.node, sandbox.profile.limits, sandbox.profile.seed);
        let (value, files) = saved.unzip();
        let world =
            value.map_or_else(|| World::new(seed), |it| World::resume(it.system.world, seed));
        let quota = Quota { bytes: limits.disk, files: limits.files };
        let mut tree = match &files {
            Some(files) => files.thaw(quota, world.clock(), node.blobs.clone()),
            None => Tree::new(quota, world.clock(), node.blobs.clone()),
        };
        tree.mount(commands());
        tree.metered_by(sandbox.account.meter.clone());
        tree.watched_by(sandbox.watches.clone());

        let editions = Editions::new(node.clone(), world.metering(), value);
        let (jobs, queue) = mpsc::unbounded_channel();
        let provisions =
            Provisions { programs: Box::new(editions.clone()), packages: node.packages.clone() };
        let system =
            System::new(tree, world, limits.memory, limits.processes, jobs, Some(provisions));
        system.memory.count_towards(node.capacity.clone());
        value.inspect(|value| system.resume_numbering(value.system));
        let live = Arc::new(Self {
            contexts: Contexts::new(system.clone()),
            system,
            editions,
            ancestor: sandbox.profile.ancestor.clone(),
            saved_tree: files.into(),
            mounted: value.map(|value| value.mounted.clone()).unwrap_or_default(),
            is_revived: Arc::new(value.is_none().into()),
            tree_bytes: AtomicU64::new(0),
            turn: Mutex::default(),
            stop: sandbox.lifetime.ended.child_token(),
            stopped: CancellationToken::new(),
        });
        spawn_soon(live.clone().run_jobs(queue));
        live
    }

    /// All of a sandbox's guests run in this one task, so together they use at most one core.
    async fn run_jobs(self: Arc<Self>, mut queue: mpsc::UnboundedReceiver<Job>) {
        let _stopped = self.stopped.drop_guard_ref();
        let jobs = futures_util::stream::poll_fn(move |context| queue.poll_recv(context));
        let all =
            jobs.for_each_concurrent(None, |job| AssertUnwindSafe(job).catch_unwind().map(drop));
        let mut all = Box::pin(async {
            tokio::select! {
                biased;
                () = self.stop.cancelled() => {}
                () = all => {}
            }
        });
        in_fair_turns(poll_fn(|context| {
            let _turn = self.turn.lock();
            all.as_mut().poll(context)
        }))
        .await;
        self.system.world.schedule().inspect(|schedule| schedule.drop_jobs());
        self.contexts.clear();
    }

    /// Ends its processes, and gives what waits until their memory has been freed.
    pub fn stop(&self) -> impl Future<Output = ()> + use<> {
        self.stop.cancel();
        spawn_what_waits();
        self.stopped.clone().cancelled_owned()
    }

    pub fn bytes_beside_processes(&self) -> u64 {
        // Its guests and file calls may hold the tree for long.
        if let Some(tree) = self.system.tree.try_lock() {
            self.tree_bytes.store(tree.footprint(), Relaxed);
        }
        OVERHEAD + self.tree_bytes.load(Relaxed)
    }

    /// Runs `job` on this thread until it first waits or has had a time slice, and leaves the rest to
    /// the sandbox's task. That spares a short cell two wakings of a thread. No other job may be queued.
    pub fn begin_here(&self, mut job: Job) -> Result<(), SendError<Job>> {
        let turn = self.turn.try_lock().filter(|_| !self.stop.is_cancelled());
        let poll = || {
            let mut job = AssertUnwindSafe(job.as_mut()).catch_unwind();
            job.poll_unpin(&mut Context::from_waker(Waker::noop())).is_ready()
        };
        if turn.is_some() && on_this_thread(poll) == Some(true) {
            return Ok(());
        }
        drop(turn);
        self.queue(job)
    }

    pub fn queue(&self, job: Job) -> Result<(), SendError<Job>> {
        self.system.jobs.send(job).inspect(|()| spawn_what_waits())
    }

    /// A context whose first cell is `code`, from among the spares if it can be.
    pub async fn start_interpreter(
        &self,
        image: &Arc<Image>,
        folder: Option<&str>,
        code: &str,
    ) -> Result<Interpreter, Error> {
        let (node, descriptors) = (&self.editions.node, self.descriptors_in(folder)?);
        let new = || {
            let tree = Tree::new(Quota::default(), Clock::Real, node.blobs.clone());
            Spares::new(image.clone(), &HABITS, tree, node.capacity.clone())
        };
        let spares = self.editions.can_rehearse(image).then(|| node.spares.get_or_init(new));
        let started = match spares {
            Some(spares) => spares.start(descriptors, code).await,
            None => Interpreter::start(image, descriptors).await,
        };
        started.map_err(|error| Error::Host(error.into()))
    }

    pub fn may_lack_runtimes(&self) -> bool {
        !self.mounted.is_empty() && !self.is_revived.try_lock().is_ok_and(|is_revived| *is_revived)
    }

    /// Brings back the runtimes' folders, and gives their programs.
    pub async fn mount_runtimes(&self) -> Result<Vec<Arc<Loaded>>, Error> {
        let mut loaded = Vec::new();
        for &runtime in &self.mounted {
            loaded.push(self.editions.load(runtime).await?);
        }
        let tree = self.system.tree.clone();
        blocking(move || {
            for executable in loaded.iter().filter_map(|programs| programs.values().next()) {
                tree.lock().mount(executable.layer());
            }
            loaded
        })
        .await
    }

    /// The runtime's interpreter, or bash. The sandbox is then ready to run it.
    pub async fn program_of(self: &Arc<Self>, runtime: Runtime) -> Result<Executable, Error> {
        self.revive().await?;
        let loaded = self.editions.load(runtime).await?;
        Ok(loaded[if runtime == Runtime::Shell { "bash" } else { runtime.name() }].clone())
    }

    pub fn place_for_shell(&self) -> Result<Place, Error> {
        self.system.take_place_for_shell().ok_or_else(|| Error::no_place(&self.system))
    }

    /// For a new process, which by default starts at home.
    pub fn descriptors_in(&self, folder: Option<&str>) -> Result<Descriptors, Error> {
        match folder.filter(|folder| *folder != HOME) {
            Some(folder) => Descriptors::in_folder(&self.system, folder)
                .map_err(|cause| Error::Invalid(format!("the working folder {folder}: {cause}"))),
            None => Ok(Descriptors::at_home(&self.system)),
        }
    }

    /// Brings back all that running code can see.
    async fn revive(self: &Arc<Self>) -> Result<(), Error> {
        let mut is_revived = self.is_revived.clone().lock_owned().await;
        if *is_revived {
            return Ok(());
        }
        let (live, loaded) = (self.clone(), self.mount_runtimes().await?);
        blocking(move || {
            let mut loading =
                Loading::new(&live.system, &live.editions.node.segments, &live.ancestor);
            for (key, slot) in live.contexts.all() {
                let mut context = slot.context.blocking_lock();
                let Some((saved, _)) = &context.dormant else { continue };
                let image = loaded.iter().find_map(|programs| programs.get(key.0.name()));
                let Some(Executable::Interpreter(image)) = image else {
                    return Err(unloadable(&key, crate::store::damaged("it names no runtime")));
                };
                let interpreter =
                    loading.load(&saved.interpreter, image, saved.replacement.as_ref());
                context.interpreter = Some(interpreter.map_err(|error| unloadable(&key, error))?);
                context.dormant = None;
            }
            *is_revived = true;
            Ok(())
        })
        .await?
    }
}

fn unloadable((runtime, name): &ContextKey, error: io::Error) -> Error {
    let context = format!("the {} context {name:?}", runtime.name());
    if error.kind() == io::ErrorKind::OutOfMemory {
        return Error::Invalid(format!(
            "{context} does not fit limits.memory; delete that context"
        ));
    }
    match error.into() {
        Error::Damaged(cause) => Error::Damaged(format!(
            "{cause}, so {context} cannot be loaded; delete that context, or restore a checkpoint"
        )),
        other => other,
    }
}
