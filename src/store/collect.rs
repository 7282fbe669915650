//! Deletes the blobs that nothing names, and the room that they took.
//!
//! Invariant: no blob under a record or a handle is deleted. The first phase finds candidates while
//! saves go on. The second holds the gate, spares those that have been named since, and deletes.

use std::collections::HashSet;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::params;

use super::archive::Archive;
use super::nodes::Digest;
use super::packs::{PackId, read_frame};
use super::{BlobStore, Durability, is_full};

/// How long an expired record stays, without its value, to say that it has expired.
const REMEMBERED: Duration = Duration::from_hours(30 * 24);

const HASHES_PER_QUERY: usize = 10_000;

type Hashes = HashSet<[u8; 32]>;

impl BlobStore {
    /// Gives how many bytes of disk it freed.
    pub fn collect(&self) -> io::Result<u64> {
        self.tidy();
        let Some(archive) = self.archive_if_open() else { return Ok(0) };
        let _one_at_a_time = archive.collecting.lock();
        self.expire_tallies();
        let was_full = archive.reserve.was_full.swap(false, Relaxed);
        self.0.has_garbage.store(false, Relaxed);
        self.collect_in(&archive).inspect_err(|_| {
            // It is to be tried again, though no sooner for having run out of room itself.
            self.0.has_garbage.store(true, Relaxed);
            archive.reserve.was_full.fetch_and(!was_full, Relaxed);
        })
    }

    fn collect_in(&self, archive: &Archive) -> io::Result<u64> {
        archive.expire_records()?;
        let mut live = Hashes::new();
        archive.mark(archive.roots()?, &mut live)?;
        let mut doomed = archive.hashes_except(&live)?;
        if !doomed.is_empty() {
            let _gate = archive.gate.write();
            // Handles first: a save holds its own until its record has been committed.
            archive.mark(self.held_digests(), &mut live)?;
            archive.mark(archive.roots()?, &mut live)?;
            doomed.retain(|hash| !live.contains(hash));
            archive.forget(&doomed)?;
        }

        archive.compact()
    }

    /// Whether a collection might free anything.
    pub fn has_garbage(&self) -> io::Result<bool> {
        let Some(archive) = self.archive_if_open() else { return Ok(false) };
        let expired = "SELECT 1 FROM records WHERE expires_at <= ? AND root IS NOT NULL";
        let now = Timestamp::now().as_millisecond();
        Ok(self.was_full()
            || self.0.has_garbage.load(Relaxed)
            || archive.database.read(|it| it.prepare_cached(expired)?.exists([now]))?)
    }

    /// Garbage included.
    pub fn packed_bytes(&self) -> io::Result<u64> {
        let Some(archive) = self.archive_if_open() else { return Ok(0) };
        let sum = "SELECT coalesce(sum(size), 0) FROM packs";
        archive.database.read(|it| it.prepare_cached(sum)?.query_row([], |row| row.get(0)))
    }

    pub fn was_full(&self) -> bool {
        self.archive_if_open().is_some_and(|archive| archive.reserve.was_full.load(Relaxed))
    }
}

impl Archive {
    fn expire_records(&self) -> io::Result<()> {
        let now = Timestamp::now().as_millisecond();
        self.amend(Durability::Written, |it| {
            let long_ago = now - REMEMBERED.as_millis() as i64;
            it.execute("DELETE FROM records WHERE expires_at <= ?", [long_ago])?;
            it.execute(
                "UPDATE records SET root = NULL WHERE expires_at <= ? AND root IS NOT NULL",
                [now],
            )
        })
        .map(drop)
    }

    fn roots(&self) -> io::Result<Vec<Digest>> {
        self.database.read(|database| {
            let mut query = database.prepare("SELECT root FROM records WHERE root IS NOT NULL")?;
            query.query_map([], |row| Ok(Digest { bytes: row.get(0)?, is_node: true }))?.collect()
        })
    }

    /// Fails at a node that cannot be read, since what it links to may yet be wanted.
    fn mark(&self, mut pending: Vec<Digest>, live: &mut Hashes) -> io::Result<()> {
        while let Some(digest) = pending.pop() {
            // A node that is still being saved has handles on all its links.
            if live.insert(digest.bytes) && digest.is_node && self.locate(digest)?.is_some() {
                pending.extend(digest.split(&self.read(digest)?)?.0);
            }
        }
        Ok(())
    }

