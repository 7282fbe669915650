//! One sandbox, and the task that runs its calls and frees it when it ends.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::{FutureExt, StreamExt};
use jiff::Timestamp;
use parking_lot::MutexGuard;
use serde::Serialize;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use super::contexts::Contexts;
use super::files::blocking;
use super::lifetime::{CallGuard, Lifetime};
use super::node::{Node, NodePrograms};
use super::{Error, KeepAlive, Limits, SandboxOptions};
use crate::guest::{Job, Provisions, System, executor};
use crate::setup::commands;
use crate::vfs::{Clock, Quota, Tree};

/// A private `/home/user`, and the interpreters that work in it. Clones are the same sandbox.
///
/// Once it has been deleted or has expired, every call fails with [`Error::NoSandbox`].
#[derive(Clone)]
pub struct Sandbox(pub(super) Arc<State>);

pub(super) struct State {
    id: String,
    created_at: Timestamp,
    metadata: BTreeMap<String, String>,
    pub env: BTreeMap<String, String>,
    pub limits: Limits,
    pub node: Arc<Node>,
    pub lifetime: Arc<Lifetime>,
    pub system: Arc<System>,
    pub contexts: Contexts,
    freed: CancellationToken,
}

/// A sandbox as it stands.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[schema(as = Sandbox)]
pub struct SandboxInfo {
    /// 128 random bits, in hexadecimal.
    pub id: String,
    /// What state it is in.
    pub status: SandboxStatus,
    /// When it was made.
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// When it ends if no further call comes.
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
    /// What it may use.
    pub limits: Limits,
    /// The caller's own labels.
    pub metadata: BTreeMap<String, String>,
}

/// What state a sandbox is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SandboxStatus {
    /// In memory, and ready for calls.
    Running,
}

impl Sandbox {
    pub(super) fn start(
        node: Arc<Node>,
        id: String,
        limits: Limits,
        options: SandboxOptions,
    ) -> Self {
        let (jobs, queue) = mpsc::unbounded_channel();
        let mut tree = empty_tree(&node, limits);
        tree.mount(commands());
        let programs = Box::new(NodePrograms(node.clone()));
        let provisions = Provisions { programs, packages: node.packages.clone() };
        let system = System::new(tree, limits.memory, limits.processes, jobs, Some(provisions));
        let sandbox = Self(Arc::new(State {
            id,
            created_at: now(),
            metadata: options.metadata.unwrap_or_default(),
            env: options.env.unwrap_or_default(),
            limits,
            lifetime: Lifetime::new(options.keep_alive.unwrap_or_default()),
            contexts: Contexts::new(system.clone()),
            system,
            node,
            freed: CancellationToken::new(),
        }));
        executor().spawn(sandbox.clone().supervise(queue));
        sandbox
    }

    /// All of a sandbox's guests run in this one task, so together they use at most one core.
    async fn supervise(self, mut queue: mpsc::UnboundedReceiver<Job>) {
        let state = &self.0;
        let _freed = state.freed.drop_guard_ref();
        let jobs = futures_util::stream::poll_fn(move |context| queue.poll_recv(context));
        tokio::select! {
            biased;
            () = state.lifetime.ended() => {}
            () = jobs.for_each_concurrent(None, |job| AssertUnwindSafe(job).catch_unwind().map(drop)) => {}
        }
        state.contexts.clear();
        let files = std::mem::replace(
            &mut *state.system.tree.lock(),
            empty_tree(&state.node, state.limits),
        );
        drop(files);
        state.node.sandboxes.lock().remove(&state.id);
    }

    /// What [`Belljar::get`](super::Belljar::get) finds it by.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// Describes it. This is not a call, so it does not put off expiry.
    pub fn info(&self) -> SandboxInfo {
        let state = &self.0;
        let time_left = state.lifetime.time_left().as_millis() as i64;
        SandboxInfo {
            id: state.id.clone(),
            status: SandboxStatus::Running,
            created_at: state.created_at,
            expires_at: now() + jiff::SignedDuration::from_millis(time_left),
            limits: state.limits,
            metadata: state.metadata.clone(),
        }
    }

    /// Sets how long it lives after each call, starting now.
    ///
    /// # Errors
    /// [`Error::NoSandbox`].
    pub fn set_keep_alive(&self, keep_alive: KeepAlive) -> Result<(), Error> {
        self.begin_call()?.set_keep_alive(keep_alive);
        Ok(())
    }

    /// Stops its calls at once, and waits until its memory and files have been freed.
    pub async fn delete(&self) {
        self.0.lifetime.end();
        self.0.freed.cancelled().await;
    }

    /// Forgets the variables of the contexts with this name, in any language, and frees their
    /// memory. Calls that they already have are finished first. Says whether there were any.
    ///
    /// # Errors
    /// [`Error::NoSandbox`].
    pub async fn delete_context(&self, name: &str) -> Result<bool, Error> {
        let _call = self.begin_call()?;
        let removed = self.0.contexts.remove(name);
        for context in &removed {
            let mut context = context.clone().lock_owned().await;
            blocking(move || context.free()).await?;
        }
        Ok(!removed.is_empty())
    }

    /// Keeps it from expiring until the result is dropped, so that several calls count as one.
    ///
    /// # Errors
    /// [`Error::NoSandbox`].
    pub fn hold(&self) -> Result<impl Send + Sync + use<>, Error> {
        self.begin_call()
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.0.lifetime.has_ended()
    }

    pub(super) fn begin_call(&self) -> Result<CallGuard, Error> {
        self.0.lifetime.begin_call().ok_or_else(|| self.gone())
    }

    /// The tree is replaced only after the sandbox has ended, so this is never the replacement.
    pub(super) fn tree(&self) -> Result<MutexGuard<'_, Tree>, Error> {
        let tree = self.0.system.tree.lock();
        if self.is_alive() { Ok(tree) } else { Err(self.gone()) }
    }

    pub(super) fn gone(&self) -> Error {
        Error::NoSandbox(self.0.id.clone())
    }
}

fn empty_tree(node: &Node, limits: Limits) -> Tree {
    Tree::new(Quota { bytes: limits.disk, files: limits.files }, Clock::Real, node.blobs.clone())
}

fn now() -> Timestamp {
    timestamp(Clock::Real.now())
}

/// To the millisecond, which every language's date parser takes.
pub(super) fn timestamp(nanoseconds: u64) -> Timestamp {
    Timestamp::from_millisecond((nanoseconds / 1_000_000) as i64).unwrap_or_default()
}
