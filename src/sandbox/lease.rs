//! A time of expiry that calls do not put off, in place of a `keep_alive`.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::admission::Intent;
use super::error::number;
use super::handle::after;
use super::{Error, Sandbox};

const LONGEST: Duration = Duration::from_hours(24);
/// The least that a sandbox gets when a call resumes it.
const AFTER_RESUMING: Duration = Duration::from_mins(5);

/// Part of the store's format, as JSON.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Lease {
    pub(super) ends_at: Timestamp,
    length: Duration,
}

impl Lease {
    /// From now.
    pub fn new(seconds: f64) -> Result<Self, Error> {
        let length = Duration::try_from_secs_f64(seconds).ok().filter(|length| *length <= LONGEST);
        let length = length.ok_or_else(|| {
            let (seconds, most) = (number(seconds), LONGEST.as_secs());
            Error::Invalid(format!("timeout is {seconds}; use 0 to {most} seconds"))
        })?;
        Ok(Self { ends_at: after(length), length })
    }

    pub fn outlasts(self, other: Self) -> bool {
        self.ends_at > other.ends_at
    }

    /// As if it began now.
    pub(super) fn afresh(self) -> Self {
        Self { ends_at: after(self.length), ..self }
    }

    pub(super) fn lasting_at_least(self, time_left: Duration) -> Self {
        Self { ends_at: self.ends_at.max(after(time_left)), ..self }
    }

    pub(super) fn resumed(self) -> Self {
        Self { ends_at: after(self.length.max(AFTER_RESUMING)), ..self }
    }
}

impl Sandbox {
    pub(crate) fn lease(&self) -> Option<Lease> {
        self.0.lifetime.terms().lease
    }

    /// It resumes a paused sandbox.
    pub(crate) async fn set_lease(&self, lease: Lease) -> Result<(), Error> {
        let call = self.begin(Intent::Read).await?;
        self.storing(move |storing| {
            let _call = call;
            storing.change_terms(|| storing.0.0.lifetime.set_lease(lease))?;
            Ok(())
        })
        .await
    }

    /// It is paused, or its lease has ended and it will be once its calls have.
    pub(crate) fn is_paused_or_due(&self) -> bool {
        self.is_paused() || self.0.lifetime.is_past_lease()
    }

    /// As any call does, or would if the pause that is due had been made.
    pub(crate) async fn resume(&self) -> Result<(), Error> {
        match self.lease().filter(|_| self.0.lifetime.is_past_lease()) {
            Some(lease) => self.set_lease(lease.resumed()).await,
            None => self.begin(Intent::Read).await.map(drop),
        }
    }
}
