//! Pipes and FIFOs. A full one holds its writer up, so a stream of any length takes the same memory.

use std::collections::VecDeque;
use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use wasmtime_wasi::p1::types::Errno;

use super::System;
use crate::guest::memory::Charge;

const CAPACITY: usize = 64 << 10;

/// A write of up to this much is never mixed with another's.
const ATOMIC: usize = 4096;

pub struct Pipe {
    /// Stands for an inode number.
    pub number: u64,
    state: Mutex<State>,
    _charge: Charge,
}

#[derive(Default)]
struct State {
    bytes: VecDeque<u8>,
    readers: Side,
    writers: Side,
    waiting: Vec<Waker>,
}

#[derive(Default, Clone, Copy)]
struct Side {
    open: u32,
    ever_opened: u64,
}

pub struct PipeEnd {
    pub pipe: Arc<Pipe>,
    pub reads: bool,
    pub writes: bool,
    /// How often the other side had been opened before, unless it was open then.
    peers_before: Option<u64>,
}

impl State {
    fn wake_all(&mut self) {
        self.waiting.drain(..).for_each(Waker::wake);
    }

    fn ready_if<T>(&mut self, context: &Context<'_>, value: Option<T>) -> Poll<T> {
        if value.is_none() && !self.waiting.iter().any(|waker| waker.will_wake(context.waker())) {
            // Processes that were killed while they waited must not pile up here.
            if self.waiting.len() >= 1024 {
                self.wake_all();
            }
            self.waiting.push(context.waker().clone());
        }
        value.map_or(Poll::Pending, Poll::Ready)
    }
}

impl Pipe {
    pub const CAPACITY: usize = CAPACITY;

    pub fn new(system: &System) -> Result<Arc<Self>, Errno> {
        Self::holding(system, system.last_pipe.fetch_add(1, Relaxed).wrapping_add(1), Vec::new())
    }

    pub fn holding(system: &System, number: u64, bytes: Vec<u8>) -> Result<Arc<Self>, Errno> {
        let charge = system.memory.charge(CAPACITY as u64).ok_or(Errno::Nomem)?;
        let state = Mutex::new(State { bytes: bytes.into(), ..State::default() });
        Ok(Arc::new(Self { number, state, _charge: charge }))
    }

    pub fn unread(&self) -> Vec<u8> {
        self.state.lock().bytes.clone().into()
    }

    pub fn end(self: &Arc<Self>, reads: bool, writes: bool) -> PipeEnd {
        let state = &mut *self.state.lock();
        for (side, joins) in [(&mut state.readers, reads), (&mut state.writers, writes)] {
            side.open += u32::from(joins);
            side.ever_opened += u64::from(joins);
        }
        state.wake_all();
        let peers = if reads { state.writers } else { state.readers };
        let peers_before = (peers.open == 0 && (reads || writes)).then_some(peers.ever_opened);
        PipeEnd { pipe: self.clone(), reads, writes, peers_before }
    }
}

impl PipeEnd {
    /// Ready once the other side has been opened, even if it has been closed again.
    pub fn poll_peer(&self, context: &Context<'_>) -> Poll<()> {
        let mut state = self.pipe.state.lock();
        let peers = if self.reads { state.writers } else { state.readers };
        state.ready_if(context, (self.peers_before != Some(peers.ever_opened)).then_some(()))
    }

    pub fn has_met_peer(&self) -> bool {
        self.poll_peer(&Context::from_waker(Waker::noop())).is_ready()
    }

    pub fn having_met_peer(mut self, has_met: bool) -> Self {
        self.peers_before.take_if(|_| has_met);
        self
    }

    /// Gives how much there is to read, and whether more may come.
    pub fn poll_readable(&self, context: &Context<'_>) -> Poll<(usize, bool)> {
        let mut state = self.pipe.state.lock();
        let (len, is_open) = (state.bytes.len(), state.writers.open > 0);
        state.ready_if(context, (len > 0 || !is_open).then_some((len, is_open)))
    }

    /// Ready when a write of `len` bytes can begin. Gives whether anyone could read it.
    pub fn poll_writable(&self, context: &Context<'_>, len: usize) -> Poll<bool> {
        let mut state = self.pipe.state.lock();
        let has_room = CAPACITY - state.bytes.len() >= len.min(ATOMIC);
        let is_open = state.readers.open > 0;
        state.ready_if(context, (has_room || !is_open).then_some(is_open))
    }

    /// Ready once nobody could read what is written.
    pub fn poll_abandoned(&self, context: &Context<'_>) -> Poll<()> {
        let mut state = self.pipe.state.lock();
        let is_abandoned = state.readers.open == 0;
        state.ready_if(context, is_abandoned.then_some(()))
    }

    /// Takes what there is, without waiting.
    pub fn read(&self, buffer: &mut [u8]) -> usize {
        let mut state = self.pipe.state.lock();
        let len = buffer.len().min(state.bytes.len());
        state.bytes.read_exact(&mut buffer[..len]).expect("it holds that many");
        state.wake_all();
        len
    }

    /// Adds what fits, without waiting.
    pub fn write(&self, data: &[u8]) -> usize {
        let mut state = self.pipe.state.lock();
        let len = data.len().min(CAPACITY - state.bytes.len());
        if state.bytes.len() + len > ATOMIC {
            let room = CAPACITY - state.bytes.len();
            state.bytes.reserve_exact(room);
        }
        state.bytes.extend(&data[..len]);
        state.wake_all();
        len
    }
}

impl Drop for PipeEnd {
    fn drop(&mut self) {
        let mut state = self.pipe.state.lock();
        state.readers.open -= u32::from(self.reads);
        state.writers.open -= u32::from(self.writes);
        state.wake_all();
    }
}