    /// A page at a time, so that other reads are not held up.
    fn hashes_except(&self, live: &Hashes) -> io::Result<Vec<[u8; 32]>> {
        let (mut others, mut after) = (Vec::new(), Vec::new());
        loop {
            let page: Vec<[u8; 32]> = self.database.read(|database| {
                let query = "SELECT hash FROM blobs WHERE hash > ? ORDER BY hash LIMIT ?";
                let mut query = database.prepare_cached(query)?;
                query.query_map(params![after, HASHES_PER_QUERY], |row| row.get(0))?.collect()
            })?;
            let Some(last) = page.last() else { return Ok(others) };
            after = last.to_vec();
            others.extend(page.into_iter().filter(|hash| !live.contains(hash)));
        }
    }

    /// In small transactions, each of which fits the reserve.
    fn forget(&self, doomed: &[[u8; 32]]) -> io::Result<()> {
        doomed.chunks(256).try_for_each(|hashes| {
            self.amend(Durability::Written, |transaction| {
                let mut delete = transaction.prepare_cached("DELETE FROM blobs WHERE hash = ?")?;
                hashes.iter().try_for_each(|hash| delete.execute([hash]).map(drop))
            })
        })
    }

    /// Rewrites each pack that is over a quarter garbage. The emptiest need least room, so go first.
    fn compact(&self) -> io::Result<u64> {
        let sparse: Vec<([u8; 16], u64, u64)> = self.database.read(|database| {
            let mut query = database.prepare(
                "SELECT id, size, (SELECT coalesce(sum(len), 0) FROM blobs WHERE pack = id) AS used
                 FROM packs WHERE used * 4 < size * 3 ORDER BY used",
            )?;
            query.query_map([], |row| row.try_into())?.collect()
        })?;
        let (empty, in_use): (Vec<_>, Vec<_>) = sparse.iter().partition(|(.., used)| *used == 0);
        let ids = |packs: &[&(_, _, _)]| packs.iter().map(|it| PackId(it.0)).collect::<Vec<_>>();
        ids(&empty).chunks(256).try_for_each(|packs| self.remove_packs(packs))?;
        let mut freed = empty.iter().map(|(_, size, _)| size).sum();
        let mut steps: Vec<_> = in_use.chunks(16).rev().collect();
        while let Some(packs) = steps.pop() {
            let emptied = match self.move_blobs_out_of(&ids(packs)) {
                // Each that goes makes room for the next.
                Err(error) if is_full(&error) && packs.len() > 1 => {
                    steps.extend(packs.chunks(1).rev());
                    continue;
                }
                moved => moved?,
            };
            self.remove_packs(&emptied)?;
            let emptied = packs.iter().filter(|(id, ..)| emptied.contains(&PackId(*id)));
            freed += emptied.map(|(_, size, used)| size - used).sum::<u64>();
        }
        Ok(freed)
    }

    /// Gives those that are now empty. One that cannot be read is left as it is, for `verify` to name.
    fn move_blobs_out_of(&self, packs: &[PackId]) -> io::Result<Vec<PackId>> {
        let mut new = self.new_packs()?;
        let (mut sources, mut emptied) = (Vec::new(), Vec::new());
        for pack in packs {
            let blobs: Vec<([u8; 32], u64, u32)> = self.database.read(|database| {
                let query = "SELECT hash, start, len FROM blobs WHERE pack = ? ORDER BY start";
                database.prepare_cached(query)?.query_map([pack.0], |row| row.try_into())?.collect()
            })?;
            let frames = self.packs.open(pack.name()).and_then(|file| {
                let file = file.into_std();
                blobs
                    .iter()
                    .map(|(_, offset, len)| read_frame(&file, *offset, *len))
                    .collect::<io::Result<Vec<_>>>()
            });
            let Ok(frames) = frames else { continue };
            for ((hash, ..), frame) in blobs.into_iter().zip(frames) {
                new.append(hash, &frame)?;
                sources.push(pack.0);
            }
            emptied.push(*pack);
        }
        // A blob that a save has repaired in the meantime stays where that put it.
        let moved = std::mem::take(&mut new.blobs);
        self.publish(new, Durability::Written, |transaction| {
            let query = "UPDATE blobs SET pack = ?, start = ? WHERE hash = ? AND pack = ?";
            let mut update = transaction.prepare_cached(query)?;
            moved.iter().zip(sources).try_for_each(|((hash, to), from)| {
                update.execute(params![to.pack.0, to.offset, hash, from]).map(drop)
            })
        })?;
        Ok(emptied)
    }

    fn remove_packs(&self, packs: &[PackId]) -> io::Result<()> {
        // Synced, and with it all before it: a power cut must not bring back what needs these files.
        self.amend(Durability::Synced, |transaction| {
            let mut delete = transaction.prepare_cached("DELETE FROM packs WHERE id = ?")?;
            packs.iter().try_for_each(|pack| delete.execute([pack.0]).map(drop))
        })?;
        packs.iter().try_for_each(|pack| match self.packs.remove_file(pack.name()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        })
    }
}
