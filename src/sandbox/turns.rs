//! An agent's turn: the stretch in which it answers one request, and its sandbox must not expire.

use std::time::Duration;

use serde_json::json;

use super::handle::new_id;
use super::{Error, Sandbox};

/// How long turns hold their sandboxes. A longer `keep_alive` wins, if a caller chose it.
#[derive(Debug, Clone, Copy)]
pub struct TurnTimes {
    /// During a turn, after each call. A turn that has no call for this long lapses. By default 10 minutes.
    pub hold: Duration,
    /// After a turn has been ended. By default 2 minutes.
    pub release: Duration,
}

impl Default for TurnTimes {
    fn default() -> Self {
        Self { hold: Duration::from_mins(10), release: Duration::from_mins(2) }
    }
}

impl Sandbox {
    /// Begins a turn in place of any that is active, and gives its id.
    ///
    /// # Errors
    /// [`Error::NoSandbox`], or if its record cannot be written.
    pub async fn begin_turn(&self) -> Result<String, Error> {
        let id = new_id()?;
        self.change_turn(None, Some(id.clone())).await.map(|()| id)
    }

    /// # Errors
    /// [`Error::NoTurn`], or as for [`Self::begin_turn`].
    pub async fn end_turn(&self, id: &str) -> Result<(), Error> {
        self.change_turn(Some(id.into()), None).await
    }

    /// The id of the active turn.
    pub fn turn_id(&self) -> Option<String> {
        self.0.lifetime.terms().turn
    }

    async fn change_turn(&self, from: Option<String>, to: Option<String>) -> Result<(), Error> {
        self.storing(move |storing| {
            let sandbox = storing.0;
            sandbox.check_open()?;
            if let Some(id) = from.filter(|id| sandbox.turn_id().as_ref() != Some(id)) {
                return Err(Error::NoTurn(id));
            }
            let alive = sandbox.keep_from_expiring()?;
            let old = storing.change_terms(|| alive.change_turn(to.clone()))?;
            old.turn.inspect(|id| {
                sandbox.tell_of_end(id, if to.is_some() { "replaced" } else { "ended" })
            });
            to.inspect(|id| sandbox.pen().write("turn_started", json!({ "turn_id": id })));
            Ok(())
        })
        .await
    }

    pub(super) async fn let_turn_lapse(&self) -> Result<(), Error> {
        self.storing(|storing| {
            let Some(id) = storing.0.0.lifetime.take_lapsed_turn() else { return Ok(()) };
            storing.0.tell_of_end(&id, "lapsed");
            Ok(storing.rewrite_record()?)
        })
        .await
    }

    fn tell_of_end(&self, turn: &str, reason: &str) {
        self.pen().write("turn_ended", json!({ "turn_id": turn, "reason": reason }));
    }
}
