//! Holds one account's records to a cap on their bytes.
//!
//! Invariant: a capped account's records change only under its meter's lock, so its tally is of
//! exactly what has been committed. Nothing that another account does can change that tally.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::sync::{Arc, Weak};

use jiff::Timestamp;
use parking_lot::Mutex;
use rusqlite::params;

use super::nodes::Digest;
use super::tally::{Holding, Key, Tally, Unpublished};
use super::{Blob, BlobStore};

const NO_CAP: u64 = u64::MAX;

/// Values of [`Meter::full_until`]. The second is a moment long past.
const HAS_ROOM: i64 = 0;
const UNKNOWN: i64 = 1;

pub struct Meter {
    store: BlobStore,
    account: String,
    /// Calls [`Blob::mark_as_parcel`] for those under the root of a record of this kind.
    mark_parcels: fn(&str, &Blob),
    cap: AtomicU64,
    /// Made when it is first wanted, so that starting and stopping do not wait for it.
    tally: Mutex<Option<Tally>>,
    /// When a record next expires, in milliseconds. It spares guests the lock.
    full_until: AtomicI64,
}

/// Why something was not stored. As an [`io::Error`], it is that error's payload.
#[derive(Debug, thiserror::Error)]
#[error("{needed} bytes do not fit a cap of {cap}")]
pub struct OverCap {
    pub used: u64,
    /// What `used` would have become.
    pub needed: u64,
    pub cap: u64,
}

/// What is about to happen to a record.
pub(super) struct Change {
    pub key: Key,
    /// None if it is being deleted.
    pub holding: Option<Holding>,
    pub must_fit: bool,
}

impl Meter {
    /// An account has one. It does nothing until it is given a cap.
    pub fn new(store: BlobStore, account: &str, mark_parcels: fn(&str, &Blob)) -> Arc<Self> {
        let (cap, tally, full_until) = (NO_CAP.into(), None.into(), HAS_ROOM.into());
        Arc::new(Self { store, account: account.into(), mark_parcels, cap, tally, full_until })
    }

    pub fn limit(self: &Arc<Self>, cap: u64) {
        self.store.0.meters.lock().insert(self.account.clone(), Arc::downgrade(self));
        let _tally = self.tally.lock();
        self.cap.store(cap.min(NO_CAP - 1), Relaxed);
        self.full_until.store(UNKNOWN, Relaxed);
    }

    pub fn cap(&self) -> Option<u64> {
        Some(self.cap.load(Relaxed)).filter(|cap| *cap != NO_CAP)
    }

    /// If not, [`Self::used`] will tell.
    pub fn is_known_to_have_room(&self) -> bool {
        self.full_until.load(Relaxed) == HAS_ROOM
    }

    /// It blocks only if the answer may have changed by itself.
    pub fn is_full(&self) -> bool {
        match self.full_until.load(Relaxed) {
            HAS_ROOM => false,
            moment if now() < moment => true,
            _ => self.used().is_ok_and(|used| used >= self.cap.load(Relaxed)),
        }
    }

    /// Only for one that has a cap. It blocks.
    pub fn used(&self) -> io::Result<u64> {
        let mut slot = self.tally.lock();
        let tally = self.up_to_date(&mut slot)?;
        self.announce(tally);
        Ok(tally.bytes)
    }

    fn up_to_date<'a>(&self, slot: &'a mut Option<Tally>) -> io::Result<&'a mut Tally> {
        if let Some(tally) = slot {
            tally.expire(now());
        }
        let sound = slot.take().filter(|tally| !tally.is_in_doubt);
        Ok(slot.insert(sound.map_or_else(|| self.count_afresh(), Ok)?))
    }

    fn count_afresh(&self) -> io::Result<Tally> {
        type Row = (String, String, Option<[u8; 32]>, Option<i64>);
        let mut tally = Tally::default();
        let Some(archive) = self.store.archive_if_open() else { return Ok(tally) };
        // A record may expire, and its root be collected, before we have a handle on that.
        let gate = archive.gate.read();
        let rows: Vec<Row> = archive.database.read(|database| {
            let mut query = database.prepare_cached(
                "SELECT kind, id, root, expires_at FROM records
                 WHERE account = ? AND (expires_at IS NULL OR expires_at > ?)",
            )?;
            query.query_map(params![self.account, now()], |row| row.try_into())?.collect()
        })?;
        let hold = |(kind, id, root, expires_at): Row| {
            let root = root.map(|bytes| self.store.handle(Digest { bytes, is_node: true }));
            ((kind, id), Holding { root, expires_at })
        };
        let records: Vec<_> = rows.into_iter().map(hold).collect();
        drop(gate);
        for (key, holding) in records {
            holding.root.iter().for_each(|root| (self.mark_parcels)(&key.0, root));
            tally.replace(&key, Some(holding), &Unpublished::new());
        }
        Ok(tally)
    }

    fn announce(&self, tally: &Tally) {
        let until = match tally.bytes >= self.cap.load(Relaxed) {
            _ if tally.is_in_doubt => UNKNOWN,
            true => tally.next_expiry().unwrap_or(i64::MAX),
            false => HAS_ROOM,
        };
        self.full_until.store(until, Relaxed);
    }

    fn admit<T>(
        &self,
        changes: Vec<Change>,
        fresh: &Unpublished,
        commit: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        let (mut slot, must_fit) = (self.tally.lock(), changes.iter().any(|it| it.must_fit));
        let tally = if must_fit { Some(self.up_to_date(&mut slot)?) } else { slot.as_mut() };
        let Some(tally) = tally else { return commit() };
        tally.expire(now());
        let (used, cap) = (tally.bytes, self.cap.load(Relaxed));
        let apply = |Change { key, holding, .. }| (tally.replace(&key, holding, fresh), key);
        let undo: Vec<_> = changes.into_iter().map(apply).collect();
        let committed = match tally.bytes {
            needed if must_fit && needed > cap => {
                Err(io::Error::other(OverCap { used, needed, cap }))
            }
            _ => commit(),
        };
        if committed.is_err() {
            undo.into_iter().rev().for_each(|(old, key)| drop(tally.replace(&key, old, fresh)));
        }
        self.announce(tally);
        committed
    }
}

impl BlobStore {
    /// Every change to an account's records goes through here. `commit` makes it.
    pub(super) fn metered<T>(
        &self,
        account: &str,
        changes: impl IntoIterator<Item = Change>,
        fresh: &Unpublished,
        commit: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        let meter = self.0.meters.lock().get(account).and_then(Weak::upgrade);
        match meter {
            Some(meter) => meter.admit(changes.into_iter().collect(), fresh, commit),
            None => commit(),
        }
    }

    /// Or the tallies' handles would keep expired values from collection.
    pub(super) fn expire_tallies(&self) {
        let meters: Vec<_> = self.0.meters.lock().values().filter_map(Weak::upgrade).collect();
        for meter in meters {
            if let Some(tally) = &mut *meter.tally.lock() {
                tally.expire(now());
                meter.announce(tally);
            }
        }
    }
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}
