//! The runtime cache: folders named for everything that went into them.
//!
//! Invariant: a folder appears under its name only when it is complete and on disk, and is never
//! written again. So set-up may be killed at any point, or run twice at once.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use wasmtime::error::Context;
use wasmtime::{Result, ensure};

use super::{Progress, embedded_files, files_under};
use crate::guest::Metering;

#[derive(Clone)]
pub(super) struct Key(blake3::Hasher);

impl Key {
    pub fn new() -> Self {
        Self(blake3::Hasher::new())
    }

    pub fn text(self, text: &str) -> Self {
        self.bytes(text.as_bytes())
    }

    pub fn with(self, other: &Self) -> Self {
        self.bytes(other.0.finalize().as_bytes())
    }

    /// Adds what compiled code depends on.
    pub fn engine(self, metering: Metering) -> Self {
        self.text(&metering.fingerprint().to_string())
    }

    /// Adds a file or a folder of `runtimes/`.
    pub fn embedded(self, path: &str) -> Self {
        let add = |key: Self, (path, contents): (&Path, _)| {
            key.text(&path.to_string_lossy()).bytes(contents)
        };
        embedded_files(path).into_iter().fold(self, add)
    }

    fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
        self
    }
}

pub(super) struct Cache {
    root: PathBuf,
    may_build: bool,
}

impl Cache {
    /// Compiled code is loaded from here unchecked, so nobody else may be able to write here.
    pub fn open(root: &Path, may_build: bool) -> Result<Self> {
        let shown = root.display();
        let created = DirBuilder::new().recursive(true).mode(0o700).create(root);
        created.with_context(|| {
            format!("cannot create {shown}; set BELLJAR_CACHE to a folder of yours")
        })?;
        let metadata = root.metadata()?;
        ensure!(
            metadata.uid() == rustix::process::geteuid().as_raw(),
            "the cache {shown} belongs to another user; set BELLJAR_CACHE to a folder of yours"
        );
        ensure!(
            metadata.mode() & 0o022 == 0,
            "others can write to the cache {shown}; set BELLJAR_CACHE to a new folder inside it or \
             elsewhere, or run `chmod 700` on it if you trust what it holds"
        );
        if metadata.mode() & 0o077 != 0 {
            std::fs::set_permissions(root, PermissionsExt::from_mode(0o700))?;
        }
        Ok(Self { root: std::path::absolute(root)?, may_build })
    }

    pub fn folder(&self, name: &str, key: &Key) -> PathBuf {
        self.root.join(format!("{name}-{}", &key.0.finalize().to_hex()[..24]))
    }

    pub fn scratch(&self) -> Result<tempfile::TempDir> {
        self.check_may_build()?;
        Ok(tempfile::tempdir_in(&self.root)?)
    }

    /// The folder for `key`, which `build` fills if nobody has yet.
    pub fn entry(
        &self,
        name: &str,
        key: &Key,
        progress: &Progress,
        build: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let folder = self.folder(name, key);
        if folder.exists() {
            return Ok(folder);
        }
        self.check_may_build()?;
        let _lock = self.lock(name, progress)?;
        if folder.exists() {
            return Ok(folder);
        }
        let partial = self.root.join(format!("{name}.partial"));
        if partial.exists() {
            std::fs::remove_dir_all(&partial)?;
        }
        std::fs::create_dir(&partial)?;
        if let Err(error) = build(&partial) {
            let _ = std::fs::remove_dir_all(&partial);
            return Err(error);
        }
        for file in files_under(&partial)? {
            File::open(file)?.sync_all()?;
        }
        File::open(&partial)?.sync_all()?;
        std::fs::rename(&partial, &folder)?;
        Ok(folder)
    }

    fn check_may_build(&self) -> Result<()> {
        ensure!(self.may_build, "part of it is missing from the cache {}", self.root.display());
        Ok(())
    }

    fn lock(&self, name: &str, progress: &Progress) -> Result<File> {
        let path = self.root.join(format!("{name}.lock"));
        let file =
            File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                let _shown = progress.step("waiting for another set-up");
                file.lock()?;
            }
            locked => locked?,
        }
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_for_one_engine_is_not_found_by_another() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::open(root.path(), false).unwrap();
        let folder = |metering| cache.folder("module", &Key::new().engine(metering));
        assert_ne!(folder(Metering::Off), folder(Metering::Fuel));
    }
}
