//! Holds all of a node's sandboxes, together, to its memory budget and to the mappings that Linux allows.
//!
//! Any sandbox may grow until seven eighths of the budget is in use. The rest is for those within their
//! share, which is that much divided among the busy ones, and the last sixteenth only for calls and small processes.
//! So those that want everything cannot keep out one that wants little.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

/// Of the 65,530 that a stock kernel allows. Past the first, idle sandboxes leave memory.
const CROWDED_MAPPINGS: u64 = 32_000;
const MAPPINGS_FOR_CHILDREN: u64 = 42_000;
const MAPPINGS_FOR_CALLS: u64 = 50_000;

/// Those of an ordinary pipeline. A sandbox with fewer may start children for as long as calls may start.
const FEW_MAPPINGS: u64 = 64;

pub struct Capacity {
    budget: u64,
    bytes: AtomicU64,
    mappings: AtomicU64,
    share: AtomicU64,
    pleas: Mutex<Vec<Plea>>,
    attention: Notify,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Load {
    pub bytes: u64,
    pub mappings: u64,
}

#[derive(Clone, Copy)]
pub enum Need {
    Call,
    /// By a sandbox that has `footprint` already. One that is over its share can still start a small
    /// process, which may be what frees the rest.
    Growth {
        bytes: u64,
        footprint: u64,
        is_of_small_process: bool,
    },
}

/// A need that does not fit. Dropping it refuses that.
pub struct Plea {
    pub need: Need,
    answer: oneshot::Sender<()>,
}

/// A part of the load, which its holder keeps true.
pub struct Claim {
    pub capacity: Arc<Capacity>,
    load: Load,
}

impl Capacity {
    pub fn new(budget: u64) -> Arc<Self> {
        let (bytes, mappings, pleas, attention) = Default::default();
        let share = AtomicU64::new(budget / 8 * 7);
        Arc::new(Self { budget, bytes, mappings, share, pleas, attention })
    }

    pub fn budget(&self) -> u64 {
        self.budget
    }

    pub fn load(&self) -> Load {
        Load { bytes: self.bytes.load(Relaxed), mappings: self.mappings.load(Relaxed) }
    }

    /// The load past which idle sandboxes are to leave memory.
    pub fn crowded(&self) -> Load {
        Load { bytes: self.budget / 4 * 3, mappings: CROWDED_MAPPINGS }
    }

    pub fn share(&self) -> u64 {
        self.share.load(Relaxed)
    }

    /// Takes the busy sandboxes' bytes. What the small ones leave is divided among the rest, who are
    /// at least two, since any may be about to grow.
    pub fn divide_among(&self, mut footprints: Vec<u64>) {
        footprints.sort_unstable();
        let (mut left, mut among) = (self.budget / 8 * 7, footprints.len().max(1) as u64);
        for bytes in footprints {
            if among > 2 && bytes < left / among {
                (left, among) = (left - bytes, among - 1);
            }
        }
        self.share.store(left / among, Relaxed);
    }

    /// Whether a sandbox that has so many bytes must give way. Where all are alike, none does.
    pub fn takes_precedence(&self, need: Need, over_bytes: u64) -> bool {
        let Need::Growth { bytes, footprint, is_of_small_process } = need else { return false };
        let has_twice_as_much = !is_of_small_process && over_bytes / 2 >= footprint + bytes;
        let is_well_over = over_bytes / 5 > self.share() / 4;
        self.is_within_share(need)
            && over_bytes > self.share()
            && (has_twice_as_much || is_well_over)
    }

    fn is_within_share(&self, need: Need) -> bool {
        matches!(need, Need::Growth { bytes, footprint, .. } if footprint + bytes <= self.share())
    }

    /// The most load that leaves room for `need`, or None if even the whole budget is too small.
    pub fn ceiling(&self, need: Need) -> Option<Load> {
        let Need::Growth { bytes, is_of_small_process, .. } = need else {
            return Some(Load { bytes: self.budget / 32 * 31, mappings: MAPPINGS_FOR_CALLS });
        };
        let sixteenths =
            if is_of_small_process { 16 } else { 14 + u64::from(self.is_within_share(need)) };
        Some(Load {
            bytes: (self.budget / 16 * sixteenths).checked_sub(bytes)?,
            mappings: u64::MAX,
        })
    }

    pub(super) fn has_room_for_child(&self, of_sandbox: Load) -> bool {
        let has_few = of_sandbox.mappings < FEW_MAPPINGS;
        let mappings = if has_few { MAPPINGS_FOR_CALLS } else { MAPPINGS_FOR_CHILDREN };
        self.load().is_within(Load { bytes: self.budget, mappings })
    }

    /// Holds the room for as long as the result lasts, so that two cannot take the same.
    pub fn try_take(self: &Arc<Self>, need: Need) -> Option<Claim> {
        let ceiling = self.ceiling(need)?;
        let bytes = if let Need::Growth { bytes, .. } = need { bytes } else { 0 };
        let mappings = self.mappings.load(Relaxed);
        let take = |used| Load { bytes: used, mappings }.is_within(ceiling).then_some(used + bytes);
        self.bytes.fetch_update(Relaxed, Relaxed, take).ok()?;
        Some(Claim { capacity: self.clone(), load: Load { bytes, mappings: 0 } })
    }

    /// [`Self::try_take`], waiting for as long as room is being made.
    pub async fn take(self: &Arc<Self>, need: Need) -> Option<Claim> {
        loop {
            if let Some(claim) = self.try_take(need) {
                return Some(claim);
            }
            let (answer, answered) = oneshot::channel();
            self.pleas.lock().push(Plea { need, answer });
            self.attention.notify_one();
            answered.await.ok()?;
        }
    }

    /// Has one waiter, which answers the pleas and keeps the load down.
    pub async fn wants_attention(&self) {
        self.attention.notified().await;
    }

    pub fn take_pleas(&self) -> Vec<Plea> {
        std::mem::take(&mut self.pleas.lock())
    }
}

impl Load {
    pub fn is_within(self, ceiling: Self) -> bool {
        self.bytes <= ceiling.bytes && self.mappings <= ceiling.mappings
    }

    pub fn plus(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, mappings: self.mappings + other.mappings }
    }

    pub fn minus(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(other.bytes),
            mappings: self.mappings.saturating_sub(other.mappings),
        }
    }

    pub fn least(self, other: Self) -> Self {
        Self { bytes: self.bytes.min(other.bytes), mappings: self.mappings.min(other.mappings) }
    }
}

impl Plea {
    pub fn is_awaited(&self) -> bool {
        !self.answer.is_closed()
    }

    pub fn try_again(self) {
        let _ = self.answer.send(());
    }
}

impl Claim {
    pub fn new(capacity: Arc<Capacity>) -> Self {
        Self { capacity, load: Load::default() }
    }

    pub fn load(&self) -> Load {
        self.load
    }

    pub fn set(&mut self, load: Load) {
        let (old, capacity) = (std::mem::replace(&mut self.load, load), &self.capacity);
        let change = |total: &AtomicU64, old: u64, new: u64| {
            total.fetch_add(new.wrapping_sub(old), Relaxed).wrapping_add(new).wrapping_sub(old)
        };
        let total = Load {
            bytes: change(&capacity.bytes, old.bytes, load.bytes),
            mappings: change(&capacity.mappings, old.mappings, load.mappings),
        };
        if !load.is_within(old) && !total.is_within(capacity.crowded()) {
            capacity.attention.notify_one();
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.set(Load::default());
    }
}
