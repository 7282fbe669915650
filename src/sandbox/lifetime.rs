//! When a sandbox expires, and when it ends.
//!
//! Invariant: it never expires during a call, and no call begins once it has ended.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::error::number;
use super::{Error, OnExpiry};

/// Even with a `keep_alive` of zero, a new sandbox waits this long for its first call.
const FIRST_CALL: Duration = Duration::from_secs(2);

/// How many seconds a sandbox lives after its last call ends: from 0 to 3600.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "f64", into = "f64")]
#[schema(value_type = f64)]
pub struct KeepAlive(Duration);

impl Default for KeepAlive {
    fn default() -> Self {
        Self(Duration::from_mins(5))
    }
}

impl TryFrom<f64> for KeepAlive {
    type Error = Error;

    fn try_from(seconds: f64) -> Result<Self, Error> {
        if !(0.0..=3600.0).contains(&seconds) {
            return Err(Error::Invalid(format!(
                "keep_alive is {}; use 0 to 3600 seconds",
                number(seconds)
            )));
        }
        Ok(Self(Duration::from_secs_f64(seconds.abs())))
    }
}

impl From<KeepAlive> for f64 {
    fn from(keep_alive: KeepAlive) -> Self {
        keep_alive.0.as_secs_f64()
    }
}

pub(super) struct Lifetime {
    state: Mutex<State>,
    changed: Notify,
    pub ended: CancellationToken,
}

struct State {
    keep_alive: KeepAlive,
    on_expiry: OnExpiry,
    calls: usize,
    idle_until: Instant,
    is_paused: bool,
}

/// Holds a sandbox alive.
pub(super) struct CallGuard(Arc<Lifetime>);

impl State {
    fn expiry(&self) -> Option<Instant> {
        (self.calls == 0 && !self.is_paused).then_some(self.idle_until)
    }

    fn has_expired(&self) -> bool {
        self.expiry().is_some_and(|at| Instant::now() >= at)
    }
}

impl Lifetime {
    /// `time_left` is for one that has had calls before.
    pub fn new(
        keep_alive: KeepAlive,
        on_expiry: OnExpiry,
        time_left: Option<Duration>,
    ) -> Arc<Self> {
        let idle_until = Instant::now() + time_left.unwrap_or(keep_alive.0.max(FIRST_CALL));
        let state =
            Mutex::new(State { keep_alive, on_expiry, calls: 0, idle_until, is_paused: false });
        Arc::new(Self { state, changed: Notify::new(), ended: CancellationToken::new() })
    }

    pub fn begin_call(self: &Arc<Self>) -> Option<CallGuard> {
        let mut state = self.state.lock();
        if self.ends_in(&state) {
            return None;
        }
        state.calls += 1;
        Some(CallGuard(self.clone()))
    }

    /// Holds it alive while it is being made. Its wait for a first call begins when that is done.
    pub fn while_being_made<T>(&self, make: impl FnOnce() -> T) -> T {
        self.state.lock().calls += 1;
        let made = make();
        self.put_off_expiry(self.terms().0.0.max(FIRST_CALL));
        self.state.lock().calls -= 1;
        self.changed.notify_one();
        made
    }

    /// To at least this far from now, until a call has ended.
    pub fn put_off_expiry(&self, delay: Duration) {
        let mut state = self.state.lock();
        state.idle_until = state.idle_until.max(Instant::now() + delay);
    }

    pub fn terms(&self) -> (KeepAlive, OnExpiry) {
        let state = self.state.lock();
        (state.keep_alive, state.on_expiry)
    }

    /// None during a call, and while it is paused.
    pub fn expiry(&self) -> Option<Instant> {
        self.state.lock().expiry()
    }

    /// How long it has if no further call comes, and any running one ends now.
    pub fn time_left(&self) -> Duration {
        let state = self.state.lock();
        state.expiry().map_or(state.keep_alive.0, |at| at.saturating_duration_since(Instant::now()))
    }

    pub fn set_paused(&self, is_paused: bool) {
        self.state.lock().is_paused = is_paused;
        self.changed.notify_one();
    }

    pub fn is_due_to_pause(&self) -> bool {
        let state = self.state.lock();
        state.on_expiry == OnExpiry::Pause && state.has_expired()
    }

    pub fn has_ended(&self) -> bool {
        self.ends_in(&self.state.lock())
    }

    pub fn end(&self) {
        self.ended.cancel();
    }

    /// Has one waiter, the sandbox's supervisor.
    pub async fn changed(&self) {
        self.ended.run_until_cancelled(self.changed.notified()).await;
    }

    fn ends_in(&self, state: &State) -> bool {
        if state.on_expiry == OnExpiry::Delete && state.has_expired() {
            self.ended.cancel();
        }
        self.ended.is_cancelled()
    }
}

impl CallGuard {
    pub fn change_terms(&self, keep_alive: Option<KeepAlive>, on_expiry: Option<OnExpiry>) {
        let mut state = self.0.state.lock();
        state.keep_alive = keep_alive.unwrap_or(state.keep_alive);
        state.on_expiry = on_expiry.unwrap_or(state.on_expiry);
    }
}

impl Drop for CallGuard {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.calls -= 1;
        state.idle_until = Instant::now() + state.keep_alive.0;
        self.0.changed.notify_one();
    }
}
