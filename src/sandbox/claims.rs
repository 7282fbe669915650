//! Lets one caller at a time work under a name, such as an upload's id or an idempotency key.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{Mutex as Lock, OwnedMutexGuard};

use super::Belljar;

#[derive(Default)]
pub(super) struct Claims(Mutex<HashMap<String, Weak<Lock<()>>>>);

impl Belljar {
    /// Waits for whoever has `name`, in any account, and has it until the result is dropped.
    pub(crate) async fn claim(&self, name: String) -> OwnedMutexGuard<()> {
        self.0.claims.lock_of(name).lock_owned().await
    }
}

impl Claims {
    fn lock_of(&self, name: String) -> Arc<Lock<()>> {
        let mut all = self.0.lock();
        all.retain(|_, lock| lock.strong_count() > 0);
        let lock = all.get(&name).and_then(Weak::upgrade).unwrap_or_default();
        all.insert(name, Arc::downgrade(&lock));
        lock
    }
}
