//! The processes that one call started, however deep, which its limits cover together.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Signal, System};
use crate::guest::console::Console;

#[derive(Default)]
pub struct Family {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    cpu_time: Duration,
    /// It has been refused a process.
    is_runaway: bool,
    call_has_ended: bool,
    excused: Duration,
    /// How many are waiting for a runtime to be set up, and since when.
    excuses: Option<(u32, Instant)>,
}

/// Stops the call's clock while it exists.
pub struct Excuse<'a>(&'a Family);

impl Family {
    pub fn cpu_time(&self) -> Duration {
        self.state.lock().cpu_time
    }

    pub fn add_cpu_time(&self, time: Duration) {
        self.state.lock().cpu_time += time;
    }

    pub fn excuse(&self) -> Excuse<'_> {
        self.state.lock().excuses.get_or_insert((0, Instant::now())).0 += 1;
        Excuse(self)
    }

    pub fn excused_time(&self) -> Duration {
        let state = self.state.lock();
        state.excused + state.excuses.map_or(Duration::ZERO, |(_, since)| since.elapsed())
    }
}

impl Drop for Excuse<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        match state.excuses.take() {
            Some((1, since)) => state.excused += since.elapsed(),
            others => state.excuses = others.map(|(count, since)| (count - 1, since)),
        }
    }
}

/// Background jobs outlive their call, unless it timed out or they ran into the limit on processes.
/// Otherwise a fork bomb would keep the table full for as long as the sandbox lived.
impl System {
    pub(in crate::guest) fn note_refusal(&self, family: &Arc<Family>) {
        family.state.lock().is_runaway = true;
        if family.state.lock().call_has_ended {
            self.kill_family(family);
        }
    }

    pub(in crate::guest) async fn end_call(
        &self,
        family: &Arc<Family>,
        timed_out: bool,
        console: &Console,
    ) {
        let is_runaway = family.state.lock().is_runaway;
        if is_runaway && self.kill_family(family) {
            console.note("the call ran into limits.processes or limits.memory, so what it left running was killed");
        }
        let mut ending = self.endings.notified();
        while (is_runaway || timed_out) && self.kill_family(family) {
            ending.await;
            ending = self.endings.notified();
        }
        family.state.lock().call_has_ended = true;
    }

    /// Says whether any was alive.
    pub(in crate::guest) fn kill_family(&self, family: &Arc<Family>) -> bool {
        let mut table = self.table.lock();
        let members = table.entries.values_mut().filter(|entry| {
            entry.status.is_none() && entry.family.as_ref().is_some_and(|f| Arc::ptr_eq(f, family))
        });
        members.map(|entry| entry.raise(Signal::KILL)).count() > 0
    }
}
