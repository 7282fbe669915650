//! The host's side of one running guest, and the checks that hold it to its limits.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::time::timeout_at;
use wasmtime::{Error, Result, bail};

use super::cpu::CpuMeter;
use super::deadline::Verdict;
use super::memory::MemoryShare;
use super::wasi::Descriptors;
use super::{Call, Event, MemoryBudget};
use crate::vfs::{Clock, Tree};

pub type SharedTree = Arc<Mutex<Tree>>;

/// The bits to set, by address, that make a guest stop its cell.
pub(super) type InterruptBits = Arc<[(usize, u8)]>;

/// Why the host ended a process.
#[derive(Debug, thiserror::Error)]
pub(super) enum Stop {
    #[error("it ran on after its interrupt")]
    Unresponsive,
    #[error("it went past the memory limit")]
    OutOfMemory,
    #[error("it exited with code {0}")]
    Exit(u8),
}

pub(super) struct Process {
    pub tree: SharedTree,
    pub descriptors: Descriptors,
    pub memory: MemoryShare,
    pub cpu: CpuMeter,
    pub world: World,
    pub interrupt_bits: InterruptBits,
    pub call: Option<Call>,
    /// A reply that the guest has yet to make room for.
    pub unread_reply: Vec<u8>,
}

/// Where time and randomness come from.
pub(super) enum World {
    Real,
    /// For building images, which must come out the same everywhere.
    Fixed {
        ticks: u64,
        random: Box<blake3::OutputReader>,
    },
}

impl World {
    /// Images are built within this much fixed time, so that restoring one never turns time back.
    const IMAGE_AGE: Duration = Duration::from_hours(1);

    fn of(clock: Clock) -> Self {
        match clock {
            Clock::Real => Self::Real,
            Clock::Fixed => {
                Self::Fixed { ticks: 0, random: blake3::Hasher::new().finalize_xof().into() }
            }
        }
    }

    pub fn monotonic(&mut self) -> Duration {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        match self {
            Self::Real => Self::IMAGE_AGE + START.elapsed(),
            Self::Fixed { ticks, .. } => {
                *ticks += 1;
                Duration::from_micros(*ticks)
            }
        }
    }

    pub fn fill_random(&mut self, buffer: &mut [u8]) -> Result<()> {
        match self {
            Self::Real => getrandom::fill(buffer).map_err(Error::msg)?,
            Self::Fixed { random, .. } => random.fill(buffer),
        }
        Ok(())
    }
}

impl Process {
    pub fn new(tree: SharedTree, budget: Arc<MemoryBudget>, interrupt_bits: InterruptBits) -> Self {
        let world = World::of(tree.lock().clock());
        Self {
            descriptors: Descriptors::new(tree.clone()),
            tree,
            memory: MemoryShare::new(budget),
            cpu: CpuMeter::default(),
            world,
            interrupt_bits,
            call: None,
            unread_reply: Vec::new(),
        }
    }

    pub fn call(&mut self) -> &mut Call {
        self.call.as_mut().expect("guests run only during calls")
    }

    /// Interrupts the guest, or fails so that it traps, if its time has come.
    pub fn enforce_deadline(&mut self, memory: &mut [u8]) -> Result<()> {
        self.check_deadline(memory, false)
    }

    fn check_deadline(&mut self, memory: &mut [u8], is_waiting: bool) -> Result<()> {
        let cpu = self.cpu.clone();
        let call = self.call();
        let started = call.cell.is_none();
        match call.deadline.check(|| cpu.total(), is_waiting) {
            Verdict::Trap => bail!(Stop::Unresponsive),
            Verdict::Interrupt if started => self.interrupt(memory),
            Verdict::Interrupt | Verdict::Run => {}
        }
        Ok(())
    }

    pub fn enforce_memory_limit(&mut self) -> Result<()> {
        if self.memory.overdrawn(self.cpu.total()) {
            bail!(Stop::OutOfMemory);
        }
        Ok(())
    }

    pub fn interrupt(&self, memory: &mut [u8]) {
        for &(address, bits) in self.interrupt_bits.iter() {
            memory[address] |= bits;
        }
    }

    /// Waits for `ready`, or gives `None` once the guest has been interrupted instead.
    pub async fn wait<T>(
        &mut self,
        memory: &mut [u8],
        ready: impl Future<Output = T>,
    ) -> Result<Option<T>> {
        tokio::select! {
            biased;
            value = ready => return Ok(Some(value)),
            () = self.call().deadline.alarm() => {}
        }
        self.check_deadline(memory, true)?;
        Ok(None)
    }

    /// Epochs do not tick inside a host call, so a long one pauses here.
    pub async fn take_turns(&mut self, memory: &mut [u8]) -> Result<()> {
        tokio::task::yield_now().await;
        self.enforce_deadline(memory)
    }

    /// Passes output to a caller that is watching. A slow one holds the cell up until its deadline,
    /// and is then given up on before that could cost the cell its variables.
    pub async fn emit(&mut self, memory: &mut [u8], event: Event) -> Result<()> {
        let Some(events) = self.call().events.clone() else { return Ok(()) };
        // A display may be megabytes, so it waits for the channel to empty.
        let room = if matches!(event, Event::Display(_)) { events.max_capacity() } else { 1 };
        let mut permits = None;
        if !self.call().deadline.interrupted() {
            permits = self.wait(memory, events.reserve_many(room)).await?;
        }
        let call = self.call();
        if permits.is_none() {
            permits = timeout_at(call.deadline.last_moment_for_output(), events.reserve_many(room))
                .await
                .ok();
        }
        match permits.and_then(|permits| permits.ok()?.next()) {
            Some(permit) => permit.send(event),
            None => {
                call.events = None;
                call.displays.truncated |= !events.is_closed();
            }
        }
        Ok(())
    }
}
