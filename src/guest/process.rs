//! The host's side of one running guest, and the checks that hold it to its limits.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::poll_immediate;
use parking_lot::MutexGuard;
use tokio::time::timeout_at;
use wasmtime::{Result, bail};
use wasmtime_wasi::p1::types::Errno;

use super::console::Console;
use super::deadline::Verdict;
use super::files::Descriptors;
use super::launch::Launch;
use super::memory::MemoryShare;
use super::messages::{Ending, Reply};
use super::outcome::Stop;
use super::program::Fork;
use super::schedule::Schedule;
use super::system::{Family, Member, Membership};
use super::{Deadline, Event, Image, MimeBundle, Streams};
use crate::vfs::Tree;

pub(super) struct Process {
    pub member: Member,
    /// Of the call that started it or, in a context, of the call that is running.
    pub family: Arc<Family>,
    /// How many forks or spawns it is from that call's first process.
    pub generation: u32,
    /// Its processor time when it last made way for others.
    pub slice_began: Duration,
    pub console: Console,
    pub descriptors: Descriptors,
    pub memory: MemoryShare,
    /// What its store had left when that was last counted.
    pub fuel: u64,
    /// Until the guest has read them. Each item ends with a NUL.
    pub arguments: Vec<u8>,
    pub environment: Vec<u8>,
    /// What `exec` has chosen to run next.
    pub successor: Option<Launch>,
    pub fork: Option<Fork>,
    pub driver: Driver,
    /// Until whatever runs the process takes it, to say how it ended.
    pub membership: Option<Membership>,
}

/// The host's side of an interpreter's driver.
#[derive(Default)]
pub(super) struct Driver {
    /// What it started from. There is none while an image is being made.
    pub image: Option<Arc<Image>>,
    /// The cell or the command, until the guest asks for it.
    pub work: Option<Reply>,
    /// Only a context has one. Other processes are killed at their call's deadline.
    pub deadline: Option<Deadline>,
    pub value: Option<MimeBundle>,
    pub ending: Option<Ending>,
    /// A reply that the guest has yet to make room for.
    pub unread_reply: Vec<u8>,
}

impl Process {
    pub fn new(
        membership: Membership,
        family: Arc<Family>,
        console: Console,
        descriptors: Descriptors,
    ) -> Self {
        let member = membership.member.clone();
        Self {
            memory: MemoryShare::new(&member),
            fuel: 0,
            member,
            family,
            generation: 0,
            slice_began: Duration::ZERO,
            console,
            descriptors,
            arguments: Vec::new(),
            environment: Vec::new(),
            successor: None,
            fork: None,
            driver: Driver::default(),
            membership: Some(membership),
        }
    }

    /// A new process in the same call.
    pub fn child(&self, descriptors: Descriptors) -> Result<Self, Errno> {
        let system = &self.member.system;
        let has_room = system.memory.capacity().has_room_for_child(system.memory.load());
        if !has_room {
            system.note_refusal();
        }
        let place = system.take_place().filter(|_| has_room);
        system.note_birth(&self.family, self.member.pid, self.generation, place.is_none());
        let membership = self.member.child(self.family.clone(), place.ok_or(Errno::Again)?);
        let child = Self::new(membership, self.family.clone(), self.console.clone(), descriptors);
        Ok(Self { generation: self.generation.saturating_add(1), ..child })
    }

