//! Where guests' installers get packages: the operator's shelf, and an index if there is one.
//!
//! Invariant: a guest gives only a checked name, never a path or an address, and nothing here opens
//! a package.

mod index;
mod listing;
mod name;
mod shelf;
mod turns;

use std::sync::Arc;

use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::stream::{BoxStream, StreamExt};

use self::index::Index;
pub use self::index::{IndexUrl, client_builder, is_http, prepare_index_client};
pub use self::name::{Installer, PackageName};
pub use self::shelf::Shelf;
pub use self::turns::Asker;

/// Why a package could not be read. Guests see it, so it names no host path or address.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(String);

pub type Chunks = BoxStream<'static, Result<Bytes, Unavailable>>;

#[derive(Debug, Clone, Default)]
pub struct Offer {
    /// For pip, a wheel's or a source archive's name. For npm, a version.
    pub file: String,
    pub shelved: bool,
    pub withdrawn: bool,
    pub requires_python: Option<String>,
    pub tags: Vec<String>,
}

pub struct Packages {
    shelf: Shelf,
    pip: Option<Arc<Index>>,
    npm: Option<Arc<Index>>,
    /// Gets a copy of whatever is fetched from an index.
    intake: Option<Shelf>,
}

impl Packages {
    pub fn new(
        shelf: Shelf,
        pip: Option<IndexUrl>,
        npm: Option<IndexUrl>,
        intake: Option<Shelf>,
    ) -> Self {
        Self { shelf, pip: pip.map(Index::new), npm: npm.map(Index::new), intake }
    }

    pub fn has_index(&self, installer: Installer) -> bool {
        self.index(installer).is_some()
    }

    fn index(&self, installer: Installer) -> Option<&Arc<Index>> {
        match installer {
            Installer::Pip => self.pip.as_ref(),
            Installer::Npm => self.npm.as_ref(),
        }
    }

    pub async fn offers(
        &self,
        asker: Asker,
        name: &PackageName,
    ) -> Result<Vec<Offer>, Unavailable> {
        let shelved = self.shelf.files(name).await?;
        let mut offers: Vec<_> = match self.index(name.installer()) {
            None => Vec::new(),
            Some(index) => match index.listing(asker, name).await {
                Ok(listing) => listing.iter().map(|listed| listed.offer.clone()).collect(),
                // The shelf comes first, so it serves while the index is down.
                Err(_) if !shelved.is_empty() => Vec::new(),
                Err(error) => return Err(error),
            },
        };
        for file in shelved {
            match offers.iter_mut().find(|offer| offer.file == file) {
                Some(offer) => offer.shelved = true,
                None => offers.push(Offer { file, shelved: true, ..Offer::default() }),
            }
        }
        Ok(offers)
    }

    /// What has come is not to be trusted until the stream has ended without an error.
    pub async fn fetch(
        &self,
        asker: Asker,
        name: &PackageName,
        file: &str,
    ) -> Result<Chunks, Unavailable> {
        if let Some(chunks) = self.shelf.read(name, file).await? {
            return Ok(chunks);
        }
        let absent = || Unavailable(format!("that file of {name} is not on offer"));
        let index = self.index(name.installer()).ok_or_else(absent)?;
        let listing = index.listing(asker, name).await?;
        let listed = listing.iter().find(|listed| listed.offer.file == file).ok_or_else(absent)?;
        let chunks = index.download(asker, listed.clone());
        let Some(intake) = &self.intake else { return Ok(chunks) };
        intake.write(name, file, chunks).await?;
        let kept = futures_util::stream::iter(intake.read(name, file).await.transpose());
        Ok(kept.try_flatten().boxed())
    }
}
