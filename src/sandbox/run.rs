//! Runs a cell in one of a sandbox's contexts.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Deserialize;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use super::contexts::Context;
use super::error::number;
use super::execution::Circumstances;
use super::{Error, Execution, HomePath, KeepAlive, Sandbox};
use crate::guest::messages::Cell;
use crate::guest::{Call, Deadline, End, Event, Image, Interpreter, Stdin};
use crate::setup::Runtime;

const MAX_CODE: usize = 8 << 20;
const MAX_CONTEXT_NAME: usize = 256;

/// What a cell is written in.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    /// CPython, with NumPy, pandas, matplotlib and more.
    #[default]
    Python,
    /// QuickJS, with the core of Node's library.
    Javascript,
}

impl Language {
    pub(crate) fn runtime(self) -> Runtime {
        match self {
            Self::Python => Runtime::Python,
            Self::Javascript => Runtime::Javascript,
        }
    }
}

/// How many seconds a cell may run, by the wall clock: more than 0, and at most 3600.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(try_from = "f64")]
#[schema(value_type = f64)]
pub struct Timeout(pub(super) Duration);

impl Default for Timeout {
    fn default() -> Self {
        Self(Duration::from_mins(1))
    }
}

impl TryFrom<f64> for Timeout {
    type Error = Error;

    fn try_from(seconds: f64) -> Result<Self, Error> {
        if !(seconds > 0.0 && seconds <= 3600.0) {
            return Err(Error::Invalid(format!(
                "timeout is {}; use more than 0 and at most 3600 seconds",
                number(seconds)
            )));
        }
        Ok(Self(Duration::from_secs_f64(seconds)))
    }
}

/// A cell, and how to run it. Start from [`Run::python`] or [`Run::javascript`].
pub struct Run {
    /// The source text.
    pub code: String,
    /// Each language has contexts of its own.
    pub language: Language,
    /// The namespace that keeps its variables, or `None` for one that ends with the cell.
    pub context: Option<String>,
    /// Counted from when the cell starts, so waiting for its context is free.
    pub timeout: Timeout,
    /// Without this, reading finds the end of input at once.
    pub stdin: Option<Stdin>,
    /// A new `keep_alive` for the sandbox.
    pub keep_alive: Option<KeepAlive>,
    /// The file that the code came from, when it is to run as a script.
    pub script: Option<HomePath>,
    /// The script's arguments.
    pub args: Vec<String>,
    /// Receives output as it happens. While the channel is full, the cell waits.
    pub events: Option<mpsc::Sender<Event>>,
}

impl Run {
    /// A cell in the context named `default`, with a minute to run.
    pub fn new(language: Language, code: impl Into<String>) -> Self {
        Self {
            code: code.into(),
            language,
            context: Some("default".into()),
            timeout: Timeout::default(),
            stdin: None,
            keep_alive: None,
            script: None,
            args: Vec::new(),
            events: None,
        }
    }

    /// [`Self::new`] for Python.
    pub fn python(code: impl Into<String>) -> Self {
        Self::new(Language::Python, code)
    }

    /// [`Self::new`] for JavaScript.
    pub fn javascript(code: impl Into<String>) -> Self {
        Self::new(Language::Javascript, code)
    }

    fn check(&self) -> Result<(), Error> {
        if self.code.len() > MAX_CODE {
            return Err(Error::TooLarge(format!(
                "code has {} bytes; use at most {MAX_CODE}, and upload data as a file",
                self.code.len()
            )));
        }
        match self.context.as_ref().map(String::len) {
            None | Some(1..=MAX_CONTEXT_NAME) => Ok(()),
            Some(len) => Err(Error::Invalid(format!(
                "context has {len} bytes; use a name of 1 to {MAX_CONTEXT_NAME}, or null for a throwaway one"
            ))),
        }
    }
}

/// A cell that is queued or running. Dropping it interrupts the cell.
pub type Running = BoxFuture<'static, Result<Execution, Error>>;

impl Sandbox {
    /// Runs a cell to its end. Dropping the future interrupts the cell.
    ///
    /// # Errors
    /// If the cell could not be run. One that raises or times out gives an [`Execution`].
    pub async fn run(&self, run: Run) -> Result<Execution, Error> {
        self.submit(run).await?.await
    }

    /// [`Self::run`] in two steps: this one ends when the cell has its place in the queue.
    ///
    /// # Errors
    /// As for [`Self::run`].
    pub async fn submit(&self, run: Run) -> Result<Running, Error> {
        run.check()?;
        let call = self.begin_call()?;
        let image = self.0.node.image(run.language.runtime()).await?;
        let context = self.0.contexts.find_or_add(run.language, run.context.clone())?;
        if let Some(keep_alive) = run.keep_alive {
            call.set_keep_alive(keep_alive);
        }

        let (reply, replied) = oneshot::channel();
        let hung_up = CancellationToken::new();
        let hang_up_on_drop = hung_up.clone().drop_guard();
        let sandbox = self.clone();
        let job = async move {
            let Some(mut context) = hung_up.run_until_cancelled(context.lock_owned()).await else {
                return;
            };
            let is_throwaway = run.context.is_none();
            let execution = sandbox.execute(&mut context, &image, run, hung_up).await;
            // A failure leaves the contents in RAM, and the next write reports it.
            let _ = sandbox.0.tree.lock().settle();
            let kept = (!is_throwaway).then_some(context);
            drop(call);
            let told = execution.is_ok() & reply.send(execution).is_ok();
            if let Some(mut context) = kept {
                context.lost &= !told;
            }
        };
        self.0.jobs.send(job.boxed()).map_err(|_| self.gone())?;

        let sandbox = self.clone();
        Ok(Box::pin(async move {
            let _hang_up_on_drop = hang_up_on_drop;
            let unanswered = |_| {
                if sandbox.is_alive() {
                    Error::Host("a call panicked".into())
                } else {
                    sandbox.gone()
                }
            };
            replied.await.map_err(unanswered)?
        }))
    }

    async fn execute(
        &self,
        context: &mut Context,
        image: &Image,
        run: Run,
        hung_up: CancellationToken,
    ) -> Result<Execution, Error> {
        let (state, started) = (&self.0, Instant::now());
        let persistent = run.context.is_some();
        let cell = Cell {
            code: run.code,
            script: run.script.map(String::from),
            args: run.args,
            fresh: context.interpreter.is_none().then(|| state.env.clone().into_iter().collect()),
            last: !persistent,
            has_stdin: run.stdin.is_some(),
            timeout: run.timeout.0.as_secs_f64(),
        };
        let mut interpreter = match context.interpreter.take() {
            Some(interpreter) => interpreter,
            None => Interpreter::start(image, state.tree.clone(), state.memory.clone())
                .await
                .map_err(|error| Error::Host(error.into()))?,
        };

        let before = state.tree.lock().snapshot();
        let deadline = Deadline::new(run.timeout.0, hung_up);
        let call = Call::new(cell, deadline, run.stdin, run.events, state.limits.output as usize);
        let outcome = interpreter.execute(call).await;
        let after = state.tree.lock().snapshot();

        let survived = matches!(outcome.end, End::Reported(_));
        context.lost |= persistent && !survived;
        let circumstances = Circumstances {
            timeout: run.timeout,
            memory_limit: state.limits.memory,
            memory_used: state.memory.used(),
            wall_time: started.elapsed(),
            context_reset: context.lost,
            changes: after.changes_since(&before),
        };
        context.interpreter = survived.then_some(interpreter);
        Ok(Execution::new(outcome, circumstances))
    }
}
