//! Runs a seeded sandbox's processes in one order, on a clock that only they move.
//!
//! Those that are ready take turns in order of birth, each until it waits or has burnt a slice of
//! fuel. The clock advances a nanosecond for each unit of fuel, and jumps when all are asleep.
//!
//! Invariant: nothing outside can change that order. A process that waits for the host keeps its
//! turn, and polling one that has nothing to do leaves no trace.

use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::FusedFuture;
use futures_util::task::AtomicWaker;
use parking_lot::Mutex;

use super::threads::TIME_SLICE;
use super::{Deadline, Job, Metering};
use crate::vfs::Clock;

/// What a call takes before it starts, so that what it writes is newer than all before it.
const CALL_NANOSECONDS: u64 = 1_000_000;

/// The clock never jumps past the year 2226, so it stays within 64 bits.
const END_OF_TIME: u64 = Clock::FIXED + 200 * 365 * 86_400 * 1_000_000_000;

type Turn = u64;

/// The call itself, with its context or its shell.
const CALL: Turn = 0;

pub struct Schedule {
    now: Arc<AtomicU64>,
    ready: Arc<Ready>,
    state: Mutex<State>,
}

#[derive(Default)]
struct Ready {
    turns: Mutex<BTreeSet<Turn>>,
    driver: AtomicWaker,
}

#[derive(Default)]
struct State {
    jobs: BTreeMap<Turn, (Job, Waker)>,
    last_turn: Turn,
    /// By when they are due, and then by when they were set.
    timers: BTreeMap<(u64, u64), Waker>,
    last_timer: u64,
    /// The time when this turn began. Timers go by it, so none can fire within a turn.
    turn_began: u64,
    burnt: u64,
    limit: Option<u64>,
    /// The limit had been passed when this turn began.
    is_out_of_fuel: bool,
    is_stalled: bool,
    is_tick_due: bool,
}

struct TurnWaker(Turn, Arc<Ready>);

impl Wake for TurnWaker {
    fn wake(self: Arc<Self>) {
        self.1.turns.lock().insert(self.0);
        self.1.driver.wake();
    }
}

struct Timer<'a>(&'a Schedule, (u64, u64));

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        self.0.state.lock().timers.remove(&self.1);
    }
}

impl Schedule {
    pub(super) fn starting_at(now: u64) -> Self {
        Self { now: Arc::new(now.into()), ready: Arc::default(), state: Mutex::default() }
    }

    pub(super) fn clock(&self) -> Clock {
        Clock::Virtual(self.now.clone())
    }

    pub(super) fn now(&self) -> u64 {
        self.now.load(Relaxed)
    }

    pub fn begin_call(&self) {
        self.now.fetch_add(CALL_NANOSECONDS, Relaxed);
    }

    /// Runs `call`, and beside it the processes, which then stand still until the next. Also gives
    /// the fuel that they all burnt, up to `limit`.
    pub async fn drive<T>(
        &self,
        call: impl Future<Output = T>,
        deadline: Deadline,
        limit: Option<u64>,
    ) -> (T, u64) {
        self.begin_call();
        {
            let state = &mut *self.state.lock();
            (state.burnt, state.limit, state.is_out_of_fuel) = (0, limit, false);
        }
        let (mut call, call_waker) = (pin!(call), self.waker_for(CALL));
        let mut alarm = pin!(deadline.alarm().fuse());
        let (mut last, mut stalled) = (None, None);
        let take_turns = poll_fn(|context| {
            self.ready.driver.register(context.waker());
            let began = Instant::now();
            while began.elapsed() < TIME_SLICE {
                // Past its deadline the call must get its turn, to end what holds it up.
                let waiting = stalled.filter(|_| {
                    !alarm.is_terminated() && alarm.as_mut().poll(context).is_pending()
                });
                last = match waiting {
                    Some(turn) if self.ready.turns.lock().remove(&turn) => Some(turn),
                    Some(_) => return Poll::Pending,
                    None => self.begin_turn(last),
                };
                match last {
                    None => return Poll::Pending,
                    Some(CALL) => {
                        let polled = call.as_mut().poll(&mut Context::from_waker(&call_waker));
                        if polled.is_ready() {
                            return polled;
                        }
                    }
                    Some(turn) => self.poll_job(turn),
                }
                stalled = last.filter(|_| std::mem::take(&mut self.state.lock().is_stalled));
            }
            context.waker().wake_by_ref();
            Poll::Pending
        });
        // Tokio would otherwise make a process wait now and then, for the sake of other tasks.
        let result = tokio::task::coop::unconstrained(take_turns).await;
        (result, self.state.lock().burnt.min(limit.unwrap_or(u64::MAX)))
    }

