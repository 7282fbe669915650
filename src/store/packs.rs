//! Files of blobs, each a zstd frame, end to end. One `fsync` makes thousands of them durable.
//!
//! Invariant: a pack is never written again once the database names it.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;

use cap_std::fs::Dir;
use zstd::bulk::{Compressor, Decompressor};

use super::nodes::Digest;

/// Checked before anything is allocated. The largest that we write is a few megabytes.
const MAX_BLOB: usize = 64 << 20;

/// A pack is closed at this size, which bounds what collection rewrites at a time.
const FULL_PACK: u64 = 64 << 20;

const LEVEL: i32 = 1;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct PackId(pub [u8; 16]);

#[derive(Clone, Copy)]
pub(super) struct Location {
    pub pack: PackId,
    pub offset: u64,
    pub len: u32,
}

/// Packs that the database does not yet name. Dropping this removes them.
pub(super) struct NewPacks {
    folder: Dir,
    is_durable: bool,
    last: Option<BufWriter<File>>,
    /// With their sizes.
    pub packs: Vec<(PackId, u64)>,
    pub blobs: Vec<([u8; 32], Location)>,
}

impl PackId {
    pub fn name(self) -> String {
        hex::encode(self.0)
    }

    pub fn from_name(name: &str) -> Option<Self> {
        hex::FromHex::from_hex(name).ok().map(Self)
    }
}

impl NewPacks {
    pub fn new(folder: &Dir, is_durable: bool) -> io::Result<Self> {
        let folder = folder.try_clone()?;
        Ok(Self { folder, is_durable, last: None, packs: Vec::new(), blobs: Vec::new() })
    }

    pub fn append(&mut self, hash: [u8; 32], frame: &[u8]) -> io::Result<()> {
        if self.packs.last().is_none_or(|(_, size)| *size >= FULL_PACK) {
            self.close_last()?;
            let mut id = PackId([0; 16]);
            getrandom::fill(&mut id.0).map_err(|error| io::Error::other(error.to_string()))?;
            self.last = Some(BufWriter::new(self.folder.create(id.name())?.into_std()));
            self.packs.push((id, 0));
        }
        let (file, (pack, size)) = self.last.as_mut().zip(self.packs.last_mut()).expect("is open");
        file.write_all(frame)?;
        self.blobs.push((hash, Location { pack: *pack, offset: *size, len: frame.len() as u32 }));
        *size += frame.len() as u64;
        Ok(())
    }

    /// After this they survive a power cut.
    pub fn finish(&mut self) -> io::Result<()> {
        self.close_last()?;
        if self.is_durable && !self.packs.is_empty() {
            self.folder.open(".")?.sync_all()?;
        }
        Ok(())
    }

    fn close_last(&mut self) -> io::Result<()> {
        let Some(file) = self.last.take() else { return Ok(()) };
        let file = file.into_inner()?;
        if self.is_durable { file.sync_data() } else { Ok(()) }
    }
}

impl Drop for NewPacks {
    fn drop(&mut self) {
        for (pack, _) in &self.packs {
            // What is left is swept when the store is next opened.
            let _ = self.folder.remove_file(pack.name());
        }
    }
}

pub(super) struct Framer(Compressor<'static>);

impl Framer {
    pub fn new() -> io::Result<Self> {
        Compressor::new(LEVEL).map(Self)
    }

    pub fn frame(&mut self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        if bytes.len() > MAX_BLOB {
            return Err(io::Error::other(format!("a blob of {} bytes is too large", bytes.len())));
        }
        self.0.compress(bytes)
    }
}

pub(super) fn read_frame(file: &File, offset: u64, len: u32) -> io::Result<Vec<u8>> {
    if len as usize > zstd::zstd_safe::compress_bound(MAX_BLOB) {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut frame = vec![0; len as usize];
    file.read_exact_at(&mut frame, offset)?;
    Ok(frame)
}

pub(super) fn unframe(digest: Digest, frame: &[u8]) -> io::Result<Vec<u8>> {
    let size = zstd::zstd_safe::get_frame_content_size(frame).ok().flatten();
    let size = size.filter(|size| *size <= MAX_BLOB as u64).ok_or_else(|| digest.damaged())?;
    thread_local! {
        // Making one asks the processor what it can do, which is slow in a virtual machine.
        static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
    }
    let bytes = DECOMPRESSOR.with_borrow_mut(|it| it.decompress(frame, size as usize));
    digest.check(bytes.map_err(|_| digest.damaged())?)
}
