//! When a sandbox ends.
//!
//! Invariant: it never expires during a call, and no call begins once it has ended.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::Error;
use super::error::number;

/// Even with a `keep_alive` of zero, a new sandbox waits this long for its first call.
const FIRST_CALL: Duration = Duration::from_secs(2);

/// How many seconds a sandbox lives after its last call ends: from 0 to 3600.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "f64")]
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

pub(super) struct Lifetime {
    state: Mutex<State>,
    changed: Notify,
}

struct State {
    keep_alive: KeepAlive,
    calls: usize,
    idle_until: Instant,
    ended: bool,
}

/// Holds a sandbox alive.
pub(super) struct CallGuard(Arc<Lifetime>);

impl State {
    fn has_ended(&mut self) -> bool {
        self.ended |= self.calls == 0 && Instant::now() >= self.idle_until;
        self.ended
    }
}

impl Lifetime {
    pub fn new(keep_alive: KeepAlive) -> Arc<Self> {
        let idle_until = Instant::now() + keep_alive.0.max(FIRST_CALL);
        let state = State { keep_alive, calls: 0, idle_until, ended: false };
        Arc::new(Self { state: Mutex::new(state), changed: Notify::new() })
    }

    pub fn begin_call(self: &Arc<Self>) -> Option<CallGuard> {
        let mut state = self.state.lock();
        if state.has_ended() {
            return None;
        }
        state.calls += 1;
        Some(CallGuard(self.clone()))
    }

    /// How long it has if no further call comes, and any running one ends now.
    pub fn time_left(&self) -> Duration {
        let state = self.state.lock();
        if state.calls > 0 { state.keep_alive.0 } else { state.idle_until - Instant::now() }
    }

    pub fn has_ended(&self) -> bool {
        self.state.lock().has_ended()
    }

    pub fn end(&self) {
        self.state.lock().ended = true;
        self.changed.notify_one();
    }

    /// Has one waiter, the sandbox's own task.
    pub async fn ended(&self) {
        loop {
            let idle_until = {
                let mut state = self.state.lock();
                if state.has_ended() {
                    return;
                }
                (state.calls == 0).then_some(state.idle_until)
            };
            tokio::select! {
                () = self.changed.notified() => {}
                Some(()) = futures_util::future::OptionFuture::from(idle_until.map(sleep_until)) => {}
            }
        }
    }
}

impl CallGuard {
    pub fn set_keep_alive(&self, keep_alive: KeepAlive) {
        self.0.state.lock().keep_alive = keep_alive;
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
