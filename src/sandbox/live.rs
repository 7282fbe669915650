//! A sandbox while it is in memory. It is made empty, or loaded from a value: this is the one load
//! path, which waking, restoring and forking share.

use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::Error;
use super::contexts::Contexts;
use super::editions::Editions;
use super::files::blocking;
use super::handle::State;
use super::notebooks::Notebook;
use super::value::{ContextKey, Value};
use crate::guest::{
    Descriptors, Executable, Job, Loading, Place, Provisions, System, World, executor,
};
use crate::setup::{Loaded, Runtime, commands};
use crate::vfs::{HOME, Quota, SavedTree, Tree};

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
        tree.watched_by(sandbox.watches.clone());

        let editions = Editions::new(node.clone(), world.metering(), value);
        let (jobs, queue) = mpsc::unbounded_channel();
        let provisions =
            Provisions { programs: Box::new(editions.clone()), packages: node.packages.clone() };
        let system =
            System::new(tree, world, limits.memory, limits.processes, jobs, Some(provisions));
        value.inspect(|value| system.resume_numbering(value.system));
        let live = Arc::new(Self {
            contexts: Contexts::new(system.clone()),
            system,
            editions,
            ancestor: sandbox.profile.ancestor.clone(),
            saved_tree: files.into(),
            mounted: value.map(|value| value.mounted.clone()).unwrap_or_default(),
            is_revived: Arc::new(value.is_none().into()),
            stop: sandbox.lifetime.ended.child_token(),
            stopped: CancellationToken::new(),
        });
        executor().spawn(live.clone().run_jobs(queue));
        live
    }

    /// All of a sandbox's guests run in this one task, so together they use at most one core.
    async fn run_jobs(self: Arc<Self>, mut queue: mpsc::UnboundedReceiver<Job>) {
        let _stopped = self.stopped.drop_guard_ref();
        let jobs = futures_util::stream::poll_fn(move |context| queue.poll_recv(context));
        tokio::select! {
            biased;
            () = self.stop.cancelled() => {}
            () = jobs.for_each_concurrent(None, |job| AssertUnwindSafe(job).catch_unwind().map(drop)) => {}
        }
        self.system.world.schedule().inspect(|schedule| schedule.drop_jobs());
        self.contexts.clear();
    }

    /// Ends its processes, and gives what waits until their memory has been freed.
    pub fn stop(&self) -> impl Future<Output = ()> + use<> {
        self.stop.cancel();
        self.stopped.clone().cancelled_owned()
    }

    pub fn footprint(&self) -> u64 {
        // Only its guests and file calls hold the tree for long, and then it is not idle anyway.
        let files = self.system.tree.try_lock().map_or(0, |tree| tree.footprint());
        OVERHEAD + files + self.system.memory.footprint()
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
