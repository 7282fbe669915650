//! Reads many blobs in a row. Those that were saved together share a pack, which is opened once.

use std::fs::File;
use std::io;
use std::sync::Arc;

use super::Blob;
use super::archive::Archive;
use super::blobs::Place;
use super::packs::{Location, PackId, read_frame, unframe};

struct Reading {
    archive: Arc<Archive>,
    last_pack: Option<(PackId, File)>,
}

impl Blob {
    /// [`Self::read`] for each of a node's links. A save need not then read them again to trust them.
    pub fn read_each<'a>(
        blobs: &'a [&Self],
    ) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>> + use<'a>> {
        let archive = blobs.first().map(|blob| blob.store().archive()).transpose()?;
        let digests = blobs.iter().map(|blob| blob.digest());
        let locations = archive.as_ref().map(|it| it.locate_each(digests)).transpose()?;
        let mut reading = archive.map(|archive| Reading { archive, last_pack: None });
        Ok(blobs.iter().zip(locations.into_iter().flatten()).map(move |(blob, location)| {
            let read = reading.as_mut().zip(location).and_then(|(it, at)| it.read(blob, at));
            // That finds one that collection has moved, and explains one that is damaged.
            read.map_or_else(|| blob.read(), Ok)
        }))
    }
}

impl Reading {
    fn read(&mut self, blob: &Blob, Location { pack, offset, len }: Location) -> Option<Vec<u8>> {
        if self.last_pack.as_ref().is_none_or(|(last, _)| *last != pack) {
            self.last_pack = Some((pack, self.archive.packs.open(pack.name()).ok()?.into_std()));
        }
        let frame = read_frame(&self.last_pack.as_ref()?.1, offset, len).ok()?;
        unframe(blob.digest(), &frame).ok().inspect(|_| *blob.place() = Place::Packed)
    }
}
