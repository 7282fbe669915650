//! What one process can do to the table: start others, signal them, wait for them, and end.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::{MappedMutexGuard, MutexGuard};
use wasmtime_wasi::p1::types::Errno;

use super::table::Entry;
use super::{Family, Pid, Pipe, PipeEnd, Place, Signal, Signals, System};
use crate::guest::cpu::CpuMeter;
use crate::guest::messages::Ids;

/// Linux keeps this much of a name, and `ps` shows about this much of the arguments.
const NAME_LEN: usize = 15;
const ARGUMENTS_LEN: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Exited(u8),
    Signalled(Signal),
}

impl Status {
    /// As `waitpid` gives it.
    pub fn encoded(self) -> u32 {
        match self {
            Self::Exited(code) => u32::from(code) << 8,
            Self::Signalled(signal) => signal.number().into(),
        }
    }
}

/// Keeps a process in the table. Dropping it ends the process, as killed unless it says otherwise.
pub struct Membership {
    pub member: Member,
    pub status: Status,
}

impl Drop for Membership {
    fn drop(&mut self) {
        let system = &self.member.system;
        let gone = system.table.lock().end(self.member.pid, self.status);
        let mut tree = system.tree.lock();
        gone.into_iter().for_each(|pid| tree.remove_process(pid));
        system.endings.notify_waiters();
    }
}

/// For use only while its [`Membership`] lasts.
#[derive(Clone)]
pub struct Member {
    pub system: Arc<System>,
    pub pid: Pid,
    pub cpu: CpuMeter,
    /// What it counts against the sandbox's memory.
    pub memory: Arc<AtomicU64>,
}

impl Member {
    /// Adds a process that leads a session of its own.
    pub fn first(
        system: &Arc<System>,
        family: Option<Arc<Family>>,
        place: Option<Place>,
    ) -> Membership {
        let pid = system.table.lock().next_pid();
        let cpu = CpuMeter::starting_at(Duration::ZERO, system.world.metering());
        let entry = Entry::new(pid, system.world.uptime(), cpu);
        Self::join(system, pid, Entry { family, _place: place, ..entry })
    }

    pub(super) fn join(system: &Arc<System>, pid: Pid, entry: Entry) -> Membership {
        let (cpu, memory) = (entry.cpu.clone(), entry.memory.clone());
        system.table.lock().entries.insert(pid, entry);
        system.tree.lock().add_process(pid);
        let member = Self { system: system.clone(), pid, cpu, memory };
        Membership { member, status: Status::Signalled(Signal::KILL) }
    }

    /// Adds a child, as `fork` would.
    pub fn child(&self, family: Arc<Family>, place: Place) -> Membership {
        let child = Self::first(&self.system, Some(family), Some(place));
        let own = self.entry();
        let inherited = (
            own.group,
            own.session,
            own.name.clone(),
            own.arguments.clone(),
            own.signals.for_fork(),
        );
        drop(own);
        let mut entry = child.member.entry();
        entry.parent = self.pid;
        (entry.group, entry.session, entry.name, entry.arguments, entry.signals) = inherited;
        drop(entry);
        child
    }

    pub fn rename(&self, name: &str, arguments: &[u8]) {
        let mut entry = self.entry();
        entry.name = name[..name.floor_char_boundary(NAME_LEN)].into();
        entry.arguments = Bytes::copy_from_slice(&arguments[..arguments.len().min(ARGUMENTS_LEN)]);
    }

    pub fn name(&self) -> String {
        self.entry().name.clone()
    }

    /// Runs the process's `work`, except while it is stopped and unless it is killed.
    pub async fn supervise<T>(&self, work: impl Future<Output = T>) -> Result<T, Signal> {
        let (mut work, mut alarm) = (pin!(work), pin!(None));
        let mut alarm_due = None;
        poll_fn(|context| {
            let mut entry = self.entry();
            entry.waker.clone_from(context.waker());
            if std::mem::replace(&mut alarm_due, entry.alarm) != entry.alarm {
                alarm.set(entry.alarm.map(|due| self.system.world.sleep_until(due)));
            }
            if alarm.as_mut().as_pin_mut().is_some_and(|sleep| sleep.poll(context).is_ready()) {
                alarm.set(None);
                (entry.alarm, alarm_due) = (None, None);
                entry.signals.raise(Signal::ALRM);
            }
            let signals = entry.signals;
            drop(entry);
            match signals.fatal {
                Some(signal) => Poll::Ready(Err(signal)),
                None if signals.is_stopped => Poll::Pending,
                None => work.as_mut().poll(context).map(Ok),
            }
        })
        .await
    }

    /// Goes no further while the process is stopped, or once it has been killed.
    pub async fn heed_signals(&self) {
        poll_fn(|_| {
            let entry = self.entry();
            if entry.signals.may_run() {
                return Poll::Ready(());
            }
            entry.waker.wake_by_ref();
            Poll::Pending
        })
        .await;
    }

