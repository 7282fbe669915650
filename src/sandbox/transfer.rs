//! Moves file contents in and out of a sandbox, a piece at a time.

use std::io;
use std::pin::pin;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::files::blocking;
use super::lifetime::CallGuard;
use super::{Entry, Error, HomePath, Sandbox};
use crate::vfs::{CHUNK, Content, FsError, Ino, LastBlob, ROOT, Tree};

const PIECE: usize = 8 * CHUNK;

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
    pub stream: BoxStream<'static, Result<Bytes, Error>>,
}

impl Download {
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

/// A file being uploaded. It has no name until it is whole, so a failed upload leaves nothing.
struct Unnamed {
    sandbox: Sandbox,
    ino: Ino,
}

impl Drop for Unnamed {
    fn drop(&mut self) {
        if let Ok(mut tree) = self.sandbox.tree() {
            tree.close(self.ino);
        }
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
        HomePath::new(path)?;
        let _call = self.begin_call()?;
        let sandbox = self.clone();
        let begin = move |tree: &mut Tree, _: &str| {
            if options.size.is_some_and(|size| size > tree.free_bytes()) {
                return Err(FsError::DiskQuota);
            }
            Ok(Unnamed { sandbox, ino: tree.create_unnamed() })
        };
        let file = self.at_path(path, begin).await?;

        let (mut contents, ino, mut offset) = (pin!(contents), file.ino, 0);
        loop {
            let mut piece = Vec::new();
            let read = contents.as_mut().take(PIECE as u64).read_to_end(&mut piece).await;
            let len = read.map_err(|error| broken_off(path, &error))?;
            self.at_path(path, move |tree, _| tree.write(ino, offset, &piece)).await?;
            offset += len as u64;
            if len < PIECE {
                break;
            }
        }

        self.at_path(path, move |tree, path| {
            if options.keep_existing && tree.resolve(ROOT, path, false).is_ok() {
                return Err(FsError::Exists);
            }
            tree.settle()?;
            tree.publish(ino, path)?;
            options.mode.map_or(Ok(()), |mode| tree.set_mode(ino, mode))?;
            Ok(Entry::of(tree, ino, path.into()))
        })
        .await
    }

    /// Reads a regular file, following links. The sandbox lives until the stream is dropped.
    pub async fn download(&self, path: &str) -> Result<Download, Error> {
        let (home_path, call) = (HomePath::new(path)?, self.begin_call()?);
        let content = self
            .at_path(path, |tree, path| tree.content(tree.resolve(ROOT, path, true)?).cloned())
            .await?;
        let size = content.size();
        let reader = Reader { content, path: home_path, offset: 0, _call: call };
        let stream = stream::try_unfold(reader, async |reader| blocking(|| reader.next()).await?);
        Ok(Download { size, stream: stream.boxed() })
    }
}

fn broken_off(path: &str, error: &io::Error) -> Error {
    Error::Invalid(format!("the upload of {path} broke off, so nothing was written: {error}"))
}

struct Reader {
    content: Content,
    path: HomePath,
    offset: u64,
    _call: CallGuard,
}

impl Reader {
    fn next(mut self) -> Result<Option<(Bytes, Self)>, Error> {
        let mut piece = vec![0; (self.content.size() - self.offset).min(PIECE as u64) as usize];
        let read = self.content.read(self.offset, &mut piece, &mut LastBlob::default());
        self.offset += read.map_err(|error| self.path.error(FsError::host(error)))? as u64;
        Ok((!piece.is_empty()).then(|| (piece.into(), self)))
    }
}
