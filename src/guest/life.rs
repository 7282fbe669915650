//! Runs a process other than a context, through each program that it becomes, to its end.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use wasmtime::Result;

use super::launch::Launch;
use super::memory::MemoryShare;
use super::process::Process;
use super::program::{Instantiated, Left};
use super::system::{Family, Member};
use super::threads::Ticking;
use super::{End, Executable, Interpreter};

pub(super) enum Start {
    Fresh(Box<Process>, Launch),
    Forked(Instantiated),
    Copied(Interpreter),
}

impl Start {
    pub fn fresh(process: Process, launch: Launch) -> Self {
        process.member.rename(&launch.name, &launch.arguments);
        process.member.signals().forget_handlers();
        Self::Fresh(Box::new(process), launch)
    }

    fn process(&mut self) -> &mut Process {
        match self {
            Self::Fresh(process, _) => process,
            Self::Forked(instantiated) => instantiated.process(),
            Self::Copied(interpreter) => interpreter.memory_and_process().1,
        }
    }

    /// Hands it to the sandbox's task, where it runs beside the caller.
    pub fn detach(mut self) {
        let Process { member, console, .. } = self.process();
        let (system, console) = (member.system.clone(), console.clone());
        let job = async move {
            let (end, name) = self.run().await;
            let explanation = match &end {
                End::OutOfMemory => "it went past the sandbox's limits.memory",
                End::StackOverflow => "it ran out of stack",
                End::Crashed(why, _) => why,
                End::Reported(_) | End::Exited(_) | End::Killed(_) | End::OutOfFuel => return,
            };
            console.note(&format!("{name} was stopped: {explanation}"));
        };
        match system.world.schedule() {
            Some(schedule) => schedule.add(job.boxed()),
            // This fails only once the sandbox has ended.
            None => drop(system.jobs.send(job.boxed())),
        }
    }

    /// Also gives the name of the program that it ended as.
    pub async fn run(mut self) -> (End, String) {
        let Process { membership, family, .. } = self.process();
        let (mut membership, family) = (membership.take().expect("it runs once"), family.clone());
        membership.member.system.note_waking();
        let end = guarded(&membership.member, &family, self.run_each_program().boxed()).await;
        membership.status = end.status();
        (end, membership.member.name())
    }

    async fn run_each_program(mut self) -> Result<End> {
        loop {
            let _charge;
            let instantiated = match self {
                Self::Forked(instantiated) => instantiated,
                Self::Copied(interpreter) => return interpreter.run_forked().await,
                Self::Fresh(mut process, launch) => {
                    (process.arguments, process.environment) =
                        (launch.arguments, launch.environment);
                    _charge = launch.charge;
                    match launch.executable {
                        Executable::Program(program) => program.instantiate(*process).await?,
                        Executable::Interpreter(image) => {
                            return Interpreter::run_command(&image, *process).await;
                        }
                    }
                }
            };
            self = match instantiated.run().await {
                Left::Ended(end) => return Ok(end),
                Left::ForAnother(mut process, launch) => {
                    process.descriptors.close_for_exec();
                    process.memory = MemoryShare::new(&process.member);
                    Self::fresh(*process, launch)
                }
            };
        }
    }
}

/// Runs a guest under its signals and the clock. A panic in a host call ends only this process.
///
/// `work` is boxed because each wrapper around a future doubles its size.
pub(super) async fn guarded(
    member: &Member,
    family: &Family,
    work: BoxFuture<'_, Result<End>>,
) -> End {
    let count = |time| {
        family.add_cpu_time(time);
        member.system.add_cpu_time(time);
    };
    let work = member.supervise(member.cpu.measure(Ticking::during(work), count));
    match AssertUnwindSafe(work).catch_unwind().await {
        Ok(Ok(ran)) => ran.unwrap_or_else(End::from),
        Ok(Err(signal)) => End::Killed(signal),
        Err(_) => End::aborted("a host call panicked"),
    }
}
