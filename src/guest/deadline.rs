//! When a cell must stop: it is interrupted first, and trapped if that does not end it.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

/// Time to unwind and report after an interrupt.
const GRACE: Duration = Duration::from_millis(600);

pub struct Deadline {
    due: Instant,
    hung_up: CancellationToken,
    interrupted: bool,
}

pub(super) enum Verdict {
    Run,
    Interrupt,
    Trap,
}

impl Deadline {
    pub fn new(timeout: Duration, hung_up: CancellationToken) -> Self {
        Self { due: Instant::now() + timeout, hung_up, interrupted: false }
    }

    pub(super) fn interrupted(&self) -> bool {
        self.interrupted
    }

    /// After an interrupt, output may hold the cell up for half of its grace.
    pub(super) fn last_moment_for_output(&self) -> Instant {
        self.due - GRACE / 2
    }

    /// Says `Interrupt` once, and starts the grace as it does.
    pub(super) fn check(&mut self) -> Verdict {
        let now = Instant::now();
        match (self.interrupted, now >= self.due) {
            (true, true) => Verdict::Trap,
            (false, late) if late || self.hung_up.is_cancelled() => {
                self.interrupted = true;
                self.due = now + GRACE;
                Verdict::Interrupt
            }
            _ => Verdict::Run,
        }
    }

    /// Ends when [`Self::check`] has something new to say.
    pub(super) async fn alarm(&self) {
        tokio::select! {
            () = sleep_until(self.due) => {}
            () = self.hung_up.cancelled(), if !self.interrupted => {}
        }
    }
}
