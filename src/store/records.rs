//! Named things, each with a few details and the root of a value, which it keeps from collection.

use std::io;
use std::iter::once_with;
use std::sync::atomic::Ordering::Relaxed;

use jiff::Timestamp;
use rusqlite::{Params, Transaction, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::meter::Change;
use super::nodes::Digest;
use super::tally::{Holding, Unpublished};
use super::{Blob, BlobStore, Durability, damaged};

type Row = (u64, String, String, Option<[u8; 32]>, String);

pub struct Record<T> {
    /// Orders records by when they were first saved.
    pub position: u64,
    pub id: String,
    pub account: String,
    /// A node. It is let go when the record expires.
    pub root: Option<Blob>,
    pub details: T,
}

/// Which records of a kind to list.
#[derive(Default)]
pub struct Filter {
    pub account: Option<String>,
    pub source: Option<String>,
}

/// A record to add, or to replace.
pub struct Edit {
    kind: &'static str,
    id: String,
    pub(super) account: String,
    source: String,
    root: Option<Blob>,
    expires_at: Option<Timestamp>,
    details: String,
    must_fit: bool,
}

impl Edit {
    pub fn new(kind: &'static str, id: &str, root: Option<Blob>, details: &impl Serialize) -> Self {
        let details = serde_json::to_string(details).expect("our own types serialise");
        let (account, source) = Default::default();
        Self {
            kind,
            id: id.into(),
            account,
            source,
            root,
            expires_at: None,
            details,
            must_fit: false,
        }
    }

    pub fn owned_by(self, account: &str) -> Self {
        Self { account: account.into(), ..self }
    }

    /// What it can be listed by.
    pub fn with_source(self, source: &str) -> Self {
        Self { source: source.into(), ..self }
    }

    pub fn expiring_at(self, moment: Timestamp) -> Self {
        Self { expires_at: Some(moment), ..self }
    }

    /// If its account would then be past its cap, its whole batch fails with [`OverCap`](super::OverCap).
    pub fn within_cap(self) -> Self {
        Self { must_fit: true, ..self }
    }

    pub(super) fn change(&self) -> Change {
        let expires_at = self.expires_at.map(Timestamp::as_millisecond);
        let holding = Some(Holding { root: self.root.clone(), expires_at });
        Change { key: (self.kind.into(), self.id.clone()), holding, must_fit: self.must_fit }
    }

    pub(super) fn apply(&self, transaction: &Transaction<'_>) -> rusqlite::Result<()> {
        let mut upsert = transaction.prepare_cached(
            "INSERT INTO records (kind, id, account, source, root, expires_at, details) VALUES (?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET root = excluded.root, details = excluded.details",
        )?;
        let root = self.root.as_ref().map(|root| root.digest().bytes);
        let expires_at = self.expires_at.map(Timestamp::as_millisecond);
        let Self { kind, id, account, source, details, .. } = self;
        upsert.execute(params![kind, id, account, source, root, expires_at, details]).map(drop)
    }
}

impl BlobStore {
    /// For a record whose root has been saved already.
    pub fn put_record(&self, edit: &Edit, durability: Durability) -> io::Result<()> {
        self.metered(&edit.account, once_with(|| edit.change()), &Unpublished::new(), || {
            self.archive()?.amend(durability, |transaction| edit.apply(transaction))
        })
    }

    /// One that has expired is still found, for some weeks.
    pub fn record<T: DeserializeOwned>(
        &self,
        kind: &str,
        id: &str,
    ) -> io::Result<Option<Record<T>>> {
        Ok(self.select("kind = ? AND id = ?", params![kind, id])?.pop())
    }

    /// Up to `limit` that have not expired, from the first one past the position `after`.
    pub fn records<T: DeserializeOwned>(
        &self,
        kind: &str,
        Filter { account, source }: Filter,
        after: u64,
        limit: usize,
    ) -> io::Result<Vec<Record<T>>> {
        let of_source = if source.is_some() { "source = ?2" } else { "?2 IS NULL" };
        let of_account = if account.is_some() { "account = ?6" } else { "?6 IS NULL" };
        let condition = format!(
            "kind = ?1 AND {of_source} AND {of_account} AND position > ?3
             AND (expires_at IS NULL OR expires_at > ?4) ORDER BY position LIMIT ?5"
        );
        let within_range = |number: u64| i64::try_from(number).unwrap_or(i64::MAX);
        let (after, limit) = (within_range(after), within_range(limit as u64));
        let now = Timestamp::now().as_millisecond();
        self.select(&condition, params![kind, source, after, now, limit, account])
    }

    /// Says whether the account had one.
    pub fn delete_record(
        &self,
        kind: &str,
        id: &str,
        account: &str,
        durability: Durability,
    ) -> io::Result<bool> {
        let Some(archive) = self.archive_if_open() else { return Ok(false) };
        let change = || Change { key: (kind.into(), id.into()), holding: None, must_fit: false };
        let deleted = self.metered(account, once_with(change), &Unpublished::new(), || {
            archive.amend(durability, |transaction| {
                transaction
                    .prepare_cached(
                        "DELETE FROM records WHERE kind = ? AND id = ? AND account = ?",
                    )?
                    .execute([kind, id, account])
            })
        })?;
        self.0.has_garbage.store(true, Relaxed);
        Ok(deleted > 0)
    }

    fn select<T: DeserializeOwned>(
        &self,
        condition: &str,
        parameters: impl Params,
    ) -> io::Result<Vec<Record<T>>> {
        let Some(archive) = self.archive_if_open() else { return Ok(Vec::new()) };
        // The record may be deleted, and its root collected, before we have a handle on that.
        let _gate = archive.gate.read();
        let rows: Vec<Row> = archive.database.read(|it| {
            let query = format!(
                "SELECT position, id, account, root, details FROM records WHERE {condition}"
            );
            it.prepare_cached(&query)?.query_map(parameters, |row| row.try_into())?.collect()
        })?;
        let record = |(position, id, account, root, details): Row| {
            let details = serde_json::from_str(&details)
                .map_err(|error| damaged(format!("the record of {id} is damaged ({error})")))?;
            let root = root.map(|bytes| self.handle(Digest { bytes, is_node: true }));
            Ok(Record { position, id, account, root, details })
        };
        rows.into_iter().map(record).collect()
    }
}
