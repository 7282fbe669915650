//! What becomes of a sandbox when its node, and not its own limit, is short of memory.

use std::sync::atomic::Ordering::Relaxed;

use super::{Signal, System};

impl System {
    /// How often it has been refused room, or ended to make some.
    pub fn shortages(&self) -> u64 {
        self.shortages.load(Relaxed)
    }

    /// A seeded guest must not go on differently for what other sandboxes did, so it is ended.
    pub(in crate::guest) fn note_refusal(&self) {
        match self.world.schedule() {
            Some(_) => self.evict(),
            None => _ = self.shortages.fetch_add(1, Relaxed),
        }
    }

    /// It has processes that [`Self::evict`] has killed, and that have yet to free their memory.
    pub fn is_being_evicted(&self) -> bool {
        self.table.lock().entries.values().any(|entry| entry.is_evicted && entry.status.is_none())
    }

    /// Kills all its processes. Its files stay.
    pub fn evict(&self) {
        self.shortages.fetch_add(1, Relaxed);
        let mut table = self.table.lock();
        for entry in table.entries.values_mut().filter(|entry| entry.status.is_none()) {
            entry.is_evicted = true;
            entry.raise(Signal::KILL);
        }
    }
}
