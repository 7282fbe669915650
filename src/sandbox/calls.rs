//! Runs a cell in one of a sandbox's contexts, or a command in its terminal.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::admission::{Call, Intent};
use super::contexts::{Context, ContextGuard};
use super::execution::Circumstances;
use super::live::Live;
use super::{Error, Execution, Language, Run, Sandbox, Status};
use crate::guest::messages::{Cell, Renewal};
use crate::guest::{
    Deadline, ENVIRONMENT, End, Executable, Image, Interpreter, Job, Outcome, Place, Streams,
    run_shell,
};

/// A cell that is queued or running. Dropping it interrupts the cell.
pub type Running = BoxFuture<'static, Result<Execution, Error>>;

/// The side of a call that its job holds.
struct Caller {
    call: Call,
    hung_up: CancellationToken,
    reply: oneshot::Sender<Result<Execution, Error>>,
}

impl Caller {
    /// `context` is the one that the cell ran in, unless it ends with the cell.
    async fn answer(self, execution: Result<Execution, Error>, mut context: Option<ContextGuard>) {
        let sandbox = self.call.admission.sandbox.clone();
        let was_stopped = execution.as_ref().is_ok_and(|it| it.status == Status::Timeout)
            && sandbox.0.node.stopping.is_cancelled();
        let is_told = execution.is_ok() && !was_stopped && !self.reply.is_closed();
        let was_lost = context.as_mut().is_some_and(|it| std::mem::take(&mut it.notices.lost));
        if let Some(context) = context.as_mut().filter(|_| !is_told) {
            context.notices.lost = was_lost;
        }

        let mut finished = self.call.finish(context).await;
        let saved = std::mem::replace(&mut finished.saved, Ok(()));
        if let Some(context) = finished.context.as_mut().filter(|_| saved.is_err()) {
            context.notices.lost = was_lost;
        }
        drop(finished);
        let stopped = || {
            Error::Busy(
                "the server is stopping, so the call was interrupted part of the way".into(),
            )
        };
        let _ = self.reply.send(if was_stopped { Err(stopped()) } else { saved.and(execution) });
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

    /// [`Self::run`] in two steps: this one ends when the cell has its place in the queue. With
    /// a seed, that is when all earlier calls have ended.
    ///
    /// # Errors
    /// As for [`Self::run`].
    pub async fn submit(&self, run: Run) -> Result<Running, Error> {
        run.check(self.0.profile.seed.is_some())?;
        let (call, runtime) = (self.begin(Intent::Change).await?, run.language.runtime());
        let live = call.live.clone();
        live.revive().await?;
        let loaded = live.editions.load(runtime).await?;

        let (reply, replied) = oneshot::channel();
        let hung_up = self.0.node.stopping.child_token();
        let hang_up_on_drop = hung_up.clone().drop_guard();
        let caller = Caller { call, hung_up, reply };
        let job = match loaded.get(runtime.name()) {
            Some(Executable::Interpreter(image)) => self.cell_job(image.clone(), run, caller)?,
            _ => self.shell_job(loaded["bash"].clone(), run, caller)?,
        };
        live.system.jobs.send(job).map_err(|_| self.gone())?;

        let sandbox = self.clone();
        Ok(Box::pin(async move {
            let _hang_up_on_drop = hang_up_on_drop;
            let unanswered = |_| {
                sandbox.check_open().err().unwrap_or_else(|| Error::Host("a call panicked".into()))
            };
            replied.await.map_err(unanswered)?
        }))
    }

    fn cell_job(&self, image: Arc<Image>, run: Run, caller: Caller) -> Result<Job, Error> {
        let (sandbox, live) = (self.clone(), caller.call.live.clone());
        let slot = live.contexts.find_or_add(run.language.runtime(), run.context.clone())?;
        caller.call.admission.alive.change_terms(run.keep_alive, None);
        let job = async move {
            let hung_up = caller.hung_up.clone();
            let Some(mut context) =
                hung_up.run_until_cancelled(slot.context.clone().lock_owned()).await
            else {
                return;
            };
            let is_throwaway = run.context.is_none();
            let execution = sandbox.run_cell(&live, &mut context, &image, run, hung_up).await;
            // Stopping must not cost more than a crash would have.
            if context.interpreter.is_none()
                && sandbox.0.node.stopping.is_cancelled()
                && context.fall_back_on(slot.last_saved.lock().clone())
            {
                sandbox.standing().flags.rolled_back = true;
            }
            // A throwaway context is freed here, before its caller can ask for the room that it took.
            drop(slot);
            let kept = (!is_throwaway).then_some(context);
            caller.answer(execution, kept).await;
        };
        Ok(job.boxed())
    }

    fn shell_job(&self, bash: Executable, run: Run, caller: Caller) -> Result<Job, Error> {
        let (sandbox, live) = (self.clone(), caller.call.live.clone());
        let place =
            live.system.take_place_for_shell().ok_or_else(|| Error::no_place(&live.system))?;
        caller.call.admission.alive.change_terms(run.keep_alive, None);
        let job = async move {
            let execution =
                sandbox.run_command(&live, (bash, place), run, caller.hung_up.clone()).await;
            caller.answer(Ok(execution), None).await;
        };
        Ok(job.boxed())
    }

    async fn run_cell(
        &self,
        live: &Live,
        context: &mut Context,
        image: &Arc<Image>,
        mut run: Run,
        hung_up: CancellationToken,
    ) -> Result<Execution, Error> {
        let started = Instant::now();
        context.free_if_killed();
        let reseed = std::mem::take(&mut context.notices.must_reseed);
        let environment = Vec::from_iter(std::mem::take(&mut context.notices.new_env));
        let persistent = run.context.is_some();
        let cell = Cell {
            code: std::mem::take(&mut run.code),
            is_typescript: run.language == Language::Typescript,
            script: run.script.take().map(String::from),
            args: std::mem::take(&mut run.args),
            fresh: context
                .interpreter
                .is_none()
                .then(|| Vec::from_iter(self.0.profile.env.clone())),
            copied: (reseed || !environment.is_empty()).then_some(Renewal { reseed, environment }),
            last: !persistent,
            has_stdin: run.stdin.is_some(),
            timeout: run.timeout.0.as_secs_f64(),
        };
        let mut interpreter = match context.interpreter.take() {
            Some(interpreter) => interpreter,
            None => Interpreter::start(image, &live.system)
                .await
                .map_err(|error| Error::Host(error.into()))?,
        };

        let mut survived = false;
        let execute = async |deadline, streams| {
            let outcome = interpreter.execute(cell, deadline, streams).await;
            survived = matches!(outcome.end, End::Reported(_));
            outcome
        };
        let mut execution = self.observe(live, run, started, hung_up, execute).await;
        context.notices.lost |= persistent && !survived;
        context.interpreter = survived.then_some(interpreter);
        execution.context_reset = context.notices.lost;
        Ok(execution)
    }

    async fn run_command(
        &self,
        live: &Live,
        (bash, place): (Executable, Place),
        mut run: Run,
        hung_up: CancellationToken,
    ) -> Execution {
        let (code, script) = (as_typed_on_linux(&run.code), run.script.take().map(String::from));
        let mut arguments = match script {
            Some(script) if code == run.code => vec!["bash".into(), script],
            _ => vec!["bash".into(), "-c".into(), code, script.unwrap_or("bash".into())],
        };
        arguments.append(&mut run.args);
        let own = self.0.profile.env.iter().map(|(name, value)| (&**name, &**value));
        let variables: BTreeMap<_, _> = ENVIRONMENT.into_iter().chain(own).collect();
        let environment = variables.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let execute = async |deadline, streams| {
            run_shell(&live.system, place, (bash, arguments, environment), deadline, streams).await
        };
        self.observe(live, run, Instant::now(), hung_up, execute).await
    }

    /// Gives `execute` the call's deadline and streams, and says what came of it.
    async fn observe<F: Future<Output = Outcome>>(
        &self,
        live: &Live,
        run: Run,
        started: Instant,
        hung_up: CancellationToken,
        execute: impl FnOnce(Deadline, Streams) -> F,
    ) -> Execution {
        let (system, limits) = (&live.system, self.0.profile.limits);
        let before = system.tree.lock().snapshot();
        let mut streams = Streams::new(run.stdin, run.events.clone(), limits.output as usize)
            .observed_by(run.observer);
        match std::mem::take(&mut self.standing().flags.ended_jobs) {
            0 => {}
            1 => streams.note("a background job was ended by a pause, a restore or a restart"),
            jobs => streams.note(&format!(
                "{jobs} background jobs were ended by a pause, a restore or a restart"
            )),
        }
        let deadline = Deadline::new(run.timeout.0, hung_up);
        let running = Box::pin(execute(deadline.clone(), streams));
        let (mut outcome, fuel_used) = match system.world.schedule() {
            Some(schedule) => {
                let (outcome, fuel) = schedule.drive(running, deadline.clone(), run.fuel).await;
                (outcome, Some(fuel))
            }
            None => (running.await, None),
        };
        live.contexts.free_killed();
        let after = system.tree.lock().snapshot();
        let circumstances = Circumstances {
            is_command: run.language == Language::Bash,
            timeout: run.timeout,
            fuel_used,
            memory_limit: limits.memory,
            memory_used: system.memory.used(),
            wall_time: started.elapsed(),
            changes: after.changes_since(&before),
        };
        // A failure leaves the contents in RAM, and the next write reports it.
        let _ = system.tree.lock().settle();
        if let Some((notes, events)) = outcome.output.unsent_notes.take().zip(run.events) {
            tokio::select! {
                biased;
                _ = events.send(notes) => {}
                () = deadline.alarm() => outcome.output.truncated = true,
            }
        }
        Execution::new(outcome, circumstances)
    }
}

/// Takes off what an editor on Windows adds. A carriage return on only some lines may be meant.
fn as_typed_on_linux(code: &str) -> String {
    let code = code.trim_start_matches('\u{feff}');
    let is_all_crlf = code.matches('\n').count() == code.matches("\r\n").count();
    if is_all_crlf { code.replace("\r\n", "\n") } else { code.into() }
}
