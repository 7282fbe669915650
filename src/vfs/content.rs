//! A file's bytes, as chunks that are shared between copies and may live on disk.
//!
//! Invariant: no chunk holds a byte past the file's size, and whatever no chunk holds is zero. A
//! stored chunk never ends in a zero, so equal files are stored alike however they were written.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::store::{Batch, Blob, BlobStore, damaged};

pub const CHUNK: usize = 64 * 1024;

/// Smaller chunks stay in RAM, where they cost no more than the record of a blob would.
const WORTH_STORING: usize = 512;

#[derive(Clone, Default)]
pub struct Content {
    size: u64,
    /// By position, in order. Those that were never written to are left out, and so cost nothing.
    chunks: Vec<(u64, Chunk)>,
}

#[derive(Clone)]
enum Chunk {
    Hole,
    Resident(Arc<Vec<u8>>),
    Stored(Blob),
    Packed { pack: Arc<File>, offset: u64, len: u32 },
}

/// The blob read last, so that small sequential reads load and verify it once.
#[derive(Default)]
pub struct LastBlob(Option<(blake3::Hash, Vec<u8>)>);

impl LastBlob {
    fn load(&mut self, blob: &Blob) -> io::Result<&[u8]> {
        let loaded = match self.0.take() {
            Some(loaded) if loaded.0 == blob.hash() => loaded,
            _ => (blob.hash(), blob.read()?),
        };
        Ok(&self.0.insert(loaded).1)
    }
}

impl Content {
    pub(super) const EMPTY: &Self = &Self { size: 0, chunks: Vec::new() };

    /// The `size` bytes at `offset` in a file that never changes.
    pub(super) fn packed(pack: &Arc<File>, offset: u64, size: u64) -> Self {
        let chunks = (0..size).step_by(CHUNK).map(|start| Chunk::Packed {
            pack: pack.clone(),
            offset: offset + start,
            len: (size - start).min(CHUNK as u64) as u32,
        });
        Self { size, chunks: (0..).zip(chunks).collect() }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Where the chunk at `position` is in the list, or else where it would go.
    fn find(&self, position: u64) -> Result<usize, usize> {
        self.chunks.binary_search_by_key(&position, |(position, _)| *position)
    }

    /// Fills `buffer` as far as the file goes, and returns how far that is.
    pub fn read(&self, offset: u64, buffer: &mut [u8], last: &mut LastBlob) -> io::Result<usize> {
        let len = self.size.saturating_sub(offset).min(buffer.len() as u64) as usize;
        for (position, start, span) in pieces(offset, len) {
            let chunk = self.find(position).map_or(&Chunk::Hole, |index| &self.chunks[index].1);
            chunk.read(start, &mut buffer[span], last)?;
        }
        Ok(len)
    }

    /// Returns how many more bytes are now held in RAM.
    pub(super) fn write(&mut self, offset: u64, data: &[u8]) -> io::Result<usize> {
        let mut now_resident = 0;
        for (position, start, span) in pieces(offset, data.len()) {
            let index = self.find(position).unwrap_or_else(|index| {
                self.chunks.insert(index, (position, Chunk::Hole));
                index
            });
            let chunk = &mut self.chunks[index].1;
            if span.len() == CHUNK {
                *chunk = Chunk::Hole;
            }
            let was_resident = chunk.resident_len();
            let bytes = chunk.make_mut()?;
            let end = start + span.len();
            bytes.resize(bytes.len().max(end), 0);
            self.size = self.size.max(offset + span.end as u64);
            bytes[start..end].copy_from_slice(&data[span]);
            now_resident += bytes.len() - was_resident;
        }
        Ok(now_resident)
    }

    pub(super) fn resize(&mut self, size: u64) -> io::Result<()> {
        let (whole, rest) = (size / CHUNK as u64, (size % CHUNK as u64) as usize);
        if size < self.size {
            if let Some(index) = self.find(whole).ok().filter(|_| rest > 0) {
                let bytes = self.chunks[index].1.make_mut()?;
                bytes.truncate(rest);
                bytes.shrink_to_fit();
            }
            let (Ok(kept) | Err(kept)) = self.find(whole + u64::from(rest > 0));
            self.chunks.truncate(kept);
            self.chunks.shrink_to_fit();
        }
        self.size = size;
        Ok(())
    }

    pub(super) fn move_to(&mut self, store: &BlobStore) -> io::Result<()> {
        for (_, chunk) in &mut self.chunks {
            if let Chunk::Resident(bytes) = chunk
                && bytes.len() >= WORTH_STORING
            {
                *chunk = Chunk::stored(bytes, |bytes| store.put(bytes))?;
            }
        }
        Ok(())
    }

    /// The same bytes, with every chunk a blob or a hole.
    pub fn saved(&self, batch: &mut Batch) -> io::Result<Self> {
        let mut save = |chunk: &Chunk| match chunk {
            Chunk::Hole | Chunk::Stored(_) => Ok(chunk.clone()),
            Chunk::Resident(bytes) => Chunk::stored(bytes, |bytes| batch.leaf(bytes)),
            Chunk::Packed { len, .. } => {
                let mut bytes = vec![0; *len as usize];
                chunk.read(0, &mut bytes, &mut LastBlob::default())?;
                Chunk::stored(&bytes, |bytes| batch.leaf(bytes))
            }
        };
        let chunks = self.chunks.iter().map(|(position, chunk)| Ok((*position, save(chunk)?)));
        Ok(Self { size: self.size, chunks: chunks.collect::<io::Result<_>>()? })
    }

    /// The chunks that are blobs, by position.
    pub fn blobs(&self) -> Vec<(u64, Blob)> {
        let stored = self.chunks.iter().filter_map(|(position, chunk)| match chunk {
            Chunk::Stored(blob) => Some((*position, blob.clone())),
            _ => None,
        });
        stored.collect()
    }

    pub fn from_blobs(size: u64, blobs: Vec<(u64, Blob)>) -> io::Result<Self> {
        let is_within = blobs.last().is_none_or(|last| last.0 < size.div_ceil(CHUNK as u64));
        if !is_within || !blobs.is_sorted_by(|a, b| a.0 < b.0) {
            return Err(damaged("a file has a chunk out of place"));
        }
        let chunks = blobs.into_iter().map(|(position, blob)| (position, Chunk::Stored(blob)));
        Ok(Self { size, chunks: chunks.collect() })
    }

    /// `bytes` fit one chunk.
    pub(super) fn from_bytes(bytes: Vec<u8>) -> Self {
        Self { size: bytes.len() as u64, chunks: vec![(0, Chunk::Resident(Arc::new(bytes)))] }
    }

    pub(super) fn to_vec(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.size as usize];
        self.read(0, &mut bytes, &mut LastBlob::default()).map(|_| bytes)
    }

