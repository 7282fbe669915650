//! The part of the process table that outlasts its processes. Its types are part of the store's
//! format.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::table::Entry;
use super::{Action, Member, Membership, Pid, Signal, Signals, Status, System};
use crate::guest::cpu::CpuMeter;
use crate::guest::world::SavedWorld;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SavedSystem {
    pub world: SavedWorld,
    last_pid: Pid,
    last_pipe: u64,
}

/// A context, and the children that it has yet to wait for.
#[derive(Serialize, Deserialize)]
pub struct SavedProcesses {
    context: SavedEntry,
    /// Each with its status, as `waitpid` gives it.
    children: Vec<(SavedEntry, u32)>,
}

#[derive(Serialize, Deserialize)]
struct SavedEntry {
    pid: Pid,
    group: Pid,
    session: Pid,
    name: String,
    arguments: Vec<u8>,
    started: Duration,
    cpu_time: Duration,
    childrens_time: Duration,
    memory: u64,
    /// Ignored, caught, blocked, pending and interrupting.
    signals: [u64; 5],
    alarm: Option<Duration>,
}

impl System {
    pub fn saved(&self) -> SavedSystem {
        let (last_pid, last_pipe) = (self.table.lock().last_pid, self.last_pipe.load(Relaxed));
        SavedSystem { world: self.world.saved(), last_pid, last_pipe }
    }

    /// Goes on numbering processes and pipes from where `saved` had got to.
    pub fn resume_numbering(&self, saved: SavedSystem) {
        self.table.lock().last_pid = saved.last_pid;
        self.last_pipe.store(saved.last_pipe, Relaxed);
    }
}

impl SavedProcesses {
    /// A child that is still running cannot be saved, so the context will find that it was killed.
    pub fn of(context: &Member) -> Self {
        let table = context.system.table.lock();
        let own = &table.entries[&context.pid];
        let (mut signals, mut children) = (own.signals, Vec::new());
        for (pid, child) in table.entries.iter().filter(|(_, entry)| entry.parent == context.pid) {
            if child.status.is_none() {
                signals.raise(Signal::CHLD);
            }
            if child.status.is_some() || !matches!(signals.action(Signal::CHLD), Action::Ignore) {
                let status = child.status.unwrap_or(Status::Signalled(Signal::KILL));
                children.push((SavedEntry::of(*pid, child, child.signals), status.encoded()));
            }
        }
        Self { context: SavedEntry::of(context.pid, own, signals), children }
    }

    pub fn restore(self, system: &Arc<System>) -> Membership {
        let parent = self.context.pid;
        for (child, status) in self.children {
            let signal = Signal::new(status & 0x7f).map(Status::Signalled);
            let status = Some(signal.unwrap_or(Status::Exited((status >> 8) as u8)));
            let (pid, family) = (child.pid, Some(Arc::default()));
            let entry = Entry { parent, family, status, ..child.into_entry(system) };
            system.table.lock().entries.insert(pid, entry);
            system.tree.lock().add_process(pid);
        }
        Member::join(system, parent, self.context.into_entry(system))
    }
}

impl SavedEntry {
    fn of(pid: Pid, entry: &Entry, signals: Signals) -> Self {
        let Signals { ignored, caught, blocked, pending, interrupting, .. } = signals;
        Self {
            pid,
            group: entry.group,
            session: entry.session,
            name: entry.name.clone(),
            arguments: entry.arguments.to_vec(),
            started: entry.started,
            cpu_time: entry.cpu.seen(),
            childrens_time: entry.childrens_time,
            memory: entry.memory.load(Relaxed),
            signals: [ignored, caught, blocked, pending, interrupting],
            alarm: entry.alarm,
        }
    }

    fn into_entry(self, system: &System) -> Entry {
        let [ignored, caught, blocked, pending, interrupting] = self.signals;
        let cpu = CpuMeter::starting_at(self.cpu_time, system.world.metering());
        Entry {
            group: self.group,
            session: self.session,
            name: self.name,
            arguments: self.arguments.into(),
            childrens_time: self.childrens_time,
            memory: Arc::new(self.memory.into()),
            signals: Signals {
                ignored,
                caught,
                blocked,
                pending,
                interrupting,
                ..Signals::default()
            },
            alarm: self.alarm,
            ..Entry::new(self.pid, self.started, cpu)
        }
    }
}
