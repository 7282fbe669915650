//! Large files that were hashed and compressed ahead of time, so that saving them is only a copy.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;

use super::blobs::Place;
use super::nodes::{Digest, encode};
use super::packs::{Framer, read_frame};
use super::{Blob, BlobStore, Durability, damaged};

const FRAMES: &str = "frames";
const INDEX: &str = "index";
const PIECE: u64 = 1 << 20;

/// A memory has at most 4 GiB, and the rest of a runtime is far less.
const MAX_PIECES: usize = 8192;
const MAX_FILES: usize = 64;

/// The root's payload: the name of each file, and how many of the links are its pieces.
type Contents = Vec<(String, usize)>;

/// A blob, and the length and the hash of its frame.
type Entry = (Digest, u32, [u8; 32]);

pub struct Parcel {
    /// Kept open, since its folder may be deleted.
    frames: File,
    /// In the order of `frames`. The root is last.
    index: Vec<Entry>,
}

impl Parcel {
    /// The hash depends on `label` and on the files' names and bytes, and on nothing else.
    pub fn write(label: &str, files: &[PathBuf], folder: &Path) -> io::Result<()> {
        let (mut out, mut framer) =
            (BufWriter::new(File::create(folder.join(FRAMES))?), Framer::new()?);
        let mut index = Vec::<Entry>::new();
        let mut add = |digest, bytes: &[u8]| {
            let frame = framer.frame(bytes)?;
            index.push((digest, frame.len() as u32, blake3::hash(&frame).into()));
            out.write_all(&frame).map(|()| digest)
        };
        let (mut contents, mut links) = (Contents::new(), Vec::new());
        for path in files {
            let file = File::open(path)?;
            let pieces = file.metadata()?.len().div_ceil(PIECE) as usize;
            for _ in 0..pieces {
                let mut piece = Vec::new();
                (&file).take(PIECE).read_to_end(&mut piece)?;
                links.push(add(Digest::of_leaf(&piece), &piece)?);
            }
            contents.push((path.file_name().unwrap_or_default().to_string_lossy().into(), pieces));
        }
        let root = encode(&links, &(label, contents));
        add(Digest::of_node(&root), &root)?;
        out.flush()?;
        std::fs::write(folder.join(INDEX), postcard::to_stdvec(&index).map_err(io::Error::other)?)
    }

    pub fn load(folder: &Path) -> io::Result<Self> {
        let index: Vec<Entry> =
            postcard::from_bytes(&std::fs::read(folder.join(INDEX))?).map_err(io::Error::other)?;
        let frames = File::open(folder.join(FRAMES))?;
        let len: u64 = index.iter().map(|(_, len, _)| u64::from(*len)).sum();
        if index.is_empty() || len != frames.metadata()?.len() {
            return Err(io::Error::other(format!("{FRAMES} does not match {INDEX}")));
        }
        Ok(Self { frames, index })
    }

    pub fn hash(&self) -> blake3::Hash {
        self.root().hash()
    }

    fn root(&self) -> Digest {
        self.index.last().expect("it has a root").0
    }

    /// Writes the files of a saved parcel into `folder`.
    pub fn unpack(root: &Blob, folder: &Path) -> io::Result<()> {
        let ((_label, contents), links) = root.open::<(String, Contents)>()?;
        if !is_possible(&contents, links.0.len()) {
            return Err(damaged("a saved runtime has the wrong shape"));
        }
        let folder = cap_std::fs::Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
        let mut pieces = links.0.iter();
        for (name, count) in contents {
            let mut file = folder.create(name)?;
            for piece in pieces.by_ref().take(count) {
                let bytes = piece.read()?;
                if bytes.len() as u64 > PIECE {
                    return Err(piece.digest().damaged());
                }
                file.write_all(&bytes)?;
            }
        }
        Ok(())
    }
}

/// Whether [`Parcel::write`] could have given these, with so many pieces in all.
fn is_possible(contents: &Contents, pieces: usize) -> bool {
    let mut names = HashSet::new();
    let is_plain = |name: &str| {
        Path::new(name).file_name() == Some(name.as_ref())
            && name.len() < 256
            && !name.contains('\0')
    };
    contents.len() <= MAX_FILES
        && pieces <= MAX_PIECES
        && contents.iter().map(|(_, count)| *count).try_fold(0, usize::checked_add) == Some(pieces)
        && contents.iter().all(|(name, _)| is_plain(name) && names.insert(name))
}

impl BlobStore {
    /// Copies in those of its blobs that the store lacks, or has only damaged.
    pub fn save_parcel(&self, parcel: &Parcel) -> io::Result<Blob> {
        let (archive, root) = (self.archive()?, self.handle(parcel.root()));
        let _one_copy = archive.copying_parcel.lock();
        if matches!(*root.place(), Place::Packed) {
            return Ok(root);
        }
        self.save(Durability::Written, CancellationToken::new(), |batch| {
            let mut offset = 0;
            for &(digest, len, ref hash) in &parcel.index {
                let blob = self.handle(digest);
                if !batch.has_frame(&blob, hash)? {
                    let frame = read_frame(&parcel.frames, offset, len)?;
                    if blake3::hash(&frame) != *hash {
                        return Err(io::Error::other(
                            "a runtime in the cache is damaged; remove the cache",
                        ));
                    }
                    batch.write_frame(&blob, &frame)?;
                }
                offset += u64::from(len);
            }
            Ok(((), Vec::new()))
        })?;
        *root.place() = Place::Packed;
        Ok(root)
    }
}
