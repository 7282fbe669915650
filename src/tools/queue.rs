//! Starts calls in the order that they came, though each has a task of its own.

use std::sync::Arc;

use tokio_util::sync::{CancellationToken, DropGuard};

#[derive(Default)]
pub struct Queue {
    last: Option<CancellationToken>,
}

/// The default one is in no queue. Dropping all its clones leaves it.
#[derive(Clone, Default)]
pub struct Place {
    ahead: Option<CancellationToken>,
    own: Option<Arc<DropGuard>>,
}

impl Queue {
    pub fn join(&mut self) -> Place {
        let own = CancellationToken::new();
        Place { ahead: self.last.replace(own.clone()), own: Some(own.drop_guard().into()) }
    }
}

impl Place {
    pub(super) async fn wait(&self) {
        if let Some(ahead) = &self.ahead {
            ahead.cancelled().await;
        }
    }

    pub(super) fn leave(&self) {
        self.own.as_ref().inspect(|own| own.token().cancel());
    }
}
