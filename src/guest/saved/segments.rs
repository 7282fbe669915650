//! Parts of saved memories, laid out uncompressed in scratch files. Every context that is loaded
//! from one maps the same file, so forks share its pages until they write to them.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io;
use std::sync::{Arc, Weak};

use blake3::Hash;
use parking_lot::Mutex;

use crate::store::{BlobStore, ScratchFile};

/// How many are kept for forks yet to come, whether or not any context has them: at most 512 MiB.
const RECENT: usize = 32;

pub struct Segments {
    store: BlobStore,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    by_key: HashMap<Hash, Weak<Segment>>,
    recent: VecDeque<Arc<Segment>>,
}

/// Locked while it is laid out, so that many forks at once do that once.
#[derive(Default)]
pub(super) struct Segment(Mutex<Option<ScratchFile>>);

impl Segment {
    pub fn open(&self) -> io::Result<File> {
        self.0.lock().as_ref().expect("it is handed out only once it is laid out").open()
    }
}

impl Segments {
    pub fn new(store: BlobStore) -> Self {
        Self { store, known: Mutex::default() }
    }

    /// Frees the disk that those which no context has are taking.
    pub fn forget_recent(&self) {
        self.known.lock().recent.clear();
    }

    pub(super) fn find_or_add<B: AsRef<[u8]>>(
        &self,
        key: Hash,
        bytes: impl FnOnce() -> io::Result<B>,
    ) -> io::Result<Arc<Segment>> {
        let mut known = self.known.lock();
        let segment = known.by_key.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            known.by_key.retain(|_, segment| segment.strong_count() > 0);
            Arc::default()
        });
        known.by_key.insert(key, Arc::downgrade(&segment));
        known.recent.retain(|other| !Arc::ptr_eq(other, &segment));
        known.recent.push_front(segment.clone());
        known.recent.truncate(RECENT);
        drop(known);

        let mut file = segment.0.lock();
        if file.is_none() {
            *file = Some(self.store.scratch_file(bytes()?.as_ref())?);
        }
        drop(file);
        Ok(segment)
    }
}
