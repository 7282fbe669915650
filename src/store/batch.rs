//! Saves blobs, and then the records that name them.
//!
//! Invariant: a record becomes visible only after every blob under it is durable. A crash may
//! strand a pack, but never half a value.

use std::io;
use std::sync::Arc;

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::archive::Archive;
use super::blobs::Place;
use super::nodes::{Digest, encode};
use super::packs::{Framer, NewPacks};
use super::tally::Unpublished;
use super::{Blob, BlobStore, Edit, Links, is_damage};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// It survives a power cut.
    Synced,
    /// It survives the process. A power cut undoes all of it or none.
    Written,
}

/// The blobs that it gives are not to be kept unless it commits.
pub struct Batch {
    store: BlobStore,
    archive: Arc<Archive>,
    packs: NewPacks,
    framer: Framer,
    cancelled: CancellationToken,
    written: Unpublished,
    /// Keeps collection away from what no record names yet.
    held: Vec<Blob>,
}

impl BlobStore {
    /// Runs `fill`, and commits its blobs with the edits that it gives, which are all of one account.
    /// Once `cancelled` is, the batch fails with `Interrupted`.
    pub fn save<T>(
        &self,
        durability: Durability,
        cancelled: CancellationToken,
        fill: impl FnOnce(&mut Batch) -> io::Result<(T, Vec<Edit>)>,
    ) -> io::Result<T> {
        let archive = self.archive()?;
        let mut batch = Batch {
            store: self.clone(),
            packs: archive.new_packs()?,
            archive: archive.clone(),
            framer: Framer::new()?,
            cancelled,
            written: Unpublished::new(),
            held: Vec::new(),
        };
        archive.reserve.sparing(|| {
            let (result, edits) = fill(&mut batch)?;
            batch.commit(durability, &edits).map(|()| result)
        })
    }
}

impl Batch {
    pub fn leaf(&mut self, bytes: &[u8]) -> io::Result<Blob> {
        self.add(Digest::of_leaf(bytes), bytes)
    }

    pub fn node(&mut self, payload: &impl Serialize, mut links: Links) -> io::Result<Blob> {
        for blob in &links.0 {
            let is_loose = matches!(*blob.place(), Place::Loose(_));
            if is_loose && !self.has(blob)? {
                self.write(blob, &blob.read()?)?;
            }
        }
        let digests: Vec<_> = links.0.iter().map(Blob::digest).collect();
        let bytes = encode(&digests, payload);
        self.held.append(&mut links.0);
        let node = self.add(Digest::of_node(&bytes), &bytes)?;
        self.written.entry(node.digest()).and_modify(|(_, links)| *links = digests);
        Ok(node)
    }

    pub fn check_cancelled(&self) -> io::Result<()> {
        if self.cancelled.is_cancelled() { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
    }

    fn add(&mut self, digest: Digest, bytes: &[u8]) -> io::Result<Blob> {
        let blob = self.store.handle(digest);
        if !self.has(&blob)? {
            self.write(&blob, bytes)?;
        }
        Ok(blob)
    }

    /// A copy that is already there is read first: sharing a damaged one would spread the damage.
    fn has(&mut self, blob: &Blob) -> io::Result<bool> {
        self.check_cancelled()?;
        if self.written.contains_key(&blob.digest()) || matches!(*blob.place(), Place::Packed) {
            self.held.push(blob.clone());
            return Ok(true);
        }
        if !self.is_listed(blob)? {
            return Ok(false);
        }
        match self.archive.read(blob.digest()) {
            Ok(_) => *blob.place() = Place::Packed,
            Err(error) if is_damage(&error) => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    fn is_listed(&mut self, blob: &Blob) -> io::Result<bool> {
        self.held.push(blob.clone());
        // A collection that began before we had our handle may be about to delete it.
        let _gate = self.archive.gate.read();
        Ok(self.archive.locate(blob.digest())?.is_some())
    }

    /// [`Self::has`] for a blob whose frame should have this hash, which is quicker to check.
    pub(super) fn has_frame(&mut self, blob: &Blob, hash: &[u8; 32]) -> io::Result<bool> {
        let is_same = |frame: Vec<u8>| blake3::hash(&frame) == *hash;
        Ok(self.written.contains_key(&blob.digest())
            || self.is_listed(blob)? && self.archive.read_frame(blob.digest()).is_ok_and(is_same))
    }

    fn write(&mut self, blob: &Blob, bytes: &[u8]) -> io::Result<()> {
        let frame = self.framer.frame(bytes)?;
        self.write_frame(blob, &frame)
    }

    pub(super) fn write_frame(&mut self, blob: &Blob, frame: &[u8]) -> io::Result<()> {
        self.written.insert(blob.digest(), (frame.len() as u32, Vec::new()));
        self.packs.append(blob.digest().bytes, frame)
    }

    fn commit(self, durability: Durability, edits: &[Edit]) -> io::Result<()> {
        let publish = || {
            self.archive.publish(self.packs, durability, |transaction| {
                edits.iter().try_for_each(|edit| edit.apply(transaction))
            })
        };
        match edits.first() {
            Some(Edit { account, .. }) => {
                self.store.metered(account, edits.iter().map(Edit::change), &self.written, publish)
            }
            None => publish(),
        }?;
        for blob in self.held.iter().filter(|blob| self.written.contains_key(&blob.digest())) {
            *blob.place() = Place::Packed;
        }
        Ok(())
    }
}
