//! Looks at and arranges a sandbox's files. Without a seed, these calls never wait for running cells.

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::admission::{Call, Intent};
use super::handle::timestamp;
use super::{Error, GuestPath, Sandbox};
use crate::guest::executor;
use crate::vfs::{FileType, FsResult, Ino, ROOT, Tree};

/// A file, folder or link.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct Entry {
    /// The last part of its path.
    pub name: String,
    /// Absolute.
    pub path: String,
    /// What it is.
    #[serde(rename = "type")]
    pub kind: EntryType,
    /// In bytes, and 0 for a folder.
    pub size: u64,
    /// Its permission bits.
    pub mode: u16,
    /// When its contents last changed.
    #[schema(value_type = String, format = DateTime)]
    pub modified_at: Timestamp,
    /// Where a link points.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
}

/// What an entry is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum EntryType {
    /// A regular file.
    File,
    /// A folder.
    Directory,
    /// A symbolic link.
    Symlink,
    /// A named pipe, which has no contents.
    Fifo,
}

impl Entry {
    pub(super) fn at(tree: &Tree, path: &str) -> FsResult<Self> {
        Ok(Self::of(tree, tree.resolve(ROOT, path, false)?, path.into()))
    }

    pub(super) fn under(
        tree: &Tree,
        path: &str,
        after: Option<String>,
        limit: usize,
    ) -> FsResult<Vec<Self>> {
        let entries = tree.entries(tree.resolve(ROOT, path, true)?, after.as_deref())?.take(limit);
        Ok(entries.map(|(name, ino)| Self::of(tree, ino, format!("{path}/{name}"))).collect())
    }

    pub(super) fn of(tree: &Tree, ino: Ino, path: String) -> Self {
        let stat = tree.stat(ino);
        Self {
            name: path.rsplit('/').next().unwrap_or_default().into(),
            path,
            kind: match stat.file_type {
                FileType::Directory => EntryType::Directory,
                FileType::Symlink => EntryType::Symlink,
                FileType::Fifo => EntryType::Fifo,
                FileType::File | FileType::Device(_) => EntryType::File,
            },
            size: stat.size,
            mode: stat.mode,
            modified_at: timestamp(stat.modified),
            target: tree.read_link(ino).ok().map(|target| target.to_string()),
        }
    }
}

/// Paths are absolute or start from `/home/user`, and must lie under it: see [`HomePath`](super::HomePath).
///
/// # Errors
/// Each call fails with [`Error::Invalid`] for any other path, or with [`Error::File`].
impl Sandbox {
    /// Describes what is at `path`. A link is described, not followed.
    pub async fn stat(&self, path: &str) -> Result<Entry, Error> {
        self.at_path(Intent::Read, path, |tree, path| Entry::at(tree, path)).await
    }

    /// Up to `limit` entries of a folder, in order of name, from the first one past `after`.
    pub async fn list(
        &self,
        path: &str,
        after: Option<String>,
        limit: usize,
    ) -> Result<Vec<Entry>, Error> {
        self.at_path(Intent::Read, path, move |tree, path| Entry::under(tree, path, after, limit))
            .await
    }

    /// Removes a file, a link, or a folder with all that it holds.
    pub async fn remove(&self, path: &str) -> Result<(), Error> {
        self.at_path(Intent::Change, path, Tree::remove_all).await
    }

    /// Makes a folder and any of its parents that are missing.
    pub async fn create_folder(&self, path: &str) -> Result<(), Error> {
        self.at_path(Intent::Change, path, |tree, path| tree.create_directories(path).map(drop))
            .await
    }

    /// Makes a symbolic link, which can only ever lead to something inside the sandbox.
    pub async fn create_symlink(&self, path: &str, target: String) -> Result<(), Error> {
        self.at_path(Intent::Change, path, move |tree, path| tree.symlink(&target, ROOT, path))
            .await
    }

    async fn at_path<T: Send + 'static>(
        &self,
        intent: Intent,
        path: &str,
        operation: impl FnOnce(&mut Tree, &str) -> FsResult<T> + Send + 'static,
    ) -> Result<T, Error> {
        self.anywhere(intent, GuestPath::at_home(path)?, operation).await
    }

    pub(super) async fn anywhere<T: Send + 'static>(
        &self,
        intent: Intent,
        path: GuestPath,
        operation: impl FnOnce(&mut Tree, &str) -> FsResult<T> + Send + 'static,
    ) -> Result<T, Error> {
        let mut call = self.begin(intent).await?;
        if intent == Intent::Change {
            call.advance_clock();
        } else if call.live.may_lack_runtimes() {
            call = call.mount_what_is_needed(path.clone()).await?;
        }
        let (done, call) = call.at_path(path, operation).await?;
        call.finish(None).await.saved.map(|()| done)
    }
}

impl Call {
    /// A sandbox is loaded without its runtimes' folders, and a link may lead into one.
    async fn mount_what_is_needed(self, path: GuestPath) -> Result<Self, Error> {
        let check = |tree: &mut Tree, path: &str| Ok(tree.leads_into_system(path));
        let (is_needed, call) = self.at_path(path, check).await?;
        if is_needed {
            call.live.mount_runtimes().await?;
        }
        Ok(call)
    }

    /// The call goes with the work, which therefore ends before it even if this future is dropped.
    pub async fn at_path<T: Send + 'static>(
        self,
        path: GuestPath,
        operation: impl FnOnce(&mut Tree, &str) -> FsResult<T> + Send + 'static,
    ) -> Result<(T, Self), Error> {
        blocking(move || {
            let done = operation(&mut *self.tree()?, path.as_str());
            done.map(|done| (done, self)).map_err(|cause| path.error(cause))
        })
        .await?
    }
}

/// The tree may be waiting on the disk, so its work is kept off callers' threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    let span = tracing::Span::current();
    let done = executor().spawn_blocking(move || span.in_scope(work)).await;
    // A panic's own text may quote a guest.
    done.map_err(|_| Error::Host("a call panicked".into()))
}
