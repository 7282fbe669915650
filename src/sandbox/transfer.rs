//! Moves file contents in and out of a sandbox, a piece at a time.

use std::io;
use std::ops::Range;
use std::pin::pin;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::admission::{Call, Intent};
use super::files::blocking;
use super::hold::Hold;
use super::{Entry, Error, GuestPath, Sandbox};
use crate::vfs::{CHUNK, Content, FsError, FsResult, Ino, LastBlob, ROOT, Tree};

pub(super) const PIECE: usize = 8 * CHUNK;

/// Bytes as they are read.
pub type Pieces = BoxStream<'static, Result<Bytes, Error>>;

/// How to upload a file.
#[derive(Debug, Clone, Copy, Default)]
pub struct UploadOptions {
    /// Fail if the path is taken, and do not replace what is there.
    pub keep_existing: bool,
    /// The size, if it is known, so that a file which cannot fit is refused at once.
    pub size: Option<u64>,
    /// Permission bits. By default those of the file that it replaces, or else 0o644.
    pub mode: Option<u16>,
}

/// A file as it was at one moment, whatever has happened to it since.
pub struct Download {
    /// In bytes.
    pub size: u64,
    /// Its contents.
    pub stream: Pieces,
}

impl Download {
    /// Of as much of `range` as `content` has.
    pub(super) async fn of(
        content: Content,
        range: Range<u64>,
        explain: impl Fn(io::Error) -> Error + Send + 'static,
    ) -> Result<Self, Error> {
        let end = range.end.min(content.size());
        let mut offset = range.start.min(end);
        let size = end - offset;
        let read = move || {
            let mut piece = vec![0; (end - offset).min(PIECE as u64) as usize];
            offset += content
                .read(offset, &mut piece, &mut LastBlob::default())
                .map_err(&explain)? as u64;
            Ok(piece)
        };
        Ok(Self { size, stream: pieces(read).await? })
    }

    /// Reads it all.
    ///
    /// # Errors
    /// If the host cannot read its storage.
    pub async fn into_bytes(self) -> Result<Vec<u8>, Error> {
        let append = async |mut all: Vec<u8>, piece: Bytes| {
            all.extend_from_slice(&piece);
            Ok(all)
        };
        self.stream.try_fold(Vec::new(), append).await
    }
}

/// Its file has no name until it is whole, so a failed upload leaves nothing.
struct Upload {
    file: Hold,
    call: Call,
    path: GuestPath,
}

impl Upload {
    /// It goes with the work, so its file outlasts that even if this future is dropped.
    async fn step<T: Send + 'static>(
        self,
        work: impl FnOnce(&mut Tree, Ino, &str) -> FsResult<T> + Send + 'static,
    ) -> Result<(T, Self), Error> {
        blocking(move || {
            let done = work(&mut *self.call.tree()?, self.file.ino, self.path.as_str());
            done.map_err(|cause| self.path.error(cause)).map(|done| (done, self))
        })
        .await?
    }
}

/// Paths and errors are as for [`Self::stat`].
impl Sandbox {
    /// [`Self::upload`] from memory.
    pub async fn write_file(&self, path: &str, contents: impl AsRef<[u8]>) -> Result<Entry, Error> {
        self.upload(path, contents.as_ref(), UploadOptions::default()).await
    }

    /// [`Self::download`] into memory.
    pub async fn read_file(&self, path: &str) -> Result<Vec<u8>, Error> {
        self.download(path).await?.into_bytes().await
    }

    /// Writes a whole file or nothing, making its folders as needed. Until it is whole, both it
    /// and any file that it replaces count against `limits.disk`.
    pub async fn upload(
        &self,
        path: &str,
        contents: impl AsyncRead,
        options: UploadOptions,
    ) -> Result<Entry, Error> {
        self.upload_to(GuestPath::at_home(path)?, contents, options).await
    }

    pub(crate) async fn upload_to(
        &self,
        path: GuestPath,
        contents: impl AsyncRead,
        options: UploadOptions,
    ) -> Result<Entry, Error> {
        // For the room that this may find. Whether the file fits is the tree's to say.
        let _ = self.owner().need_room().await;
        let call = self.begin(Intent::Change).await?;
        call.advance_clock();
        let shared = call.live.system.tree.clone();
        let begin = move |tree: &mut Tree, _: &str| {
            if options.size.is_some_and(|size| size > tree.free_bytes()) {
                return Err(FsError::DiskQuota);
            }
            tree.check_growth(options.size.unwrap_or(0), 1)?;
            Ok(Hold { tree: shared, ino: tree.create_unnamed() })
        };
        let (file, call) = call.at_path(path.clone(), begin).await?;
        let mut upload = Upload { file, call, path };

        let (mut contents, mut offset) = (pin!(contents), 0);
        loop {
            let mut piece = Vec::new();
            let read = contents.as_mut().take(PIECE as u64).read_to_end(&mut piece).await;
            let len = read.map_err(|error| broken_off(&upload.path, &error))?;
            ((), upload) = upload.step(move |tree, ino, _| tree.write(ino, offset, &piece)).await?;
            offset += len as u64;
            if len < PIECE {
                break;
            }
        }

        let publish = move |tree: &mut Tree, ino, path: &str| {
            if options.keep_existing && tree.resolve(ROOT, path, false).is_ok() {
                return Err(FsError::Exists);
            }
            tree.settle()?;
            tree.publish(ino, path)?;
            options.mode.map_or(Ok(()), |mode| tree.set_mode(ino, mode))?;
            Ok(Entry::of(tree, ino, path.into()))
        };
        let (entry, Upload { file, call, .. }) = upload.step(publish).await?;
        drop(file);
        call.finish(None).await.saved.map(|()| entry)
    }

    /// Reads a regular file, following links. The sandbox lives until the stream is dropped.
    pub async fn download(&self, path: &str) -> Result<Download, Error> {
        self.download_from(GuestPath::at_home(path)?).await
    }

    pub(crate) async fn download_from(&self, path: GuestPath) -> Result<Download, Error> {
        let alive = self.hold()?;
        let content = self.content_at(&path).await?;
        let explain = move |error| {
            let _alive = &alive;
            path.error(FsError::host(error))
        };
        Download::of(content, 0..u64::MAX, explain).await
    }

    pub(super) async fn content_at(&self, path: &GuestPath) -> Result<Content, Error> {
        self.anywhere(Intent::Read, path.clone(), |tree, path| copy_content(tree, path)).await
    }
}

pub(super) fn copy_content(tree: &Tree, path: &str) -> FsResult<Content> {
    tree.content(tree.resolve(ROOT, path, true)?).cloned()
}

fn broken_off(path: &GuestPath, error: &io::Error) -> Error {
    Error::Invalid(format!("the upload of {path} broke off, so nothing was written: {error}"))
}

/// Streams what `read` gives, until that is nothing. The first piece is read at once, so that most
/// damage is reported before a reply has begun.
pub(super) async fn pieces(
    read: impl FnMut() -> Result<Vec<u8>, Error> + Send + 'static,
) -> Result<Pieces, Error> {
    let next = async |mut read: Box<dyn FnMut() -> Result<Vec<u8>, Error> + Send>| {
        let (piece, read) = blocking(move || (read(), read)).await?;
        Ok(Some(piece?).filter(|piece| !piece.is_empty()).map(|piece| (Bytes::from(piece), read)))
    };
    let Some((first, read)) = next(Box::new(read)).await? else {
        return Ok(stream::empty().boxed());
    };
    Ok(stream::iter([Ok(first)]).chain(stream::try_unfold(read, next)).boxed())
}
