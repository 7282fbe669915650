//! The processes that one call started, however deep, which its limits cover together.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::table::{Entry, Table};
use super::{Pid, Signal, System};
use crate::guest::console::Console;

/// A fork bomb meets the limit this many generations deep, or with nearly all of its processes, and at
/// least this many, refused. Work that merely fans out, such as `xargs -P`, does neither.
const BOMB_GENERATIONS: u32 = 5;
const BOMB_PROCESSES: usize = 8;

#[derive(Default)]
pub struct Family {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    cpu_time: Duration,
    was_refused: bool,
    is_fork_bomb: bool,
    /// The call's first process was refused a child, and has had none since.
    gave_up: bool,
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

/// Background jobs outlive their call, unless it was stopped or they are a runaway, which would keep the
/// table full for as long as the sandbox lived.
impl System {
    /// `generation` is the parent's, counted from the call's first process.
    pub(in crate::guest) fn note_birth(
        &self,
        family: &Arc<Family>,
        parent: Pid,
        generation: u32,
        refused: bool,
    ) {
        self.table.lock().entries.entry(parent).and_modify(|entry| entry.was_refused = refused);
        let is_bomb = refused && (generation >= BOMB_GENERATIONS || self.is_jammed(family));
        let mut state = family.state.lock();
        state.was_refused |= refused;
        state.is_fork_bomb |= is_bomb;
        if generation == 0 {
            state.gave_up = refused;
        }
        if state.is_fork_bomb && state.call_has_ended {
            drop(state);
            self.kill_family(family);
        }
    }

    pub(in crate::guest) async fn end_call(
        &self,
        family: &Arc<Family>,
        was_stopped: bool,
        console: &Console,
    ) {
        let (was_refused, is_runaway) = {
            let mut state = family.state.lock();
            state.call_has_ended = true;
            (state.was_refused, state.is_fork_bomb || state.gave_up)
        };
        if was_refused {
            let killed = is_runaway && self.kill_family(family);
            console.note(&format!(
                "a process could not start: the sandbox was at its limits.processes ({}) or limits.memory{}",
                self.process_limit,
                if killed { ". What the call left running was killed" } else { "" },
            ));
        }
        let mut ending = self.endings.notified();
        while (is_runaway || was_stopped) && self.kill_family(family) {
            ending.await;
            ending = self.endings.notified();
        }
    }

    fn is_jammed(&self, family: &Arc<Family>) -> bool {
        let mut table = self.table.lock();
        let alive = living(&mut table, family).count();
        let refused = living(&mut table, family).filter(|entry| entry.was_refused).count();
        refused >= BOMB_PROCESSES && refused * 8 >= alive * 7
    }

    /// Says whether any was alive.
    pub(in crate::guest) fn kill_family(&self, family: &Arc<Family>) -> bool {
        living(&mut self.table.lock(), family).map(|entry| entry.raise(Signal::KILL)).count() > 0
    }
}

fn living<'a>(table: &'a mut Table, family: &Arc<Family>) -> impl Iterator<Item = &'a mut Entry> {
    table.entries.values_mut().filter(|entry| {
        entry.status.is_none() && entry.family.as_ref().is_some_and(|own| Arc::ptr_eq(own, family))
    })
}
