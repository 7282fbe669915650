//! Files that are sent before it is known which sandbox they are for.

use std::pin::pin;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::sync::CancellationToken;

use super::artifacts::{open_content, save_content};
use super::files::blocking;
use super::handle::{after, new_id, now};
use super::node::Node;
use super::transfer::PIECE;
use super::{Belljar, Download, Error};
use crate::store::{Durability, Edit, Record};
use crate::vfs::{Clock, Content, FsError, Quota, Tree};

const STAGED: &str = "staged";
const LIFE: Duration = Duration::from_hours(1);
const MAX_SIZE: u64 = 100 << 20;

/// Part of the store's format, as JSON. The record has no root until the file has come.
#[derive(Serialize, Deserialize)]
struct Staged {
    expires_at: Timestamp,
}

impl Belljar {
    /// Gives an id with which anyone can send one file, within the hour.
    pub(crate) async fn expect_file(&self) -> Result<String, Error> {
        self.need_room().await?;
        let (id, expires_at) = (new_id()?, after(LIFE));
        let edit = Edit::new(STAGED, &id, None, &Staged { expires_at });
        let edit = edit.owned_by(self.account()).expiring_at(expires_at);
        self.in_store(move |node| Ok(node.blobs.put_record(&edit, Durability::Written)?)).await?;
        Ok(id)
    }

    /// Whichever account expects it. `size` is known if the sender has said. A retry replaces an
    /// attempt that is still under way, whose connection may be dead.
    pub(crate) async fn receive_file(
        &self,
        id: &str,
        size: Option<u64>,
        contents: impl AsyncRead,
    ) -> Result<(), Error> {
        let too_large = || Error::TooLarge(format!("the file has over {MAX_SIZE} bytes"));
        let replaced = || Error::Invalid("a later upload to this URL has taken its place".into());
        let (claim, id) = (self.claim(format!("upload {id}")).await, id.to_owned());
        let Record { id, account, .. } = self.in_store(move |node| node.find_awaited(&id)).await?;
        let owner = self.for_account(&account);
        if size.is_some_and(|size| size > MAX_SIZE) {
            return Err(too_large());
        }
        owner.need_room().await?;
        let quota = Quota { bytes: MAX_SIZE, files: 1 };
        let mut tree = Tree::new(quota, Clock::Fixed, self.0.blobs.clone());
        let (file, mut contents) = (tree.create_unnamed(), pin!(contents));
        let explain = move |cause| match cause {
            FsError::DiskQuota => too_large(),
            cause => Error::File { path: "the file".into(), cause },
        };
        loop {
            let mut piece = Vec::new();
            let mut next = contents.as_mut().take(PIECE as u64);
            let read = claim.wanted_by_another.run_until_cancelled(next.read_to_end(&mut piece));
            let read = read.await.ok_or_else(replaced)?;
            if read.map_err(|error| Error::Invalid(format!("the upload broke off: {error}")))? == 0
            {
                break;
            }
            let append = move || tree.write(file, tree.stat(file).size, &piece).map(|()| tree);
            tree = blocking(append).await?.map_err(explain)?;
        }
        let content = tree.content(file).map_err(explain)?;
        owner.with_room(|| self.keep_staged(id.clone(), content.clone())).await
    }

    async fn keep_staged(&self, id: String, content: Content) -> Result<(), Error> {
        self.in_store(move |node| {
            let record = node.find_awaited(&id)?;
            Ok(node.blobs.save(Durability::Written, CancellationToken::new(), |batch| {
                let edit =
                    Edit::new(STAGED, &id, Some(save_content(batch, &content)?), &record.details);
                let edit = edit.owned_by(&record.account).expiring_at(record.details.expires_at);
                Ok(((), vec![edit.within_cap()]))
            })?)
        })
        .await
    }

    pub(crate) async fn staged_file(&self, id: &str) -> Result<Download, Error> {
        let (account, id) = (self.account().to_owned(), id.to_owned());
        let content = self.in_store(move |node| {
            let record = node.find_staged(&id)?.filter(|record| record.account == account);
            let root = record.ok_or(Error::NoUpload(id))?.root.ok_or_else(|| {
                Error::Invalid("the file has not been sent to its upload's URL yet".into())
            })?;
            Ok(open_content(&root)?)
        });
        Download::of(content.await?, 0..u64::MAX, Error::from).await
    }
}

impl Node {
    fn find_staged(&self, id: &str) -> Result<Option<Record<Staged>>, Error> {
        Ok(self.blobs.record::<Staged>(STAGED, id)?.filter(|it| now() < it.details.expires_at))
    }

    fn find_awaited(&self, id: &str) -> Result<Record<Staged>, Error> {
        let record = self.find_staged(id)?.ok_or_else(|| Error::NoUpload(id.into()))?;
        match record.root {
            Some(_) => Err(Error::Invalid("this upload has its file; ask for another".into())),
            None => Ok(record),
        }
    }
}
