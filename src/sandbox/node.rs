//! The sandboxes of one process.

use std::collections::BTreeMap;
use std::ops::{Bound, Deref};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::files::blocking;
use super::lifetime::CallGuard;
use super::runtimes::Runtimes;
use super::{Config, Error, Sandbox, SandboxOptions};
use crate::guest::{Executable, Programs, executor};
use crate::packages::{Packages, Shelf};
use crate::setup::{Loaded, Runtime, SetupError, runtime_of};
use crate::store::BlobStore;

/// Makes sandboxes and finds them again. Clones share everything.
///
/// Its futures work on any executor: guests run on threads of their own.
#[derive(Clone)]
pub struct Belljar(pub(super) Arc<Node>);

pub(super) struct Node {
    pub config: Config,
    pub blobs: BlobStore,
    pub packages: Arc<Packages>,
    pub sandboxes: Mutex<BTreeMap<String, Sandbox>>,
    runtimes: Runtimes,
}

/// A sandbox that lives exactly as long as this does.
pub struct Throwaway {
    sandbox: Sandbox,
    _alive: CallGuard,
}

impl Belljar {
    /// Touches nothing until it is needed: a runtime is set up when it first has code to run.
    pub fn new(config: Config) -> Self {
        Self::with_intake(config, None)
    }

    /// `intake` gets a copy of every package that a guest fetches from an index.
    pub(crate) fn with_intake(config: Config, intake: Option<Shelf>) -> Self {
        let (pip, npm) = (config.pip_index.clone(), config.npm_index.clone());
        let packages = Arc::new(Packages::new(Shelf::new(config.shelf.clone()), pip, npm, intake));
        let blobs =
            BlobStore::new(config.data.clone().unwrap_or_else(|| config.cache.join("data")));
        Self(Arc::new(Node {
            config,
            blobs,
            packages,
            sandboxes: Mutex::default(),
            runtimes: Runtimes::default(),
        }))
    }

    /// Sets a runtime up now, if it is not in the cache, and loads it.
    ///
    /// # Errors
    /// If a tool or an input is missing or wrong, or the cache cannot be used.
    pub async fn prepare(&self, runtime: Runtime) -> Result<(), SetupError> {
        self.0.runtimes.prepare(runtime, &self.0.config).await.map(drop)
    }

    /// Says whether a runtime is loaded, without setting it up.
    ///
    /// # Errors
    /// [`Error::RuntimeNotReady`], or [`Error::Setup`] if the last try failed.
    pub fn check_ready(&self, runtime: Runtime) -> Result<(), Error> {
        let outcome = self.0.runtimes.outcome(runtime).ok_or(Error::RuntimeNotReady(runtime))?;
        outcome.map(drop).map_err(Error::Setup)
    }

    /// Makes a sandbox, which lives until it expires or is deleted.
    ///
    /// # Errors
    /// If an option is out of range, or there are already [`Config::max_sandboxes`].
    pub fn create(&self, options: SandboxOptions) -> Result<Sandbox, Error> {
        options.check()?;
        let limits = options.limits.unwrap_or_default().apply(self.0.config.ceilings)?;
        let mut id = [0; 16];
        getrandom::fill(&mut id).map_err(|error| Error::Host(error.to_string().into()))?;

        let mut sandboxes = self.0.sandboxes.lock();
        if sandboxes.len() >= self.0.config.max_sandboxes {
            return Err(Error::QuotaExceeded(format!(
                "there are already {} sandboxes, the most that is allowed; delete one, or wait for one to expire",
                sandboxes.len()
            )));
        }
        let sandbox = Sandbox::start(self.0.clone(), hex::encode(id), limits, options);
        sandboxes.insert(sandbox.id().to_owned(), sandbox.clone());
        Ok(sandbox)
    }

    /// Makes a sandbox that is deleted when the result is dropped.
    ///
    /// # Errors
    /// As for [`Self::create`].
    pub fn throwaway(&self, options: SandboxOptions) -> Result<Throwaway, Error> {
        let sandbox = self.create(options)?;
        Ok(Throwaway { _alive: sandbox.begin_call()?, sandbox })
    }

    /// # Errors
    /// [`Error::NoSandbox`].
    pub fn get(&self, id: &str) -> Result<Sandbox, Error> {
        let found = self.0.sandboxes.lock().get(id).cloned();
        found.filter(Sandbox::is_alive).ok_or_else(|| Error::NoSandbox(id.into()))
    }

    /// Up to `limit` sandboxes, in order of id, from the first one past `after`.
    pub fn list(&self, after: Option<&str>, limit: usize) -> Vec<Sandbox> {
        let sandboxes = self.0.sandboxes.lock();
        let start = after.map_or(Bound::Unbounded, Bound::Excluded);
        let later =
            sandboxes.range::<str, _>((start, Bound::Unbounded)).map(|(_, sandbox)| sandbox);
        later.filter(|sandbox| sandbox.is_alive()).take(limit).cloned().collect()
    }

    /// Deletes every sandbox, and waits until what they held has been freed.
    pub async fn delete_all(&self) {
        let sandboxes: Vec<_> = self.0.sandboxes.lock().values().cloned().collect();
        futures_util::future::join_all(sandboxes.iter().map(Sandbox::delete)).await;
        let blobs = self.0.blobs.clone();
        let _ = blocking(move || blobs.collect()).await;
    }
}

impl Node {
    pub async fn load(&self, runtime: Runtime) -> Result<Arc<Loaded>, Error> {
        if let Some(Ok(loaded)) = self.runtimes.outcome(runtime) {
            return Ok(loaded);
        }
        let preparing = self.runtimes.prepare(runtime, &self.config);
        let Some(patience) = self.config.setup_patience else {
            return preparing.await.map_err(Error::Setup);
        };
        let waited =
            executor().spawn(async move { tokio::time::timeout(patience, preparing).await }).await;
        let prepared = waited.ok().and_then(Result::ok).ok_or(Error::RuntimeNotReady(runtime))?;
        prepared.map_err(Error::Setup)
    }
}

/// Finds the programs that guests execute.
pub(super) struct NodePrograms(pub Arc<Node>);

impl Programs for NodePrograms {
    fn load(&self, name: &str) -> BoxFuture<'static, Result<Option<Executable>, String>> {
        let (node, name) = (self.0.clone(), name.to_owned());
        Box::pin(async move {
            let Some(runtime) = runtime_of(&name) else { return Ok(None) };
            let loaded = node.load(runtime).await.map_err(|error| error.for_caller())?;
            Ok(loaded.get(&*name).cloned())
        })
    }
}

impl Deref for Throwaway {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Drop for Throwaway {
    fn drop(&mut self) {
        self.sandbox.0.lifetime.end();
    }
}
