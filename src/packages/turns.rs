//! Shares an index's connections out, so that no sandbox keeps the others waiting.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How many askers it takes to fill every place.
const PARTS: usize = 4;

/// Tells one sandbox's requests from another's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Asker(usize);

impl Asker {
    /// `sandbox` is anything that all of its processes share.
    pub fn of<T>(sandbox: &Arc<T>) -> Self {
        Self(Arc::as_ptr(sandbox).addr())
    }
}

pub(super) struct Turns {
    all: Arc<Semaphore>,
    part: usize,
    /// Of those who have a turn, or are waiting for one.
    parts: Mutex<HashMap<Asker, Weak<Semaphore>>>,
}

impl Turns {
    pub fn new(at_once: usize) -> Self {
        Self { all: Semaphore::new(at_once).into(), part: at_once / PARTS, parts: Mutex::default() }
    }

    /// An asker queues with the others only for what fits in its own part.
    pub async fn take(&self, asker: Asker) -> [OwnedSemaphorePermit; 2] {
        let own = self.part_of(asker).acquire_owned().await;
        [own, self.all.clone().acquire_owned().await].map(|it| it.expect("neither is ever closed"))
    }

    fn part_of(&self, asker: Asker) -> Arc<Semaphore> {
        let mut parts = self.parts.lock();
        parts.retain(|_, part| part.strong_count() > 0);
        let known = parts.entry(asker).or_default();
        let part = known.upgrade().unwrap_or_else(|| Semaphore::new(self.part).into());
        *known = Arc::downgrade(&part);
        part
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::{Asker, Turns};

    #[test]
    fn an_asker_gets_only_its_part_and_all_together_only_the_whole() {
        let turns = Turns::new(8);
        let grab = |asker| -> Vec<_> {
            (0..8).filter_map(|_| turns.take(Asker(asker)).now_or_never()).collect()
        };
        let mut held: Vec<_> = (0..5).map(grab).collect();
        assert_eq!(held.iter().map(Vec::len).collect::<Vec<_>>(), [2, 2, 2, 2, 0]);
        held[0].pop();
        assert_eq!((grab(1).len(), grab(4).len()), (0, 1));
    }
}
