//! Calls that are waiting for a person to allow them.
//!
//! Invariant: a call goes on only after a yes. The first answer is the only one, and none means no.

use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;
use tokio::sync::oneshot;
use utoipa::ToSchema;

use super::Call;
use crate::sandbox::events::Recording;
use crate::sandbox::{Error, Sandbox, new_id, now};

/// For each account.
const MOST_WAITING: usize = 100;

#[derive(Clone, Serialize, ToSchema)]
pub struct Approval {
    /// 128 random bits, in hexadecimal.
    pub id: String,
    pub sandbox_id: String,
    /// As events give it.
    pub call_id: String,
    pub tool: &'static str,
    /// Exactly what would be requested.
    pub url: String,
    /// When it is taken as refused.
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
}

/// Oldest first.
#[derive(Default)]
pub struct Approvals(Mutex<Vec<(Approval, oneshot::Sender<bool>)>>);

/// Takes the question back, however the wait ends.
struct Asking<'a> {
    call: &'a Call,
    recording: &'a Recording,
    id: String,
    outcome: &'static str,
}

impl Approvals {
    pub fn waiting(&self) -> Vec<Approval> {
        self.0.lock().iter().map(|(approval, _)| approval.clone()).collect()
    }

    /// Says whether it was still waiting.
    pub fn answer(&self, id: &str, is_approved: bool) -> bool {
        let mut waiting = self.0.lock();
        let found = waiting.iter().position(|(approval, _)| approval.id == id);
        found.is_some_and(|index| waiting.remove(index).1.send(is_approved).is_ok())
    }

    fn add(&self, approval: Approval) -> Result<oneshot::Receiver<bool>, Error> {
        let (mut waiting, (sender, receiver)) = (self.0.lock(), oneshot::channel());
        if waiting.len() >= MOST_WAITING {
            return Err(Error::QuotaExceeded(format!(
                "{MOST_WAITING} calls are already waiting for approval; try again when they have been answered"
            )));
        }
        waiting.push((approval, sender));
        Ok(receiver)
    }
}

impl Call {
    /// Fails unless someone approves in time.
    pub(super) async fn ask_to_fetch(
        &self,
        sandbox: &Sandbox,
        url: &str,
        patience: Duration,
    ) -> Result<(), Error> {
        let (approvals, recording) =
            (&self.caller.account.approvals, &self.scene(Some(sandbox)).recording);
        let approval = Approval {
            id: new_id()?,
            sandbox_id: sandbox.id().into(),
            call_id: recording.id().into(),
            tool: self.tool.name,
            url: url.into(),
            expires_at: now() + patience,
        };
        let mut answered = approvals.add(approval.clone())?;
        let mut asking =
            Asking { call: self, recording, id: approval.id.clone(), outcome: "cancelled" };
        recording.write("approval_requested", json!({ "approval": approval }));
        self.question.send_replace(Some(approval));

        let answer = match tokio::time::timeout(patience, &mut answered).await {
            Ok(answer) => answer.ok(),
            Err(_) if approvals.answer(&asking.id, false) => None,
            // Someone answered at the last moment, and has been told that it counted.
            Err(_) => answered.await.ok(),
        };
        let refusal;
        (asking.outcome, refusal) = match answer {
            Some(true) => ("approved", None),
            Some(false) => (
                "refused",
                Some(
                    "the user did not approve it. Go on without it, unless they ask for it".into(),
                ),
            ),
            None => (
                "expired",
                Some(format!(
                    "nobody approved it within {} s. Tell the user that it needs their approval, at their client's prompt or in belljar's console, before you try again",
                    patience.as_secs()
                )),
            ),
        };
        refusal.map_or(Ok(()), |why: String| {
            Err(Error::Invalid(format!("{url:.300} was not fetched: {why}")))
        })
    }
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        self.call.caller.account.approvals.answer(&self.id, false);
        self.call.question.send_replace(None);
        self.recording
            .write("approval_ended", json!({ "approval_id": self.id, "outcome": self.outcome }));
    }
}
