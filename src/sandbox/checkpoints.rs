//! A sandbox's value under an id, to go back to or to fork.

use std::io;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::account::Account;
use super::files::blocking;
use super::handle::{new_id, now};
use super::node::Node;
use super::record::Flags;
use super::residence::Storing;
use super::saving::Saving;
use super::transfer::{Pieces, pieces};
use super::value::Value;
use super::{Belljar, Error, Limits, Page, Sandbox};
use crate::store::{Batch, Blob, Durability, Edit, Record, damaged};
use crate::vfs::{SavedTree, TarStream};

pub(super) const CHECKPOINT: &str = "checkpoint";
pub(crate) const MAX_CHECKPOINT_NAME: usize = 256;

/// What a checkpoint is to be like.
#[derive(Debug, Clone, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckpointOptions {
    /// The caller's own label, of up to 256 bytes. It need not be unique.
    pub name: Option<String>,
    /// Whether it holds contexts as well as files. By default it does.
    pub memory: Option<bool>,
}

/// A sandbox as it was. It is kept until it is deleted, whatever becomes of the sandbox.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Checkpoint {
    /// 128 random bits, in hexadecimal.
    pub id: String,
    /// The caller's own label.
    #[schema(required)]
    pub name: Option<String>,
    /// The sandbox that it was taken of.
    pub sandbox_id: String,
    /// Whether it holds contexts as well as files.
    pub memory: bool,
    /// Of names, modes, link targets and contents, wherever guests can write.
    pub files_hash: String,
    /// Of all that it holds, times and inode numbers included.
    pub state_hash: String,
    /// When it was taken.
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// How many background jobs were running. They went on, and are not in it.
    pub jobs_left_out: usize,
}

/// Part of the store's format, as JSON.
#[derive(Serialize, Deserialize)]
pub(super) struct Details {
    checkpoint: Checkpoint,
    /// These are for forks to take.
    pub limits: Limits,
    pub ancestor: String,
}

impl Sandbox {
    /// It is durable when this returns. A paused sandbox stays paused.
    ///
    /// # Errors
    /// [`Error::Busy`] if a call goes on for three more seconds, [`Error::QuotaExceeded`] if the account
    /// has no room for it, or a failure of the store.
    pub async fn checkpoint(&self, options: CheckpointOptions) -> Result<Checkpoint, Error> {
        if let Some(len) =
            options.name.as_ref().map(String::len).filter(|len| *len > MAX_CHECKPOINT_NAME)
        {
            return Err(Error::Invalid(format!(
                "name has {len} bytes; use at most {MAX_CHECKPOINT_NAME}"
            )));
        }
        let take = || async {
            let (admission, options) = (self.admit_alone("checkpointed").await?, options.clone());
            self.storing(move |storing| {
                let _admission = admission;
                storing.checkpoint(options)
            })
            .await
        };
        self.owner().with_room(take).await
    }

    /// What a checkpoint would hold. It lasts while its handle does.
    pub(super) async fn value_for_forks(&self) -> Result<Blob, Error> {
        let admission = self.admit_alone("forked").await?;
        self.storing(move |storing| {
            let _admission = admission;
            storing.copy_out(true, |batch, value, _| {
                Ok((value.clone().for_checkpoint().save(batch)?, Vec::new()))
            })
        })
        .await
    }

    /// Goes back to any of the account's checkpoints, which ends its background jobs. From one
    /// without memory, variables stay, and files that were opened earlier go stale.
    ///
    /// # Errors
    /// [`Error::NoCheckpoint`], [`Error::Invalid`] if it does not fit this sandbox's limits, or as
    /// for [`Self::pause`].
    pub async fn restore(&self, checkpoint: &str) -> Result<(), Error> {
        let (state, id) = (self.0.clone(), checkpoint.to_owned());
        let (root, details) =
            blocking(move || state.node.find_checkpoint(&state.account, &id)).await??;
        let admission = self.admit_alone("restored").await?;
        self.storing(move |storing| {
            let _admission = admission;
            storing.restore(root, details.checkpoint.memory)
        })
        .await
    }
}