    pub fn tree(&self) -> MutexGuard<'_, Tree> {
        self.member.system.tree.lock()
    }

    pub fn schedule(&self) -> Option<&Schedule> {
        self.member.system.world.schedule()
    }

    /// Interrupts the guest, or fails so that it traps, if its time or a signal has come.
    pub fn enforce_deadline(&mut self, memory: &mut [u8]) -> Result<()> {
        self.check_deadline(memory, false)
    }

    fn check_deadline(&mut self, memory: &mut [u8], is_waiting: bool) -> Result<()> {
        let cpu = &self.member.cpu;
        let deadline = self.driver.deadline.as_mut();
        let verdict = deadline.map(|deadline| deadline.check(|| cpu.total(), is_waiting));
        match verdict {
            Some(Verdict::Trap) => bail!(Stop::Unresponsive),
            Some(Verdict::Interrupt) => {
                self.member.system.kill_family(&self.family);
                self.interrupt(memory);
            }
            _ if self.member.signals().interrupts() => self.interrupt(memory),
            _ => {}
        }
        Ok(())
    }

    pub fn enforce_memory_limit(&mut self) -> Result<()> {
        if self.memory.overdrawn(&self.member.cpu) {
            bail!(Stop::OutOfMemory);
        }
        Ok(())
    }

    pub fn is_interrupted(&self) -> bool {
        self.driver.deadline.as_ref().is_some_and(Deadline::interrupted)
    }

    /// Does nothing before the guest has asked for its work.
    pub fn interrupt(&self, memory: &mut [u8]) {
        for &(address, bits) in self.driver.image.iter().flat_map(|it| it.interrupt_bits.iter()) {
            memory[address] |= if self.driver.work.is_none() { bits } else { 0 };
        }
    }

    /// Waits for `ready`, or gives `None` once the guest has been interrupted or signalled instead.
    pub async fn wait<T>(
        &mut self,
        memory: &mut [u8],
        ready: impl Future<Output = T>,
    ) -> Result<Option<T>> {
        let mut ready = pin!(ready);
        if let Some(value) = poll_immediate(ready.as_mut()).await {
            return Ok(Some(value));
        }
        // It may never run long enough at a stretch to be measured.
        self.enforce_memory_limit()?;
        let member = self.member.clone();
        member.set_waiting(true);
        let waited = self.wait_unless(memory, ready, member.caught_signal()).await;
        member.set_waiting(false);
        member.system.note_waking();
        // A signal may have come along with what was waited for.
        if member.signals().interrupts() {
            self.interrupt(memory);
        }
        waited
    }

    /// [`Self::wait`] for something outside the sandbox. With a seed, only the deadline ends it.
    pub async fn wait_outside<T>(
        &mut self,
        memory: &mut [u8],
        ready: impl Future<Output = T>,
    ) -> Result<Option<T>> {
        let system = self.member.system.clone();
        match system.world.schedule() {
            Some(schedule) => schedule.stall(self.wait_unless(memory, ready, pending())).await,
            None => self.wait(memory, ready).await,
        }
    }

    async fn wait_unless<T>(
        &mut self,
        memory: &mut [u8],
        ready: impl Future<Output = T>,
        signalled: impl Future<Output = ()>,
    ) -> Result<Option<T>> {
        tokio::select! {
            biased;
            value = ready => return Ok(Some(value)),
            () = alarm(self.driver.deadline.as_ref()) => {}
            () = signalled => {}
        }
        self.check_deadline(memory, true)?;
        Ok(None)
    }

    /// Epochs do not tick inside a host call, so a long one pauses here.
    pub async fn take_turns(&mut self, memory: &mut [u8]) -> Result<()> {
        self.member.system.world.give_way().await;
        self.enforce_deadline(memory)
    }

    /// Passes output to a caller that is watching. A slow one holds the call up until its deadline,
    /// and is then given up on before that could cost a context its variables.
    pub async fn emit(&mut self, memory: &mut [u8], event: Event) -> Result<()> {
        if let Some(notes) = self.console.with(Streams::take_unsent_notes).flatten() {
            self.send(memory, notes).await?;
        }
        self.send(memory, event).await
    }

    async fn send(&mut self, memory: &mut [u8], event: Event) -> Result<()> {
        let Some((events, ended)) = self.console.with(|streams| streams.watcher()).flatten() else {
            return Ok(());
        };
        // A display may be megabytes, so it waits for the channel to empty.
        let room = if matches!(event, Event::Display(_)) { events.max_capacity() } else { 1 };
        let mut permits = None;
        if !self.is_interrupted() {
            let system = self.member.system.clone();
            let reserved = self.wait_unless(memory, events.reserve_many(room), ended.cancelled());
            permits = system.world.wait_outside(reserved).await?;
        }
        if let (None, Some(deadline)) = (&permits, &self.driver.deadline) {
            let last_moment = deadline.last_moment_for_output();
            permits = timeout_at(last_moment, events.reserve_many(room)).await.ok();
        }
        match permits.and_then(|permits| permits.ok()?.next()) {
            Some(permit) => permit.send(event),
            None if ended.is_cancelled() => {}
            None => _ = self.console.with(Streams::give_up_on_watcher),
        }
        Ok(())
    }
}

/// Without a deadline, it never goes off.
pub(super) async fn alarm(deadline: Option<&Deadline>) {
    match deadline {
        Some(deadline) => deadline.alarm().await,
        None => pending().await,
    }
}
