//! Answers the two requests that pip and npm make of the host.

use futures_util::TryStreamExt;
use wasmtime_wasi::p1::types::{Errno, Error};

use super::files::Kind;
use super::messages::{self, Download, Offers, Reply};
use super::process::Process;
use crate::packages::{Asker, Installer, Offer, PackageName, Packages, Unavailable};

impl Process {
    pub(super) async fn find_package(
        &mut self,
        memory: &mut [u8],
        name: messages::PackageName,
    ) -> Result<Reply, Error> {
        let system = self.member.system.clone();
        let packages = &system.provisions.as_ref().ok_or(Errno::Nosys)?.packages;
        let finding = offers(packages, Asker::of(&system), name);
        let found = self.wait_outside(memory, finding).await.map_err(Error::trap)?;
        Ok(found.ok_or(Errno::Intr)?.map_or_else(unavailable, Reply::Offers))
    }

    /// On an error the file is emptied, since what had come may not match its hash.
    pub(super) async fn fetch_package(
        &mut self,
        memory: &mut [u8],
        Download { from, file, descriptor }: Download,
    ) -> Result<Reply, Error> {
        let system = self.member.system.clone();
        let packages = &system.provisions.as_ref().ok_or(Errno::Nosys)?.packages;
        let open = self.descriptors.get(descriptor)?.clone();
        if !(matches!(open.kind, Kind::Stored) && open.writable) {
            return Err(Errno::Badf.into());
        }
        let ino = open.node()?.ino;
        let copy = async {
            let mut chunks = packages.fetch(Asker::of(&system), &checked(&from)?, &file).await?;
            let mut offset = 0;
            while let Some(chunk) = chunks.try_next().await? {
                if let Err(error) = system.tree.lock().write(ino, offset, &chunk) {
                    return Ok(Err(error));
                }
                offset += chunk.len() as u64;
            }
            Ok(Ok(()))
        };
        let copied = self.wait_outside(memory, copy).await.map_err(Error::trap)?;
        if !matches!(copied, Some(Ok(Ok(())))) {
            self.tree().set_size(ino, 0)?;
        }
        match copied.ok_or(Errno::Intr)? {
            Ok(written) => Ok(written.map(|()| Reply::Done)?),
            Err(error) => Ok(unavailable(error)),
        }
    }
}

async fn offers(
    packages: &Packages,
    asker: Asker,
    name: messages::PackageName,
) -> Result<Offers, Unavailable> {
    let name = checked(&name)?;
    let message = |Offer { file, shelved, withdrawn, requires_python, tags }| messages::Offer {
        file,
        shelved,
        withdrawn,
        requires_python,
        tags,
    };
    let files = packages.offers(asker, &name).await?.into_iter().map(message).collect();
    Ok(Offers { files, has_index: packages.has_index(name.installer()) })
}

fn checked(name: &messages::PackageName) -> Result<PackageName, Unavailable> {
    let installer = match name.installer {
        messages::Installer::Pip => Installer::Pip,
        messages::Installer::Npm => Installer::Npm,
    };
    PackageName::new(installer, &name.name)
}

fn unavailable(error: Unavailable) -> Reply {
    Reply::Unavailable(error.to_string())
}