    /// Ends when a signal has been caught. Only the process itself may wait for this.
    pub async fn caught_signal(&self) {
        poll_fn(|_| if self.signals().has_caught() { Poll::Ready(()) } else { Poll::Pending })
            .await;
    }

    pub fn signals(&self) -> MappedMutexGuard<'_, Signals> {
        MappedMutexGuard::map(self.entry(), |entry| &mut entry.signals)
    }

    pub fn set_waiting(&self, is_waiting: bool) {
        self.entry().is_waiting = is_waiting;
    }

    /// Returns what was left of the last.
    pub fn set_alarm(&self, delay: Option<Duration>) -> Duration {
        let (mut entry, now) = (self.entry(), self.system.world.uptime());
        let left = entry.alarm.map_or(Duration::ZERO, |due| due.saturating_sub(now));
        if let Some(delay) = delay {
            entry.alarm = now.checked_add(delay).filter(|_| !delay.is_zero());
            entry.waker.wake_by_ref();
        }
        left
    }

    /// Signal 0 only checks that there is such a process. The caller may be among those it is for.
    pub async fn kill_and_heed(&self, target: i32, signal: u32) -> Result<(), Errno> {
        self.kill(target, (signal != 0).then(|| Signal::new(signal)).transpose()?)?;
        self.heed_signals().await;
        Ok(())
    }

    fn kill(&self, target: i32, signal: Option<Signal>) -> Result<(), Errno> {
        let mut table = self.system.table.lock();
        let selects = table.selects(self.pid, target);
        let mut found = false;
        for (_, entry) in table.entries.iter_mut().filter(|(pid, entry)| selects(**pid, entry)) {
            signal.into_iter().for_each(|signal| entry.raise(signal));
            found = true;
        }
        if found { Ok(()) } else { Err(Errno::Srch) }
    }

    /// Takes an ended child out of the table, if there is one.
    pub fn reap(&self, target: i32) -> Result<Option<(Pid, Status)>, Errno> {
        let mut table = self.system.table.lock();
        let selects = table.selects(self.pid, target);
        let children = || {
            let all = table.entries.iter();
            all.filter(|(pid, entry)| entry.parent == self.pid && selects(**pid, entry))
        };
        children().next().ok_or(Errno::Child)?;
        let ended = children().find_map(|(pid, entry)| {
            Some((*pid, entry.status?, entry.cpu.seen() + entry.childrens_time))
        });
        let Some((pid, status, time)) = ended else { return Ok(None) };
        table.entries.remove(&pid);
        drop(table);
        self.entry().childrens_time += time;
        self.system.tree.lock().remove_process(pid);
        Ok(Some((pid, status)))
    }

    /// A pipe that is closed once the process has ended.
    pub fn watch(&self, pid: Pid) -> Result<PipeEnd, Errno> {
        let mut entry = self.entry_of(pid)?;
        let pipe = match &entry.watched {
            Some(end) => end.pipe.clone(),
            None => Pipe::new(&self.system)?,
        };
        entry.watched = entry.status.is_none().then(|| pipe.end(false, true));
        Ok(pipe.end(true, false))
    }

    pub fn childrens_time(&self) -> Duration {
        self.entry().childrens_time
    }

    pub fn ids(&self, pid: Pid) -> Result<Ids, Errno> {
        let entry = self.entry_of(pid)?;
        let process = if pid == 0 { self.pid } else { pid };
        Ok(Ids { process, parent: entry.parent, group: entry.group, session: entry.session })
    }

    pub fn set_group(&self, pid: Pid, group: Pid) -> Result<(), Errno> {
        // `id` would give it back as a negative number, which means an error.
        i32::try_from(group).map_err(|_| Errno::Inval)?;
        let ids = self.ids(pid)?;
        if ids.process != self.pid && ids.parent != self.pid {
            return Err(Errno::Srch);
        }
        self.entry_of(pid)?.group = if group == 0 { ids.process } else { group };
        Ok(())
    }

    pub fn new_session(&self) -> Result<Pid, Errno> {
        let mut entry = self.entry();
        if entry.group == self.pid {
            return Err(Errno::Perm);
        }
        (entry.group, entry.session) = (self.pid, self.pid);
        Ok(self.pid)
    }

    fn entry(&self) -> MappedMutexGuard<'_, Entry> {
        self.entry_of(0).expect("a process is in the table until it ends")
    }

    /// 0 means this one.
    fn entry_of(&self, pid: Pid) -> Result<MappedMutexGuard<'_, Entry>, Errno> {
        let pid = if pid == 0 { self.pid } else { pid };
        MutexGuard::try_map(self.system.table.lock(), |table| table.entries.get_mut(&pid))
            .map_err(|_| Errno::Srch)
    }
}
