//! A live interpreter: a copy-on-write instance of an image. As a context it runs cells one after
//! another, and as `python` or `node` it runs one command.

use std::sync::Arc;

use wasmtime::error::Context;
use wasmtime::{Instance, Memory, Result, Store, TypedFunc, ensure};

use super::console::Console;
use super::files::Descriptors;
use super::launch::items;
use super::life::guarded;
use super::messages::{Cell, Command, Reply};
use super::outcome::Stop;
use super::process::Process;
use super::saved::Lineage;
use super::system::{Action, Member, Signal};
use super::ticks::{enter, instantiate, within_fuel};
use super::{Deadline, End, Image, Outcome, Streams, mapping};

pub struct Interpreter {
    pub(super) store: Store<Process>,
    pub(super) instance: Instance,
    pub(super) memory: Memory,
    pub(super) lineage: Lineage,
    run: TypedFunc<(), ()>,
    report: TypedFunc<(), ()>,
}

impl Interpreter {
    /// Starts a context.
    pub async fn start(image: &Arc<Image>, descriptors: Descriptors) -> Result<Self> {
        Self::new(image, Process::for_context(descriptors), image.memory_len).await
    }

    /// Makes a spare a context of the sandbox that `descriptors` are of.
    pub(super) fn move_to(mut self, descriptors: Descriptors) -> Result<Self> {
        let (old, mut new) = (self.store.data_mut(), Process::for_context(descriptors));
        new.become_interpreter(old.driver.image.as_ref().context("a spare has no image")?)?;
        new.memory.take_over(&old.memory);
        let signals = *old.member.signals();
        *new.member.signals() = signals;
        *old = new;
        Ok(self)
    }

    /// Another process has killed it since its last cell.
    pub fn was_killed(&self) -> bool {
        self.store.data().member.signals().fatal.is_some()
    }

    pub async fn execute(&mut self, cell: Cell, deadline: Deadline, streams: Streams) -> Outcome {
        self.answer(Reply::Cell(cell), deadline, streams).await
    }

    pub(super) async fn answer(
        &mut self,
        work: Reply,
        deadline: Deadline,
        streams: Streams,
    ) -> Outcome {
        let (process, family) = (self.store.data_mut(), deadline.family().clone());
        let (member, console) = (process.member.clone(), process.console.clone());
        console.attach(streams);
        // The last cell may have redirected them.
        (0..3_u32).for_each(|fd| _ = process.descriptors.close(fd));
        process.descriptors.open_standard(&console, None);
        process.family = family.clone();
        process.driver.work = Some(work);
        process.driver.deadline = Some(deadline);

        self.lineage.cells += 1;
        let end =
            within_fuel(&member.system, guarded(&member, &family, Box::pin(self.run_and_report())))
                .await;

        let process = self.store.data_mut();
        let interrupted = process.is_interrupted();
        process.driver.deadline = None;
        member
            .system
            .end_call(&family, interrupted || matches!(end, End::OutOfFuel), &console)
            .await;
        let value = process.driver.value.take();
        Outcome { end, interrupted, output: console.detach(), value, cpu_time: family.cpu_time() }
    }

    pub(super) async fn run_command(image: &Arc<Image>, mut process: Process) -> Result<End> {
        let texts =
            |list: Vec<u8>| items(&list).map(|item| String::from_utf8_lossy(item).into()).collect();
        process.driver.work = Some(Reply::Command(Command {
            args: texts(std::mem::take(&mut process.arguments)),
            environment: texts(std::mem::take(&mut process.environment)),
            descriptors: process.descriptors.numbers().collect(),
        }));
        // It has printed any error itself.
        Ok(match Self::new(image, process, image.memory_len).await?.run_and_report().await? {
            End::Reported(ending) => End::Exited(ending.exit_code),
            other => other,
        })
    }

    /// A copy ends by exiting.
    pub(super) async fn run_forked(mut self) -> Result<End> {
        self.store.data_mut().memory.release_spare();
        let forked = self.instance.get_typed_func(&mut self.store, "forked")?;
        enter(&mut self.store, &forked, 1).await?;
        Ok(End::aborted("its driver did not exit"))
    }

    pub(super) fn memory_and_process(&mut self) -> (&mut [u8], &mut Process) {
        self.memory.data_and_store_mut(&mut self.store)
    }

    /// Its memory starts with `len` bytes, which cost only as they are written to.
    pub(super) async fn new(image: &Arc<Image>, mut process: Process, len: usize) -> Result<Self> {
        process.become_interpreter(image)?;
        let (mut store, instance, memory) = instantiate(&image.module, process).await?;
        let missing = image.memory_len.saturating_sub(memory.data_size(&store)) as u64;
        let pages = missing / memory.page_size(&store);
        memory.grow_async(&mut store, pages).await?;
        ensure!(memory.data_size(&store) == image.memory_len, "the image does not fit its module");
        mapping::map_file(&mut store, memory, 0..image.memory_len, &image.memory)?;
        if len > image.memory_len {
            let pages = (len - image.memory_len) as u64 / memory.page_size(&store);
            memory.grow_async(&mut store, pages).await?;
        }
        let start = memory.data_ptr(&store).addr();
        store.data_mut().memory.set_image(start..start + len);
        Ok(Self {
            run: instance.get_typed_func(&mut store, "run")?,
            report: instance.get_typed_func(&mut store, "report")?,
            store,
            instance,
            memory,
            lineage: Lineage::default(),
        })
    }

    async fn run_and_report(&mut self) -> Result<End> {
        for export in [&self.run, &self.report] {
            self.store.data_mut().memory.release_spare();
            // Two ticks, so that a short cell is rarely made to yield.
            enter(&mut self.store, export, 2).await?;
        }
        let process = self.store.data_mut();
        if process.memory.is_stuck() {
            return Err(Stop::OutOfMemory.into());
        }
        if process.driver.deadline.is_some() {
            process.enforce_memory_limit()?;
        }
        let ending = process.driver.ending.take();
        Ok(ending.map_or_else(|| End::aborted("its driver gave no report"), End::Reported))
    }
}

impl Process {
    /// It is not named for its language, or `pkill python` would lose its variables.
    fn for_context(descriptors: Descriptors) -> Self {
        let membership = Member::first(descriptors.system(), None, None);
        membership.member.rename("context", b"context\0");
        Self::new(membership, Arc::default(), Console::default(), descriptors)
    }

    fn become_interpreter(&mut self, image: &Arc<Image>) -> Result<()> {
        self.tree().mount(&image.layer);
        self.driver.image = Some(image.clone());
        Ok(self.member.signals().set_action(Signal::PIPE, Action::Ignore)?)
    }
}
