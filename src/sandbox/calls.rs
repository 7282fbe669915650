//! Runs a cell in one of a sandbox's contexts, or a command in its terminal.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::contexts::Context;
use super::execution::Circumstances;
use super::lifetime::CallGuard;
use super::{Error, Execution, Language, Run, Sandbox};
use crate::guest::messages::Cell;
use crate::guest::{
    Deadline, ENVIRONMENT, End, Executable, Image, Interpreter, Job, Outcome, Place, Streams,
    run_shell,
};

/// A cell that is queued or running. Dropping it interrupts the cell.
pub type Running = BoxFuture<'static, Result<Execution, Error>>;

/// The side of a call that its job holds.
struct Caller {
    guard: CallGuard,
    hung_up: CancellationToken,
    reply: oneshot::Sender<Result<Execution, Error>>,
}

impl Caller {
    /// Says whether the caller got an execution.
    fn answer(self, execution: Result<Execution, Error>) -> bool {
        drop(self.guard);
        execution.is_ok() & self.reply.send(execution).is_ok()
    }
}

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
        let (guard, keep_alive) = (self.begin_call()?, run.keep_alive);
        let runtime = run.language.runtime();
        let loaded = self.0.node.load(runtime).await?;

        let (reply, replied) = oneshot::channel();
        let hung_up = CancellationToken::new();
        let hang_up_on_drop = hung_up.clone().drop_guard();
        let caller = Caller { guard, hung_up, reply };
        let job = match loaded.get(runtime.name()) {
            Some(Executable::Interpreter(image)) => self.cell_job(image.clone(), run, caller)?,
            _ => self.shell_job(loaded["bash"].clone(), run, caller)?,
        };
        keep_alive.map(|keep_alive| self.set_keep_alive(keep_alive)).transpose()?;
        self.0.system.jobs.send(job).map_err(|_| self.gone())?;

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

    fn cell_job(&self, image: Arc<Image>, run: Run, caller: Caller) -> Result<Job, Error> {
        let context = self.0.contexts.find_or_add(run.language.runtime(), run.context.clone())?;
        let sandbox = self.clone();
        let job = async move {
            let hung_up = caller.hung_up.clone();
            let Some(mut context) = hung_up.run_until_cancelled(context.lock_owned()).await else {
                return;
            };
            let is_throwaway = run.context.is_none();
            let execution = sandbox.run_cell(&mut context, &image, run, hung_up).await;
            let kept = (!is_throwaway).then_some(context);
            let told = caller.answer(execution);
            if let Some(mut context) = kept {
                context.lost &= !told;
            }
        };
        Ok(job.boxed())
    }

    fn shell_job(&self, bash: Executable, run: Run, caller: Caller) -> Result<Job, Error> {
        let system = &self.0.system;
        let place = system.take_place_for_shell().ok_or_else(|| Error::no_place(system))?;
        let sandbox = self.clone();
        let job = async move {
            let execution = sandbox.run_command(bash, place, run, caller.hung_up.clone()).await;
            caller.answer(Ok(execution));
        };
        Ok(job.boxed())
    }

    async fn run_cell(
        &self,
        context: &mut Context,
        image: &Image,
        mut run: Run,
        hung_up: CancellationToken,
    ) -> Result<Execution, Error> {
        let (state, started) = (&self.0, Instant::now());
        context.free_if_killed();
        let persistent = run.context.is_some();
        let cell = Cell {
            code: std::mem::take(&mut run.code),
            is_typescript: run.language == Language::Typescript,
            script: run.script.take().map(String::from),
            args: std::mem::take(&mut run.args),
            fresh: context.interpreter.is_none().then(|| state.env.clone().into_iter().collect()),
            last: !persistent,
            has_stdin: run.stdin.is_some(),
            timeout: run.timeout.0.as_secs_f64(),
        };
        let mut interpreter = match context.interpreter.take() {
            Some(interpreter) => interpreter,
            None => Interpreter::start(image, &state.system)
                .await
                .map_err(|error| Error::Host(error.into()))?,
        };

        let mut survived = false;
        let execute = async |deadline, streams| {
            let outcome = interpreter.execute(cell, deadline, streams).await;
            survived = matches!(outcome.end, End::Reported(_));
            outcome
        };
        let mut execution = self.observe(run, started, hung_up, execute).await;
        context.lost |= persistent && !survived;
        context.interpreter = survived.then_some(interpreter);
        execution.context_reset = context.lost;
        Ok(execution)
    }

    async fn run_command(
        &self,
        bash: Executable,
        place: Place,
        mut run: Run,
        hung_up: CancellationToken,
    ) -> Execution {
        let (code, script) = (as_typed_on_linux(&run.code), run.script.take().map(String::from));
        let mut arguments = match script {
            Some(script) if code == run.code => vec!["bash".into(), script],
            _ => vec!["bash".into(), "-c".into(), code, script.unwrap_or("bash".into())],
        };
        arguments.append(&mut run.args);
        let own = self.0.env.iter().map(|(name, value)| (&**name, &**value));
        let variables: BTreeMap<_, _> = ENVIRONMENT.into_iter().chain(own).collect();
        let environment = variables.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let execute = async |deadline, streams| {
            run_shell(&self.0.system, place, (bash, arguments, environment), deadline, streams)
                .await
        };
        self.observe(run, Instant::now(), hung_up, execute).await
    }

    /// Gives `execute` the call's deadline and streams, and says what came of it.
    async fn observe<F: Future<Output = Outcome>>(
        &self,
        run: Run,
        started: Instant,
        hung_up: CancellationToken,
        execute: impl FnOnce(Deadline, Streams) -> F,
    ) -> Execution {
        let (system, limits) = (&self.0.system, self.0.limits);
        let before = system.tree.lock().snapshot();
        let streams = Streams::new(run.stdin, run.events, limits.output as usize);
        let outcome = execute(Deadline::new(run.timeout.0, hung_up), streams).await;
        self.0.contexts.free_killed();
        let after = system.tree.lock().snapshot();
        let circumstances = Circumstances {
            is_command: run.language == Language::Bash,
            timeout: run.timeout,
            memory_limit: limits.memory,
            memory_used: system.memory.used(),
            wall_time: started.elapsed(),
            changes: after.changes_since(&before),
        };
        // A failure leaves the contents in RAM, and the next write reports it.
        let _ = system.tree.lock().settle();
        Execution::new(outcome, circumstances)
    }
}

/// Takes off what an editor on Windows adds. A carriage return on only some lines may be meant.
fn as_typed_on_linux(code: &str) -> String {
    let code = code.trim_start_matches('\u{feff}');
    let is_all_crlf = code.matches('\n').count() == code.matches("\r\n").count();
    if is_all_crlf { code.replace("\r\n", "\n") } else { code.into() }
}
