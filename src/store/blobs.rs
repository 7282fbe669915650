//! Deduplicated blobs that last while something refers to them.
//!
//! Invariant: a blob's file exists for as long as any [`Blob`] names it, and bytes are never
//! returned unless they match their hash.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use blake3::Hash;
use parking_lot::Mutex;

use super::scratch::Scratch;

#[derive(Clone)]
pub struct BlobStore(Arc<Shared>);

struct Shared {
    parent: PathBuf,
    index: Mutex<Index>,
}

#[derive(Default)]
struct Index {
    /// Exists only while there are blobs, so small jobs never touch the disk.
    folder: Weak<Scratch>,
    blobs: HashMap<Hash, Weak<Held>>,
    /// Deleting a large file's blobs takes seconds, so a thread of its own does that.
    unreferenced: Vec<(Hash, Arc<Scratch>)>,
    is_collecting: bool,
}

#[derive(Clone)]
pub struct Blob(Arc<Held>);

struct Held {
    hash: Hash,
    folder: Arc<Scratch>,
    store: Arc<Shared>,
}

impl BlobStore {
    /// Keeps blobs in a folder of its own under `parent`.
    pub fn new(parent: PathBuf) -> Self {
        Self(Arc::new(Shared { parent, index: Mutex::default() }))
    }

    pub fn put(&self, bytes: &[u8]) -> io::Result<Blob> {
        // So that no guest can fill the disk by writing faster than its old blobs are deleted.
        self.0.collect_one();
        let hash = blake3::hash(bytes);
        let mut index = self.0.index.lock();
        if let Some(held) = index.blobs.get(&hash).and_then(Weak::upgrade) {
            return Ok(Blob(held));
        }
        let folder = match index.folder.upgrade() {
            Some(folder) => folder,
            None => Arc::new(Scratch::create(&self.0.parent)?),
        };
        index.folder = Arc::downgrade(&folder);
        let name = hash.to_hex();
        if let Err(error) = folder.dir.write(name.as_str(), bytes) {
            let _ = folder.dir.remove_file(name.as_str());
            return Err(error);
        }
        let held = Arc::new(Held { hash, folder, store: self.0.clone() });
        index.blobs.insert(hash, Arc::downgrade(&held));
        Ok(Blob(held))
    }

    /// Deletes now what would soon be deleted anyway.
    pub fn collect(&self) {
        while self.0.collect_one() {}
    }
}

impl Shared {
    fn collect_one(&self) -> bool {
        let mut index = self.index.lock();
        let Some((hash, folder)) = index.unreferenced.pop() else { return false };
        // The same bytes may have been put again, and even dropped and deleted again, since.
        if !index.blobs.contains_key(&hash)
            && let Err(error) = folder.dir.remove_file(hash.to_hex().as_str())
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!(%error, "could not remove a blob");
        }
        true
    }

    fn collect_until_done(&self) {
        loop {
            while self.collect_one() {}
            let mut index = self.index.lock();
            if index.unreferenced.is_empty() {
                index.is_collecting = false;
                return;
            }
        }
    }
}

impl Blob {
    pub fn hash(&self) -> Hash {
        self.0.hash
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        let hash = self.0.hash;
        let bytes = self.0.folder.dir.read(hash.to_hex().as_str())?;
        if blake3::hash(&bytes) != hash {
            return Err(io::Error::other(format!("blob {hash} is damaged")));
        }
        Ok(bytes)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut index = self.store.index.lock();
        // The same bytes may have been put again while we waited for the lock.
        if index.blobs.get(&self.hash).is_some_and(|held| held.strong_count() == 0) {
            index.blobs.remove(&self.hash);
            index.unreferenced.push((self.hash, self.folder.clone()));
            if !index.is_collecting {
                let store = self.store.clone();
                let collector = std::thread::Builder::new().name("belljar-collect".into());
                index.is_collecting = collector.spawn(move || store.collect_until_done()).is_ok();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(blob: &Blob) -> usize {
        blob.0.folder.dir.entries().unwrap().count()
    }

    #[test]
    fn equal_bytes_share_a_file_until_the_last_reference_goes() {
        let parent = tempfile::tempdir().unwrap();
        let store = BlobStore::new(parent.path().into());
        let other = store.put(b"other").unwrap();
        let (first, second) = (store.put(b"same").unwrap(), store.put(b"same").unwrap());
        assert_eq!(files(&other), 2);

        drop(first);
        store.collect();
        assert_eq!(second.read().unwrap(), b"same");
        drop(second);
        store.collect();
        assert_eq!(files(&other), 1);
        drop(other);
        store.collect();
        assert_eq!(std::fs::read_dir(parent.path()).unwrap().count(), 0);
    }

    #[test]
    fn a_damaged_blob_is_an_error_and_never_wrong_bytes() {
        let parent = tempfile::tempdir().unwrap();
        let blob = BlobStore::new(parent.path().into()).put(b"right").unwrap();
        blob.0.folder.dir.write(blob.hash().to_hex().as_str(), b"wrong").unwrap();
        assert!(blob.read().unwrap_err().to_string().contains("damaged"));
    }
}
