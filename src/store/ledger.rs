//! Counts what each account has spent, in a database of its own that several processes may share.
//!
//! Invariant: checking and counting are one transaction, which is on the disk before it is reported.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};

use super::Durability;
use super::database::Database;

const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE charges (account TEXT NOT NULL, turn TEXT, at INTEGER NOT NULL) STRICT;
    CREATE INDEX charges_by_account ON charges (account, at);
    CREATE INDEX charges_by_turn ON charges (turn);
"];

pub struct Ledger(Database);

/// At most `count` in any stretch of time as long as `period`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Allowance {
    /// At least 1.
    pub count: u32,
    /// At most [`Self::LONGEST`].
    pub period: Duration,
}

impl Allowance {
    /// Older charges are forgotten.
    pub const LONGEST: Duration = Duration::from_hours(366 * 24);
}

pub struct Charge {
    pub account: String,
    pub allowances: Vec<Allowance>,
    /// Its id, and how many it may have.
    pub turn: Option<(String, u32)>,
}

/// What stands in the way. It is at least one of these.
#[derive(Debug, PartialEq)]
pub struct Refusal {
    pub is_turn_spent: bool,
    /// The allowance that will be the last to have room again, and when it will.
    pub spent: Option<(Allowance, Timestamp)>,
}

impl Ledger {
    pub fn open(folder: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        // SQLite does not wait for another process that is also making the file.
        let lock = File::open(folder)?;
        lock.lock()?;
        let database = Database::open(&folder.join("ledger.sqlite"), true, &MIGRATIONS);
        lock.unlock()?;
        database.map(Self)
    }

    pub fn charge(&self, charge: &Charge, now: Timestamp) -> io::Result<Result<(), Refusal>> {
        let Charge { account, allowances, turn } = charge;
        self.0.write(Durability::Synced, |database| {
            let mut spent = None;
            for allowance in allowances {
                let free_at = free_at(database, account, *allowance)?.filter(|at| *at > now);
                if free_at > spent.map(|(_, at)| at) {
                    spent = free_at.map(|at| (*allowance, at));
                }
            }
            let (turn, most) = turn.as_ref().map(|(id, most)| (id, *most)).unzip();
            let of_turn = "SELECT count(*) FROM charges WHERE turn = ?";
            let used: u32 = database.query_row(of_turn, [turn], |row| row.get(0))?;
            let is_turn_spent = most.is_some_and(|most| used >= most);
            if is_turn_spent || spent.is_some() {
                return Ok(Err(Refusal { is_turn_spent, spent }));
            }
            let long_ago = (now - Allowance::LONGEST).as_millisecond();
            database.execute(
                "DELETE FROM charges WHERE account = ? AND at < ?",
                params![account, long_ago],
            )?;
            let charged = params![account, turn, now.as_millisecond()];
            database.execute("INSERT INTO charges VALUES (?, ?, ?)", charged).map(|_| Ok(()))
        })
    }

    pub fn count_since(&self, account: &str, since: Timestamp) -> io::Result<u32> {
        let query = "SELECT count(*) FROM charges WHERE account = ? AND at > ?";
        self.0.read(|it| {
            it.query_row(query, params![account, since.as_millisecond()], |row| row.get(0))
        })
    }
}

/// When the oldest of the last `count` charges stops counting.
fn free_at(
    database: &Connection,
    account: &str,
    Allowance { count, period }: Allowance,
) -> rusqlite::Result<Option<Timestamp>> {
    let query = "SELECT at FROM charges WHERE account = ? ORDER BY at DESC LIMIT 1 OFFSET ?";
    let at = database.query_row(query, params![account, count - 1], |row| row.get(0)).optional()?;
    Ok(at.and_then(|at| Timestamp::from_millisecond(at).and_then(|at| at.checked_add(period)).ok()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_slide_and_a_refusal_names_the_last_to_open() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger::open(folder.path()).unwrap();
        let [short, long] = [(3, 5), (6, 168)]
            .map(|(count, hours)| Allowance { count, period: Duration::from_hours(hours) });
        let hour = |hours| Timestamp::UNIX_EPOCH + Duration::from_hours(hours);
        let search = |account: &str, hours| {
            let charge =
                Charge { account: account.into(), allowances: vec![short, long], turn: None };
            ledger.charge(&charge, hour(hours)).unwrap().map_err(|refusal| refusal.spent.unwrap())
        };
        assert_eq!([0, 1, 2].map(|hours| search("a", hours)), [Ok(()); 3]);
        assert_eq!(search("a", 4), Err((short, hour(5))));
        assert_eq!(search("b", 4), Ok(()));
        assert_eq!(search("a", 5), Ok(()));
        assert_eq!(search("a", 5), Err((short, hour(6))));
        assert_eq!([6, 7].map(|hours| search("a", hours)), [Ok(()); 2]);
        assert_eq!(search("a", 7), Err((long, hour(168))));
        assert_eq!(search("a", 167), Err((long, hour(168))));
        assert_eq!(search("a", 168), Ok(()));
        assert_eq!(ledger.count_since("a", hour(2)).unwrap(), 4);
    }
}
