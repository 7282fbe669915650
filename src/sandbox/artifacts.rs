//! Copies of single files that never change, and last for a set time whatever becomes of their sandbox.

use std::io;
use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use super::error::number;
use super::files::blocking;
use super::handle::{new_id, now};
use super::{Belljar, Download, Error, GuestPath, Page, Sandbox};
use crate::store::{Batch, Blob, Durability, Edit, Links, List, Record};
use crate::vfs::{Content, FsError};

const ARTIFACT: &str = "artifact";

/// How many seconds an artifact lasts: more than 0, and at most a year.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(try_from = "f64")]
#[schema(value_type = f64)]
pub struct ExpiresIn(Duration);

impl ExpiresIn {
    pub(crate) const MOST_SECONDS: u32 = 365 * 86_400;
}

impl Default for ExpiresIn {
    fn default() -> Self {
        Self(Duration::from_hours(24))
    }
}

impl TryFrom<f64> for ExpiresIn {
    type Error = Error;

    fn try_from(seconds: f64) -> Result<Self, Error> {
        if !(seconds > 0.0 && seconds <= Self::MOST_SECONDS.into()) {
            return Err(Error::Invalid(format!(
                "expires_in is {}; use more than 0 and at most {} seconds, which is a year",
                number(seconds),
                Self::MOST_SECONDS
            )));
        }
        Ok(Self(Duration::from_millis((seconds * 1000.0).ceil() as u64)))
    }
}

/// A published file. As JSON, it is also part of the store's format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = ArtifactDetails)]
#[non_exhaustive]
pub struct Artifact {
    /// 128 random bits, in hexadecimal. Whoever has it can download the file.
    pub id: String,
    /// The last part of the file's path.
    pub name: String,
    /// In bytes.
    pub size: u64,
    /// The sandbox that it came from.
    pub sandbox_id: String,
    /// When it was published.
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// When it can no longer be had.
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
}

impl Sandbox {
    /// Copies a regular file as it is now, following links. The copy is durable when this returns.
    ///
    /// # Errors
    /// As for [`Self::stat`], [`Error::QuotaExceeded`] if the account has no room for it, or a
    /// failure of the store.
    pub async fn publish(&self, path: &str, expires_in: ExpiresIn) -> Result<Artifact, Error> {
        let (path, _alive) = (GuestPath::at_home(path)?, self.hold()?);
        let content = self.content_at(&path).await.map_err(|error| match error {
            Error::File { path, cause: FsError::IsDirectory } => Error::Invalid(format!(
                "{path} is a folder; pack it with tar or zip, and publish that file"
            )),
            Error::File { path, cause: FsError::Invalid } => {
                Error::Invalid(format!("{path} is not a regular file"))
            }
            other => other,
        })?;
        let keep = || self.keep_artifact(path.name().into(), content.clone(), expires_in);
        self.owner().with_room(keep).await
    }

    async fn keep_artifact(
        &self,
        name: String,
        content: Content,
        expires_in: ExpiresIn,
    ) -> Result<Artifact, Error> {
        let (id, sandbox_id, state) = (new_id()?, self.id().to_owned(), self.0.clone());
        let saved = blocking(move || {
            state.node.blobs.save(Durability::Synced, CancellationToken::new(), |batch| {
                let root = save_content(batch, &content)?;
                let (size, created_at) = (content.size(), now());
                let expires_at = created_at + expires_in.0;
                let artifact = Artifact { id, name, size, sandbox_id, created_at, expires_at };
                let edit = Edit::new(ARTIFACT, &artifact.id, Some(root), &artifact)
                    .owned_by(&state.account.name);
                let edit = edit.with_source(&artifact.sandbox_id).expiring_at(expires_at);
                Ok((artifact, vec![edit.within_cap()]))
            })
        });
        Ok(saved.await??)
    }
}

pub(super) fn save_content(batch: &mut Batch, content: &Content) -> io::Result<Blob> {
    let (mut links, chunks) = (Links::default(), content.saved(batch)?.blobs());
    let chunks = links.add_list(batch, &chunks)?;
    batch.node(&(content.size(), chunks), links)
}

pub(super) fn open_content(root: &Blob) -> io::Result<Content> {
    let ((size, chunks), links) = root.open::<(u64, List)>()?;
    Content::from_blobs(size, links.list(&chunks)?)
}

impl Belljar {
    /// # Errors
    /// [`Error::NoArtifact`], or [`Error::Expired`].
    pub async fn artifact(&self, id: &str) -> Result<Artifact, Error> {
        Ok(self.find_artifact(id, Some(self.account().into())).await?.0)
    }

    /// [`Self::artifact`], whichever account published it.
    ///
    /// # Errors
    /// As for that.
    pub async fn anyones_artifact(&self, id: &str) -> Result<Artifact, Error> {
        Ok(self.find_artifact(id, None).await?.0)
    }

    /// Up to `limit` that have not expired, oldest first. Arguments and errors are as for
    /// [`Self::checkpoints`].
    pub async fn artifacts(
        &self,
        sandbox_id: Option<&str>,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page<Artifact>, Error> {
        self.page(ARTIFACT, sandbox_id, after, limit, |artifact: Artifact| artifact).await
    }

    /// Reads it, or as much of `range` as it has, whichever account published it.
    ///
    /// # Errors
    /// As for [`Self::artifact`]. This or the stream fails if the store is damaged.
    pub async fn download_artifact(
        &self,
        id: &str,
        range: Option<Range<u64>>,
    ) -> Result<Download, Error> {
        let (_, root) = self.find_artifact(id, None).await?;
        let content = blocking(move || open_content(&root));
        Download::of(content.await??, range.unwrap_or(0..u64::MAX), Error::from).await
    }

    /// # Errors
    /// [`Error::NoArtifact`].
    pub async fn delete_artifact(&self, id: &str) -> Result<(), Error> {
        self.delete_record(ARTIFACT, id, Error::NoArtifact).await
    }

    async fn find_artifact(
        &self,
        id: &str,
        account: Option<String>,
    ) -> Result<(Artifact, Blob), Error> {
        let id = id.to_owned();
        self.in_store(move |node| {
            let found = node.blobs.record::<Artifact>(ARTIFACT, &id)?;
            let found = found.filter(|it| account.is_none_or(|account| it.account == account));
            let Record { root, details, .. } = found.ok_or(Error::NoArtifact(id))?;
            let root = root
                .filter(|_| now() < details.expires_at)
                .ok_or(Error::Expired(details.expires_at))?;
            Ok((details, root))
        })
        .await
    }
}