    fn begin_turn(&self, mut last: Option<Turn>) -> Option<Turn> {
        let mut state = self.state.lock();
        if state.is_overdrawn() && !std::mem::replace(&mut state.is_out_of_fuel, true) {
            self.ready.turns.lock().insert(CALL);
            last = None;
        }
        loop {
            state.turn_began = self.now();
            let due = ..=(state.turn_began, u64::MAX);
            state.timers.extract_if(due, |_, _| true).for_each(|(_, waker)| waker.wake());

            let mut ready = self.ready.turns.lock();
            let later = ready.range(last.map_or(CALL, |last| last + 1)..).next();
            if let Some(&turn) = later.or(ready.first()) {
                ready.remove(&turn);
                // So the guest reaches its epoch callback at its very next check.
                state.is_tick_due = true;
                Metering::Fuel.engine().increment_epoch();
                return Some(turn);
            }
            let (due, _) = state.timers.keys().next().filter(|(due, _)| *due < END_OF_TIME)?;
            self.now.fetch_max(*due, Relaxed);
            last = None;
        }
    }

    fn poll_job(&self, turn: Turn) {
        let Some((mut job, waker)) = self.state.lock().jobs.remove(&turn) else { return };
        let poll = || job.as_mut().poll(&mut Context::from_waker(&waker));
        if matches!(catch_unwind(AssertUnwindSafe(poll)), Ok(Poll::Pending)) {
            self.state.lock().jobs.insert(turn, (job, waker));
        }
    }

    /// It starts out ready.
    fn waker_for(&self, turn: Turn) -> Waker {
        self.ready.turns.lock().insert(turn);
        Arc::new(TurnWaker(turn, self.ready.clone())).into()
    }

    pub(super) fn add(&self, job: Job) {
        let mut state = self.state.lock();
        state.last_turn += 1;
        let turn = state.last_turn;
        state.jobs.insert(turn, (job, self.waker_for(turn)));
    }

    /// They refer to the sandbox, and would keep it alive.
    pub fn drop_jobs(&self) {
        let jobs = std::mem::take(&mut self.state.lock().jobs);
        drop(jobs);
    }

    pub(super) async fn sleep_until(&self, due: u64) {
        let timer = {
            let mut state = self.state.lock();
            state.last_timer += 1;
            Timer(self, (due, state.last_timer))
        };
        poll_fn(|context| {
            let mut state = self.state.lock();
            if due <= state.turn_began {
                return Poll::Ready(());
            }
            state.timers.insert(timer.1, context.waker().clone());
            Poll::Pending
        })
        .await;
    }

    pub(super) async fn stall<T>(&self, ready: impl Future<Output = T>) -> T {
        let mut ready = pin!(ready);
        poll_fn(|context| {
            let polled = ready.as_mut().poll(context);
            self.state.lock().is_stalled = polled.is_pending();
            polled
        })
        .await
    }

    pub(super) async fn give_way() {
        let mut has_given_way = false;
        poll_fn(|context| {
            if std::mem::replace(&mut has_given_way, true) {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }

    /// Other sandboxes move the epoch too, so only a turn's first callback is at a fixed point.
    pub(super) fn take_tick(&self) -> bool {
        std::mem::take(&mut self.state.lock().is_tick_due)
    }

    pub(super) fn burn(&self, fuel: u64) {
        self.state.lock().burnt += fuel;
        self.now.fetch_add(fuel, Relaxed);
    }

    pub(super) fn fuel_left(&self) -> Option<u64> {
        let state = self.state.lock();
        state.limit.map(|limit| limit.saturating_sub(state.burnt))
    }

    pub(super) fn is_overdrawn(&self) -> bool {
        self.state.lock().is_overdrawn()
    }

    /// Only the call may wait for this.
    pub(super) async fn out_of_fuel(&self) {
        poll_fn(|_| if self.state.lock().is_out_of_fuel { Poll::Ready(()) } else { Poll::Pending })
            .await;
    }
}

impl State {
    fn is_overdrawn(&self) -> bool {
        self.limit.is_some_and(|limit| self.burnt > limit)
    }
}