impl Storing<'_> {
    fn checkpoint(
        &self,
        CheckpointOptions { name, memory }: CheckpointOptions,
    ) -> Result<Checkpoint, Error> {
        let (state, live, id) = (&self.0.0, self.0.standing().live.clone(), new_id()?);
        let jobs_left_out = live.map_or(0, |live| live.system.job_count());
        let memory = memory.unwrap_or(true);
        let add = |batch: &mut Batch, value: &Value, tree: &SavedTree| {
            let root = value.clone().for_checkpoint().save(batch)?;
            let checkpoint = Checkpoint {
                id,
                name,
                sandbox_id: state.id.clone(),
                memory,
                files_hash: tree.files_hash().to_string(),
                state_hash: root.hash().to_string(),
                created_at: now(),
                jobs_left_out,
            };
            let details = Details {
                checkpoint,
                limits: state.profile.limits,
                ancestor: state.profile.ancestor.clone(),
            };
            let edit = Edit::new(CHECKPOINT, &details.checkpoint.id, Some(root), &details);
            Ok((
                details.checkpoint,
                vec![edit.owned_by(&state.account.name).with_source(&state.id).within_cap()],
            ))
        };
        self.copy_out(memory, add)
    }

    fn restore(&self, root: Blob, has_memory: bool) -> Result<(), Error> {
        let (state, live) = (&self.0.0, self.0.standing().live.clone());
        let jobs = live.map_or(0, |live| live.system.job_count());
        let root = if has_memory {
            root
        } else {
            let (files, saving) = (Value::load(&root)?.files, Saving::whole(Durability::Written));
            let live = self.wake()?;
            live.save(&state.profile.env, saving, |batch, value, _| {
                let value = value.with_files(files, &live.system.tree.lock());
                Ok((value.save(batch)?, Vec::new()))
            })?
        };
        let flags = self.0.standing().flags;
        let flags = Flags { is_copy: has_memory, ended_jobs: flags.ended_jobs + jobs, ..flags };
        self.adopt(Some(root), flags, Durability::Synced).map(drop)
    }
}

impl Belljar {
    /// # Errors
    /// [`Error::NoCheckpoint`].
    pub async fn checkpoint(&self, id: &str) -> Result<Checkpoint, Error> {
        let (account, id) = (self.1.clone(), id.to_owned());
        self.in_store(move |node| Ok(node.find_checkpoint(&account, &id)?.1.checkpoint)).await
    }

    /// Up to `limit`, oldest first: of one sandbox, or of all. `after` is the `next` of the page before.
    ///
    /// # Errors
    /// [`Error::Invalid`] for any other `after`, or a failure of the store.
    pub async fn checkpoints(
        &self,
        sandbox_id: Option<&str>,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page<Checkpoint>, Error> {
        let checkpoint = |details: Details| details.checkpoint;
        self.page(CHECKPOINT, sandbox_id, after, limit, checkpoint).await
    }

    /// Sandboxes that were forked or restored from it are not affected.
    ///
    /// # Errors
    /// [`Error::NoCheckpoint`].
    pub async fn delete_checkpoint(&self, id: &str) -> Result<(), Error> {
        self.delete_record(CHECKPOINT, id, Error::NoCheckpoint).await
    }

    /// A checkpoint's `/home/user` as a tar archive, with paths that start from there.
    ///
    /// # Errors
    /// [`Error::NoCheckpoint`]. This or the stream fails if the store is damaged.
    pub async fn export_checkpoint(&self, id: &str) -> Result<Pieces, Error> {
        let (account, id) = (self.1.clone(), id.to_owned());
        let files =
            self.in_store(move |node| Ok(node.files_of(&node.find_checkpoint(&account, &id)?.0)?));
        let mut archive = TarStream::of_home(files.await?);
        pieces(move || Ok(archive.next_piece()?)).await
    }
}

impl Node {
    /// It blocks.
    pub fn find_checkpoint(&self, account: &Account, id: &str) -> Result<(Blob, Details), Error> {
        let found = self.blobs.record(CHECKPOINT, id)?.filter(|it| it.account == account.name);
        let Record { root, details, .. } = found.ok_or_else(|| Error::NoCheckpoint(id.into()))?;
        let root: io::Result<_> = root.ok_or_else(|| damaged("a checkpoint has no value"));
        Ok((root?, details))
    }
}
