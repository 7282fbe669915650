//! The part of the process table that outlasts its processes. Its types are part of the store's
//! format.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::signals::UNCATCHABLE;
use super::table::{Entry, HIGHEST_PID, INIT};
use super::{Action, Member, Membership, Pid, Signal, Signals, Status, System};
use crate::guest::cpu::CpuMeter;
use crate::guest::world::SavedWorld;

/// Processor times are added to, so those that are loaded must leave room for that.
const LONGEST_RUN: Duration = Duration::from_hours(1000 * 365 * 24);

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

    /// A saved id stands, unless it is taken or is none that the table gives out.
    fn free_pid(&self, saved: Pid) -> Pid {
        let mut table = self.table.lock();
        let is_free =
            (INIT + 1..=HIGHEST_PID).contains(&saved) && !table.entries.contains_key(&saved);
        if is_free { saved } else { table.next_pid() }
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
        let parent = system.free_pid(self.context.pid);
        let context = Member::join(system, parent, self.context.into_entry(system));
        for (child, status) in self.children {
            let signal = Signal::new(status & 0x7f).map(Status::Signalled);
            let status = Some(signal.unwrap_or(Status::Exited((status >> 8) as u8)));
            let (pid, family) = (system.free_pid(child.pid), Some(Arc::default()));
            let entry = Entry { parent, family, status, ..child.into_entry(system) };
            system.table.lock().entries.insert(pid, entry);
            system.tree.lock().add_process(pid);
        }
        context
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
        let [ignored, caught, blocked, pending, interrupting] =
            self.signals.map(|set| set & !UNCATCHABLE);
        let cpu = CpuMeter::starting_at(self.cpu_time.min(LONGEST_RUN), system.world.metering());
        Entry {
            group: self.group,
            session: self.session,
            name: self.name,
            arguments: self.arguments.into(),
            childrens_time: self.childrens_time.min(LONGEST_RUN),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guest::World;
    use crate::vfs::fuzz::scratch_store;
    use crate::vfs::{Clock, Quota, Tree};

    fn system() -> Arc<System> {
        let tree = Tree::new(Quota::default(), Clock::Fixed, scratch_store().0);
        System::new(tree, World::new(None), 0, 0, tokio::sync::mpsc::unbounded_channel().0, None)
    }

    fn entry(pid: Pid) -> SavedEntry {
        SavedEntry {
            pid,
            ..SavedProcesses::of(&Member::first(&system(), None, None).member).context
        }
    }

    #[test]
    fn saved_processes_never_share_an_id() {
        let system = system();
        let restore =
            |children: Vec<_>| SavedProcesses { context: entry(9), children }.restore(&system);
        let first = restore([9, 0, 20, 20].map(|pid| (entry(pid), 0)).into());
        let second = restore(Vec::new());
        assert_eq!((first.member.pid, system.table.lock().entries.len()), (9, 6));
        drop(first);
        assert!(second.member.ids(0).is_ok());
        system.tree.lock().audit();
    }

    #[test]
    fn a_saved_context_can_be_killed_and_its_times_can_grow() {
        let child =
            SavedEntry { cpu_time: Duration::MAX, childrens_time: Duration::MAX, ..entry(3) };
        let context = SavedEntry { signals: [u64::MAX; 5], ..entry(2) };
        let context = SavedProcesses { context, children: vec![(child, 0)] }.restore(&system());
        assert!(context.member.reap(3).unwrap().is_some());
        context.member.signals().raise(Signal::KILL);
        assert_eq!(context.member.signals().fatal, Some(Signal::KILL));
    }
}
