//! Parts of saved memories, laid out uncompressed in scratch files. Every context that is loaded
//! from one, or from one much like it, maps the same file. So forks share its pages until they write
//! to them, even once each has been saved and loaded again.
//!
//! Only sandboxes with a common ancestor share, or one could tell how like another's its memory is.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Weak};

use blake3::Hash;
use parking_lot::Mutex;

use super::memory::{Outline, Part};
use crate::store::{BlobStore, ScratchFile};

/// How many are kept for forks yet to come, whether or not any context has them: at most 512 MiB.
const RECENT: usize = 32;

/// An ancestor, an image, and addresses.
type Place = (String, Hash, Range<usize>);

pub struct Segments {
    store: BlobStore,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    by_place: HashMap<Place, Vec<Weak<Segment>>>,
    recent: VecDeque<Arc<Segment>>,
}

pub(super) struct Segment {
    pub outline: Outline,
    /// Locked while it is laid out, so that many forks at once do that once.
    file: Mutex<Option<ScratchFile>>,
}

impl Segment {
    pub fn open(&self) -> io::Result<File> {
        self.file.lock().as_ref().expect("it is handed out only once it is laid out").open()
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

    /// Gives one that is near enough to `part`. `bytes` are the part's own, for when there is none.
    pub(super) fn find_or_add<B: AsRef<[u8]>>(
        &self,
        ancestor: &str,
        part: &Part<'_>,
        bytes: impl FnOnce() -> io::Result<B>,
    ) -> io::Result<Arc<Segment>> {
        let segment = self.nearest(ancestor, part);
        let mut file = segment.file.lock();
        if file.is_none() && segment.outline == part.outline() {
            *file = Some(self.store.scratch_file(bytes()?.as_ref())?);
        }
        let is_laid_out = file.is_some();
        drop(file);
        // Whoever first wanted it has failed to lay it out, or has yet to begin.
        if is_laid_out { Ok(segment) } else { Err(io::ErrorKind::WouldBlock.into()) }
    }

    fn nearest(&self, ancestor: &str, part: &Part<'_>) -> Arc<Segment> {
        let (Known { by_place, recent }, outline) = (&mut *self.known.lock(), part.outline());
        let place = (ancestor.into(), part.image.id, part.range.clone());
        let others = by_place.get(&place).into_iter().flatten().filter_map(Weak::upgrade);
        let near = others.filter_map(|other| Some((outline.patch_size(&other.outline)?, other)));
        let segment = near.min_by_key(|(size, _)| *size).map(|(_, it)| it).unwrap_or_else(|| {
            by_place.retain(|_, segments| {
                segments.retain(|segment| segment.strong_count() > 0);
                !segments.is_empty()
            });
            let segment = Arc::new(Segment { outline, file: Mutex::default() });
            by_place.entry(place).or_default().push(Arc::downgrade(&segment));
            segment
        });
        recent.retain(|other| !Arc::ptr_eq(other, &segment));
        recent.push_front(segment.clone());
        recent.truncate(RECENT);
        segment
    }
}
