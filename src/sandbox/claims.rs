//! Lets one caller at a time work under a name, such as an upload's id or an idempotency key.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{Mutex as Lock, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;

use super::Belljar;

#[derive(Default)]
pub(super) struct Claims(Mutex<HashMap<String, Queue>>);

/// A name's lock, and what tells its newest claimant that another has come.
type Queue = (Weak<Lock<()>>, CancellationToken);

pub(crate) struct Claim {
    _held: OwnedMutexGuard<()>,
    pub wanted_by_another: CancellationToken,
}

impl Belljar {
    /// Waits for whoever has `name`, in any account, and has it until the result is dropped.
    pub(crate) async fn claim(&self, name: String) -> Claim {
        let wanted_by_another = CancellationToken::new();
        let lock = self.0.claims.join(name, wanted_by_another.clone());
        Claim { _held: lock.lock_owned().await, wanted_by_another }
    }
}

impl Claims {
    fn join(&self, name: String, newest: CancellationToken) -> Arc<Lock<()>> {
        let mut all = self.0.lock();
        all.retain(|_, (lock, _)| lock.strong_count() > 0);
        let (lock, earlier) = all.remove(&name).unwrap_or_default();
        earlier.cancel();
        let lock = lock.upgrade().unwrap_or_default();
        all.insert(name, (Arc::downgrade(&lock), newest));
        lock
    }
}
