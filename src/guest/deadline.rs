//! When a cell must stop: it is interrupted first, and trapped if that does not end it.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::system::Family;

/// Time to unwind and report after an interrupt.
const GRACE: Duration = Duration::from_millis(600);

/// On a crowded machine the grace may pass before a guest has had a fair chance to use it.
const GRACE_CPU: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Deadline {
    due: Instant,
    family: Arc<Family>,
    hung_up: CancellationToken,
    /// The guest's processor time when it was interrupted.
    interrupted_at: Option<Duration>,
}

pub(super) enum Verdict {
    Run,
    Interrupt,
    Trap,
}

impl Deadline {
    pub fn new(timeout: Duration, hung_up: CancellationToken) -> Self {
        Self {
            due: Instant::now() + timeout,
            family: Arc::default(),
            hung_up,
            interrupted_at: None,
        }
    }

    /// The processes that it covers.
    pub(super) fn family(&self) -> &Arc<Family> {
        &self.family
    }

    /// Time spent waiting for a runtime to be set up does not count.
    fn due(&self) -> Instant {
        self.due + if self.interrupted() { Duration::ZERO } else { self.family.excused_time() }
    }

    pub(super) fn interrupted(&self) -> bool {
        self.interrupted_at.is_some()
    }

    /// After an interrupt, output may hold the cell up for half of its grace.
    pub(super) fn last_moment_for_output(&self) -> Instant {
        self.due - GRACE / 2
    }

    /// Says `Interrupt` once, and starts the grace as it does. `cpu_time` is a system call, so it
    /// is made only once the time has come.
    pub(super) fn check(&mut self, cpu_time: impl Fn() -> Duration, is_waiting: bool) -> Verdict {
        let now = Instant::now();
        let is_late = now >= self.due();
        match self.interrupted_at {
            Some(at) if is_late && (is_waiting || cpu_time() >= at + GRACE_CPU) => Verdict::Trap,
            None if is_late || self.hung_up.is_cancelled() => {
                self.interrupted_at = Some(cpu_time());
                self.due = now + GRACE;
                Verdict::Interrupt
            }
            _ => Verdict::Run,
        }
    }

    /// Ends when [`Self::check`] has something new to say.
    pub async fn alarm(&self) {
        while Instant::now() < self.due() {
            tokio::select! {
                () = sleep_until(self.due()) => {}
                () = self.hung_up.cancelled(), if !self.interrupted() => break,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guest_that_was_not_given_the_processor_is_not_trapped_for_that() {
        let mut deadline = Deadline::new(Duration::ZERO, CancellationToken::new());
        assert!(matches!(deadline.check(|| Duration::ZERO, false), Verdict::Interrupt));
        deadline.due -= GRACE;
        assert!(matches!(deadline.check(|| GRACE_CPU / 2, false), Verdict::Run));
        assert!(matches!(deadline.check(|| GRACE_CPU / 2, true), Verdict::Trap));
        assert!(matches!(deadline.check(|| GRACE_CPU, false), Verdict::Trap));
    }
}
