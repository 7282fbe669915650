//! The SQLite database of records and of where each blob is, and its migrations.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::ffi::SQLITE_IOERR_SHMSIZE;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

use super::{Durability, damaged};

/// Each takes a store from one format version to the next. Add to them, and never change one.
pub(super) const MIGRATIONS: [&str; 3] = [
    "
    CREATE TABLE packs (id BLOB PRIMARY KEY, size INTEGER NOT NULL) STRICT, WITHOUT ROWID;
    CREATE TABLE blobs (
        hash BLOB PRIMARY KEY, pack BLOB NOT NULL, start INTEGER NOT NULL, len INTEGER NOT NULL
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX blobs_by_pack ON blobs (pack, len);
    CREATE TABLE records (
        position INTEGER PRIMARY KEY AUTOINCREMENT,
        kind TEXT NOT NULL, id TEXT NOT NULL, source TEXT NOT NULL,
        root BLOB, expires_at INTEGER, details TEXT NOT NULL,
        UNIQUE (kind, id)
    ) STRICT;
    CREATE INDEX records_by_kind ON records (kind, position);
    CREATE INDEX records_by_source ON records (kind, source, position);
    ",
    "
    ALTER TABLE records ADD COLUMN account TEXT NOT NULL DEFAULT 'default';
    CREATE INDEX records_by_account ON records (kind, account, position);
    ",
    "
    UPDATE records SET details = json_set(details, '$.profile.secret', lower(hex(randomblob(16))))
    WHERE kind = 'sandbox' AND json_valid(details);
    ",
];

const ROWS_BEFORE_TIDYING: usize = 150;

pub(super) struct Database {
    /// Apart from the writer, so that no read waits for an `fsync`.
    reader: Mutex<Connection>,
    writer: Mutex<Connection>,
    /// Copies the log back, apart from the writer too.
    copier: Mutex<Connection>,
    /// How many rows have been added since it did.
    scattered: AtomicUsize,
    is_durable: bool,
    /// How the writer is set.
    is_syncing: AtomicBool,
}

impl Database {
    pub fn open(path: &Path, is_durable: bool, migrations: &[&str]) -> io::Result<Self> {
        let connect = || {
            let connection = Connection::open(path)?;
            connection.busy_timeout(Duration::from_secs(30))?;
            connection.pragma_update(
                None,
                "synchronous",
                if is_durable { "FULL" } else { "OFF" },
            )?;
            connection.pragma_update(None, "journal_mode", "WAL")?;
            Ok(Mutex::new(connection))
        };
        let (writer, reader) = (connect().map_err(explain)?, connect().map_err(explain)?);
        let copier = connect().map_err(explain)?;
        let database = Self {
            reader,
            writer,
            copier,
            scattered: 0.into(),
            is_durable,
            is_syncing: true.into(),
        };
        database.migrate(migrations)?;
        Ok(database)
    }

    /// All or nothing, so a store is never between versions.
    fn migrate(&self, migrations: &[&str]) -> io::Result<()> {
        let version: usize =
            self.read(|it| it.pragma_query_value(None, "user_version", |row| row.get(0)))?;
        let due = migrations.get(version..).ok_or_else(|| damaged("its database is too new"))?;
        if due.is_empty() {
            return Ok(());
        }
        self.write(Durability::Synced, |transaction| {
            due.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
            transaction.pragma_update(None, "user_version", migrations.len())
        })
    }

    /// Makes every commit so far survive a power cut.
    pub fn sync(&self) -> io::Result<()> {
        let _not_meanwhile = self.copier.lock();
        self.writer.lock().pragma_update(None, "wal_checkpoint", "RESTART").map_err(explain)
    }

    /// For a writer that has added rows under random keys, and so a page to the log for each, and
    /// that nobody is waiting for. SQLite would copy the log back only with all writers held up.
    pub fn tidy_after(&self, rows: usize) {
        if self.scattered.fetch_add(rows, Relaxed) + rows >= ROWS_BEFORE_TIDYING
            && let Some(copier) = self.copier.try_lock()
        {
            self.scattered.store(0, Relaxed);
            // What this leaves undone, SQLite does later.
            let _ = copier.pragma_update(None, "wal_checkpoint", "PASSIVE");
        }
    }

    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> io::Result<T> {
        query(&self.reader.lock()).map_err(explain)
    }

    pub fn write<T>(
        &self,
        durability: Durability,
        change: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T>,
    ) -> io::Result<T> {
        let mut writer = self.writer.lock();
        let transact = || {
            let must_sync = durability == Durability::Synced;
            if self.is_durable && must_sync != self.is_syncing.load(Relaxed) {
                writer.pragma_update(
                    None,
                    "synchronous",
                    if must_sync { "FULL" } else { "NORMAL" },
                )?;
                self.is_syncing.store(must_sync, Relaxed);
            }
            let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let result = change(&transaction)?;
            transaction.commit().map(|()| result)
        };
        transact().map_err(explain)
    }
}

fn explain(error: rusqlite::Error) -> io::Error {
    let is_short_of_room =
        error.sqlite_error().is_some_and(|it| it.extended_code.get() == SQLITE_IOERR_SHMSIZE);
    match error.sqlite_error_code() {
        _ if is_short_of_room => io::ErrorKind::StorageFull.into(),
        Some(ErrorCode::DiskFull) => io::ErrorKind::StorageFull.into(),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            damaged(format!("the database of records is damaged ({error})"))
        }
        _ => io::Error::other(error),
    }
}
