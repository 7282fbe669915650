//! A live interpreter: a copy-on-write instance of an image, which runs cells one after another.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use wasmtime::{Result, Store, Trap, TypedFunc, format_err};

use super::engine::Ticking;
use super::image::{instantiate, new_store};
use super::messages::Ending;
use super::process::{Process, Stop};
use super::{Call, Image, MemoryBudget, MimeBundle, SharedTree, mapping};

pub struct Interpreter {
    store: Store<Process>,
    run: TypedFunc<(), ()>,
    report: TypedFunc<(), ()>,
}

pub struct Outcome {
    pub end: End,
    /// The deadline passed, or the caller hung up, whatever the guest made of that.
    pub interrupted: bool,
    pub stdout: String,
    pub stderr: String,
    pub value: Option<MimeBundle>,
    pub displays: Vec<MimeBundle>,
    pub truncated: bool,
    pub cpu_time: Duration,
}

/// After anything but `Reported`, the interpreter cannot be used again.
pub enum End {
    Reported(Ending),
    Exited(u8),
    OutOfMemory,
    StackOverflow,
    Crashed(String),
}

impl Interpreter {
    pub async fn start(image: &Image, tree: SharedTree, budget: Arc<MemoryBudget>) -> Result<Self> {
        tree.lock().mount(&image.layer);
        let mut store = new_store(Process::new(tree, budget, image.interrupt_bits.clone()));
        let (instance, memory) = instantiate(&image.module, &mut store).await?;
        let missing = image.memory_len.saturating_sub(memory.data_size(&store)) as u64;
        let pages = missing / memory.page_size(&store);
        memory.grow_async(&mut store, pages).await?;
        mapping::map_image(&mut store, memory, &image.memory, image.memory_len)?;
        let start = memory.data_ptr(&store).addr();
        store.data_mut().memory.image = start..start + image.memory_len;
        Ok(Self {
            run: instance.get_typed_func(&mut store, "run")?,
            report: instance.get_typed_func(&mut store, "report")?,
            store,
        })
    }

    pub async fn execute(&mut self, call: Call) -> Outcome {
        let process = self.store.data_mut();
        process.call = Some(call);
        process.descriptors.reopen_standard();
        let cpu = process.cpu.clone();
        let cpu_before = cpu.total();

        let ticking = Ticking::start();
        let ran = AssertUnwindSafe(cpu.measure(self.run_and_report())).catch_unwind().await;
        let ran = ran.unwrap_or_else(|_| Err(format_err!("a host call panicked")));
        drop(ticking);

        let call = self.store.data_mut().call.take().expect("set above");
        Outcome {
            end: match (ran, call.ending) {
                (Ok(()), Some(ending)) => End::Reported(ending),
                (Ok(()), None) => End::Crashed("its driver gave no report".into()),
                (Err(error), _) => End::from(error),
            },
            interrupted: call.deadline.interrupted(),
            truncated: call.stdout.truncated()
                || call.stderr.truncated()
                || call.displays.truncated,
            stdout: call.stdout.into_text(),
            stderr: call.stderr.into_text(),
            value: call.value,
            displays: call.displays.into_bundles(),
            cpu_time: cpu.total() - cpu_before,
        }
    }

    async fn run_and_report(&mut self) -> Result<()> {
        for export in [&self.run, &self.report] {
            self.store.data_mut().memory.release_spare();
            // Two ticks, so that a short cell is rarely made to yield.
            self.store.set_epoch_deadline(2);
            export.call_async(&mut self.store, ()).await?;
        }
        if self.store.data_mut().memory.is_stuck() {
            return Err(Stop::OutOfMemory.into());
        }
        self.store.data_mut().enforce_memory_limit()
    }
}

impl From<wasmtime::Error> for End {
    fn from(error: wasmtime::Error) -> Self {
        match (error.downcast_ref::<Stop>(), error.downcast_ref::<Trap>()) {
            (Some(stop @ Stop::Unresponsive), _) => Self::Crashed(stop.to_string()),
            (Some(Stop::OutOfMemory), _) => Self::OutOfMemory,
            (Some(Stop::Exit(code)), _) => Self::Exited(*code),
            (_, Some(Trap::StackOverflow)) => Self::StackOverflow,
            (_, Some(Trap::UnreachableCodeReached)) => Self::Crashed("it aborted".into()),
            (_, Some(trap)) => Self::Crashed(trap.to_string()),
            _ => {
                tracing::warn!("a guest was stopped: {error:#}");
                Self::Crashed("it made a call that the host could not carry out".into())
            }
        }
    }
}
