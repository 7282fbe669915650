//! The process table.
//!
//! Invariant: a process that has ended stays only while its parent is alive and may wait for it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::task::Waker;
use std::time::Duration;

use bytes::Bytes;

use super::{Action, Family, PipeEnd, Place, Signal, Signals, Status};
use crate::guest::cpu::CpuMeter;

pub type Pid = u32;

/// The parent of processes that have none. It is in no table.
pub(super) const INIT: Pid = 1;
pub(super) const HIGHEST_PID: Pid = 4_194_303;

/// Past this many, every process that has ended keeps its place, so that the table stays bounded.
const MOST_FREE_ZOMBIES: usize = 1024;

#[derive(Default)]
pub(super) struct Table {
    pub entries: BTreeMap<Pid, Entry>,
    pub last_pid: Pid,
}

pub(super) struct Entry {
    pub parent: Pid,
    pub group: Pid,
    pub session: Pid,
    /// A context is in none, so that no call's end kills it.
    pub family: Option<Arc<Family>>,
    pub name: String,
    /// Each ends with a NUL.
    pub arguments: Bytes,
    /// This and `alarm` are uptimes.
    pub started: Duration,
    pub cpu: CpuMeter,
    pub childrens_time: Duration,
    pub memory: Arc<AtomicU64>,
    pub signals: Signals,
    pub alarm: Option<Duration>,
    /// Set once it has ended.
    pub status: Option<Status>,
    /// Polls it, and with it whatever it is waiting for.
    pub waker: Waker,
    pub is_waiting: bool,
    /// Its last try at starting a child failed.
    pub was_refused: bool,
    /// It was killed because the node was short of memory.
    pub is_evicted: bool,
    /// Closed when it ends.
    pub watched: Option<PipeEnd>,
    pub _place: Option<Place>,
}

impl Entry {
    /// For a process that leads a session of its own.
    pub fn new(pid: Pid, started: Duration, cpu: CpuMeter) -> Self {
        Self {
            parent: INIT,
            group: pid,
            session: pid,
            family: None,
            name: String::new(),
            arguments: Bytes::new(),
            started,
            cpu,
            childrens_time: Duration::ZERO,
            memory: Arc::default(),
            signals: Signals::default(),
            alarm: None,
            status: None,
            waker: Waker::noop().clone(),
            is_waiting: false,
            was_refused: false,
            is_evicted: false,
            watched: None,
            _place: None,
        }
    }

    pub fn raise(&mut self, signal: Signal) {
        self.signals.raise(signal);
        // A context's deadline is checked as it runs, so it must not be left stopped.
        self.signals.is_stopped &= self.family.is_some();
        self.waker.wake_by_ref();
    }
}

impl Table {
    pub fn next_pid(&mut self) -> Pid {
        loop {
            self.last_pid = (self.last_pid % HIGHEST_PID).max(INIT) + 1;
            if !self.entries.contains_key(&self.last_pid) {
                return self.last_pid;
            }
        }
    }

    /// Returns the processes that have left the table.
    pub fn end(&mut self, pid: Pid, status: Status) -> Vec<Pid> {
        let Some(entry) = self.entries.get_mut(&pid) else { return Vec::new() };
        entry.status = Some(status);
        entry.watched = None;
        let parent = entry.parent;
        self.free_place_of_contexts_child(pid, parent);
        let is_awaited = self.entries.get_mut(&parent).is_some_and(|parent| {
            parent.raise(Signal::CHLD);
            !matches!(parent.signals.action(Signal::CHLD), Action::Ignore)
        });
        let leaves = |&other: &Pid, entry: &mut Entry| {
            let is_orphan = entry.parent == pid;
            if is_orphan {
                entry.parent = INIT;
            }
            (is_orphan && entry.status.is_some()) || (other == pid && !is_awaited)
        };
        self.entries.extract_if(.., leaves).map(|(pid, _)| pid).collect()
    }

    /// A context cannot wait for its children between cells, so they must not keep others out.
    fn free_place_of_contexts_child(&mut self, pid: Pid, parent: Pid) {
        let is_context = self.entries.get(&parent).is_some_and(|parent| parent.family.is_none());
        let ended = self.entries.values().filter(|entry| entry.status.is_some());
        if is_context && ended.count() <= MOST_FREE_ZOMBIES {
            self.entries.entry(pid).and_modify(|entry| entry._place = None);
        }
    }

    /// Whether `pid` is among those that `target` means to `caller`, as in `kill` and `waitpid`.
    pub fn selects(&self, caller: Pid, target: i32) -> impl Fn(Pid, &Entry) -> bool + use<> {
        let own_group = self.entries[&caller].group;
        move |pid, entry| match target {
            1.. => pid == target.unsigned_abs(),
            0 => entry.group == own_group,
            -1 => pid != caller,
            _ => entry.group == target.unsigned_abs(),
        }
    }
}