    #[cfg(test)]
    pub(super) fn resident_len(&self) -> usize {
        self.chunks.iter().map(|(_, chunk)| chunk.resident_len()).sum()
    }
}

impl Chunk {
    fn stored(bytes: &[u8], store: impl FnOnce(&[u8]) -> io::Result<Blob>) -> io::Result<Self> {
        match bytes.iter().rposition(|byte| *byte != 0) {
            Some(last) => store(&bytes[..=last]).map(Self::Stored),
            None => Ok(Self::Hole),
        }
    }

    fn resident_len(&self) -> usize {
        match self {
            Self::Resident(bytes) => bytes.len(),
            _ => 0,
        }
    }

    fn read(&self, start: usize, buffer: &mut [u8], last: &mut LastBlob) -> io::Result<()> {
        let held: &[u8] = match self {
            Self::Hole => &[],
            Self::Resident(bytes) => bytes,
            Self::Stored(blob) => last.load(blob)?,
            Self::Packed { pack, offset, len } => {
                let filled = (*len as usize).saturating_sub(start).min(buffer.len());
                buffer[filled..].fill(0);
                return pack.read_exact_at(&mut buffer[..filled], offset + start as u64);
            }
        };
        let held = held.get(start..).unwrap_or_default();
        let filled = held.len().min(buffer.len());
        buffer[..filled].copy_from_slice(&held[..filled]);
        buffer[filled..].fill(0);
        Ok(())
    }

    fn make_mut(&mut self) -> io::Result<&mut Vec<u8>> {
        match self {
            Self::Hole => *self = Self::Resident(Arc::default()),
            Self::Stored(blob) => *self = Self::Resident(Arc::new(blob.read()?)),
            Self::Resident(_) | Self::Packed { .. } => {}
        }
        match self {
            Self::Resident(bytes) => Ok(Arc::make_mut(bytes)),
            _ => Err(io::ErrorKind::ReadOnlyFilesystem.into()),
        }
    }
}

/// Splits `len` bytes at `offset` into (chunk, start within it, span of the caller's buffer).
fn pieces(offset: u64, len: usize) -> impl Iterator<Item = (u64, usize, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        (done < len).then(|| {
            let position = offset + done as u64;
            let start = (position % CHUNK as u64) as usize;
            let span = done..len.min(done + CHUNK - start);
            done = span.end;
            (position / CHUNK as u64, start, span)
        })
    })
}
