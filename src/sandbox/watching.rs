//! Follows the changes under a folder. A watch lasts through pauses, and ends with the process.

use std::pin::pin;

use super::admission::Intent;
use super::handle::new_id;
use super::{Error, Found, GuestPath, Sandbox};
use crate::vfs::{Happening, MAX_WATCHES, Notice, Overflow, ROOT, Tree};

pub(crate) struct Sighting {
    /// From the watched folder.
    pub name: String,
    pub happening: Happening,
    /// As it was then.
    pub entry: Found,
}

impl Sandbox {
    /// Gives the watch's id.
    pub(crate) async fn watch(
        &self,
        folder: GuestPath,
        is_recursive: bool,
    ) -> Result<String, Error> {
        let without_links = |tree: &mut Tree, path: &str| {
            let folder = tree.resolve(ROOT, path, true)?;
            tree.entries(folder, None).map(drop).and_then(|()| tree.path_of(folder))
        };
        let (folder, id) = (self.anywhere(Intent::Read, folder, without_links).await?, new_id()?);
        if !self.0.watches.add(id.clone(), &folder, is_recursive) {
            return Err(Error::QuotaExceeded(format!(
                "the sandbox has {MAX_WATCHES} watchers, which is the most; stop one"
            )));
        }
        Ok(id)
    }

    pub(crate) fn unwatch(&self, id: &str) -> Result<(), Error> {
        self.0.watches.remove(id).then_some(()).ok_or_else(|| Error::NoWatch(id.into()))
    }

    /// What has happened since the watch was last asked.
    pub(crate) fn sightings(&self, id: &str) -> Result<Vec<Sighting>, Error> {
        let taken = self.0.watches.take(id).ok_or_else(|| Error::NoWatch(id.into()))?;
        let (folder, notices) = taken.map_err(|Overflow| {
            let cause = "changes were lost, since too many came at once or were waiting to be read";
            Error::TooLarge(format!("{cause}; list the folder to catch up"))
        })?;
        let sighting = |Notice { name, happening, stat }| {
            let entry = Found { path: format!("{folder}/{name}"), stat, target: None };
            Sighting { name, happening, entry }
        };
        Ok(notices.into_iter().map(sighting).collect())
    }

    /// [`Self::sightings`], once there are any.
    pub(crate) async fn next_sightings(&self, id: &str) -> Result<Vec<Sighting>, Error> {
        self.while_alive(async {
            loop {
                let mut changed = pin!(self.0.watches.changed.notified());
                changed.as_mut().enable();
                match self.sightings(id)? {
                    sightings if sightings.is_empty() => changed.await,
                    sightings => return Ok(sightings),
                }
            }
        })
        .await
    }
}
