//! Shares a sandbox's core between busy processes and those that mostly wait.
//!
//! Taking turns in a ring would not do: each hand-over through a pipe would wait out the whole time
//! slice of any busy process.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Instant;

use super::System;
use crate::guest::threads::TIME_SLICE;

impl System {
    pub(in crate::guest) fn note_waking(&self) {
        self.wakings.fetch_add(1, Relaxed);
    }

    /// Lets the others run for as long as they keep waking each other, up to a time slice.
    pub(in crate::guest) async fn stand_aside(self: Arc<Self>) {
        let (began, mut seen) = (Instant::now(), None);
        std::future::poll_fn(|context| {
            let wakings = Some(self.wakings.load(Relaxed));
            let was_quiet = std::mem::replace(&mut seen, wakings) == wakings;
            if was_quiet || began.elapsed() >= TIME_SLICE {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }
}
