//! A folder of packages: `pip/NAME/FILE` and `npm/NAME/VERSION.tgz`.
//!
//! Invariant: a file appears under its name only when it is whole.

use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, TryStreamExt};
use tokio_util::io::ReaderStream;

use super::name::is_file_name;
use super::{Chunks, Installer, PackageName, Unavailable};

const CHUNK: usize = 64 << 10;

#[derive(Debug, Clone)]
pub struct Shelf(PathBuf);

impl Shelf {
    /// The folder need not exist.
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    fn folder(&self, name: &PackageName) -> PathBuf {
        self.0.join(name.installer().name()).join(name.as_str())
    }

    fn path(&self, name: &PackageName, file: &str) -> Option<PathBuf> {
        is_file_name(file).then(|| self.folder(name).join(format!("{file}{}", suffix(name))))
    }

    pub(super) async fn files(&self, name: &PackageName) -> Result<Vec<String>, Unavailable> {
        let (shelf, name) = (self.clone(), name.clone());
        let listed = tokio::task::spawn_blocking(move || shelf.files_of(&name)).await;
        listed.map_err(io::Error::other).flatten().map_err(unusable)
    }

    fn files_of(&self, name: &PackageName) -> io::Result<Vec<String>> {
        let entries = entries(&self.folder(name))?;
        let files = entries.iter().filter_map(|entry| entry.strip_suffix(suffix(name)));
        Ok(files.filter(|file| is_file_name(file)).map(String::from).collect())
    }

    /// Every file, in order.
    pub fn contents(&self) -> io::Result<Vec<(PackageName, String)>> {
        let mut contents = Vec::new();
        for installer in Installer::ALL {
            let folder = self.0.join(installer.name());
            let mut names = entries(&folder)?;
            for scope in names.extract_if(.., |name| name.starts_with('@')).collect::<Vec<_>>() {
                let scoped = entries(&folder.join(&scope))?.into_iter();
                names.extend(scoped.map(|name| format!("{scope}/{name}")));
            }
            for name in names.iter().filter_map(|name| PackageName::new(installer, name).ok()) {
                contents.extend(self.files_of(&name)?.into_iter().map(|file| (name.clone(), file)));
            }
        }
        contents.sort();
        contents.dedup();
        Ok(contents)
    }

    pub async fn read(
        &self,
        name: &PackageName,
        file: &str,
    ) -> Result<Option<Chunks>, Unavailable> {
        let Some(path) = self.path(name, file) else { return Ok(None) };
        match tokio::fs::File::open(path).await {
            Ok(file) => {
                Ok(Some(ReaderStream::with_capacity(file, CHUNK).map_err(unusable).boxed()))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(unusable(error)),
        }
    }

    pub async fn write(
        &self,
        name: &PackageName,
        file: &str,
        mut chunks: Chunks,
    ) -> Result<(), Unavailable> {
        let misnamed =
            || Unavailable(format!("{file} is not a name that a package's file can have"));
        let (folder, path) = (self.folder(name), self.path(name, file).ok_or_else(misnamed)?);
        std::fs::create_dir_all(&folder).map_err(unusable)?;
        // Its name starts with a dot, so it is never on offer.
        let mut builder = tempfile::Builder::new();
        let partial = builder.permissions(PermissionsExt::from_mode(0o644)).tempfile_in(&folder);
        let mut partial = partial.map_err(unusable)?;
        while let Some(chunk) = chunks.try_next().await? {
            partial.write_all(&chunk).map_err(unusable)?;
        }
        partial.as_file().sync_all().map_err(unusable)?;
        partial.persist(path).map(drop).map_err(|error| unusable(error.error))
    }
}

fn suffix(name: &PackageName) -> &'static str {
    match name.installer() {
        Installer::Pip => "",
        Installer::Npm => ".tgz",
    }
}

fn entries(folder: &Path) -> io::Result<Vec<String>> {
    let entries = match std::fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

/// Only the kind, since some errors quote a path.
fn unusable(error: io::Error) -> Unavailable {
    Unavailable(format!("the shelf of packages cannot be used: {}", error.kind()))
}
