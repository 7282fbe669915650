//! Starts calls in the order that they came, though each has a task of its own.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::watch;

#[derive(Default)]
pub struct Queue {
    issued: u64,
    waiting: watch::Sender<BTreeSet<u64>>,
}

/// The default one is in no queue. Dropping all its clones leaves it.
#[derive(Clone, Default)]
pub struct Place(Option<Arc<Ticket>>);

struct Ticket {
    number: u64,
    waiting: watch::Sender<BTreeSet<u64>>,
}

impl Queue {
    pub fn join(&mut self) -> Place {
        self.issued += 1;
        // Nobody is nearer the front for this, so nobody is woken.
        self.waiting.send_if_modified(|waiting| !waiting.insert(self.issued));
        Place(Some(Ticket { number: self.issued, waiting: self.waiting.clone() }.into()))
    }
}

impl Place {
    pub(super) async fn wait(&self) {
        if let Some(Ticket { number, waiting }) = self.0.as_deref() {
            let _ = waiting.subscribe().wait_for(|all| all.range(..number).next().is_none()).await;
        }
    }

    pub(super) fn leave(&self) {
        self.0.as_ref().inspect(|ticket| ticket.leave());
    }
}

impl Ticket {
    fn leave(&self) {
        self.waiting.send_if_modified(|waiting| waiting.remove(&self.number));
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.leave();
    }
}
