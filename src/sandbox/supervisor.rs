//! The task that acts for a sandbox between calls: it saves it, and pauses or deletes it at expiry.

use std::io;
use std::time::{Duration, Instant};

use futures_util::future::OptionFuture;
use tokio::time::sleep_until;
use tokio_util::sync::CancellationToken;

use super::residence::Leaving;
use super::saving::Saving;
use super::{Error, Sandbox};
use crate::store::Durability;

/// How long a sandbox is left alone before it is saved.
const SAVE_AFTER: Duration = Duration::from_secs(1);

/// The least time between tries after a failure, and between saves while background jobs run.
const AGAIN_AFTER: Duration = Duration::from_secs(10);

impl Sandbox {
    pub(super) async fn supervise(self) {
        let (state, mut not_before) = (&self.0, Instant::now());
        let _freed = state.freed.drop_guard_ref();
        while !state.lifetime.has_ended() {
            let (expiry, save) = (state.lifetime.expiry(), self.next_save(not_before));
            let at = |moment: Option<Instant>| {
                OptionFuture::from(moment.map(|it| sleep_until(it.into())))
            };
            tokio::select! {
                biased;
                () = state.lifetime.changed() => {}
                Some(()) = at(expiry) => {
                    if state.lifetime.is_due_to_pause() && !self.try_to_leave(Leaving::Pause).await {
                        state.lifetime.put_off_expiry(AGAIN_AFTER);
                    }
                }
                Some(()) = at(save) => {
                    self.save_in_background().await;
                    not_before = Instant::now() + AGAIN_AFTER;
                }
            }
        }
        if let Err(error) = self.storing(|storing| Ok(storing.delete()?)).await {
            tracing::error!(
                sandbox = state.id,
                "could not delete its record: {}",
                error.for_caller()
            );
        }
        state.node.sandboxes.lock().remove(&state.id);
    }

    /// `not_before` holds only until the next call.
    fn next_save(&self, not_before: Instant) -> Option<Instant> {
        let standing = self.standing();
        let is_due = self.0.is_recorded && standing.calls == 0 && !standing.is_saved();
        let has_tried =
            not_before.checked_sub(AGAIN_AFTER).is_some_and(|it| it > standing.idle_since);
        is_due.then(|| if has_tried { not_before } else { standing.idle_since + SAVE_AFTER })
    }

    async fn save_in_background(&self) {
        let Some(cancelled) = self.begin_optional_save() else { return };
        let turns = &self.0.node.background_saves;
        let Some(_turn) = cancelled.run_until_cancelled(turns.acquire()).await else { return };
        let saving = move |storing: super::residence::Storing<'_>| {
            Ok(storing.save_changes(Saving { cancelled, ..Saving::whole(Durability::Written) })?)
        };
        self.report(self.storing(saving).await);
    }

    /// Says whether it has left memory. It stays if a call comes, or if jobs would be ended unasked.
    pub(super) async fn try_to_leave(&self, why: Leaving) -> bool {
        let Ok(alone) = self.0.gate.clone().try_write_owned() else { return false };
        let has_jobs =
            self.standing().live.as_ref().is_some_and(|live| live.system.job_count() > 0);
        let Some(cancelled) =
            self.begin_optional_save().filter(|_| why == Leaving::Pause || !has_jobs)
        else {
            return false;
        };
        let leaving = self.storing(move |storing| {
            let _alone = alone;
            storing.0.check_open()?;
            storing.leave(why, cancelled)
        });
        self.report(leaving.await)
    }

    /// Gives what the next call will cancel, unless one has already come.
    fn begin_optional_save(&self) -> Option<CancellationToken> {
        let mut standing = self.standing();
        let token = || self.0.lifetime.ended.child_token();
        (standing.calls == 0).then(|| standing.optional_save.get_or_insert_with(token).clone())
    }

    /// Nobody is waiting to be told of a failure, so it is logged.
    fn report(&self, outcome: Result<(), Error>) -> bool {
        let was_cancelled = |error: &Error| match error {
            Error::Host(source) => {
                source.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::Interrupted)
            }
            other => matches!(other, Error::NoSandbox(_) | Error::Busy(_)),
        };
        if let Some(error) = outcome.as_ref().err().filter(|error| !was_cancelled(error)) {
            tracing::error!(sandbox = self.id(), "could not be saved: {}", error.for_caller());
        }
        outcome.is_ok()
    }
}
