//! A private folder that lasts as long as its process.
//!
//! Invariant: a folder is locked for as long as it is in use, so an unlocked one was left by a
//! process that died, and may be removed.

use std::fs::{DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use tempfile::TempDir;

const PREFIX: &str = "belljar-scratch-";

pub(super) struct Scratch {
    pub dir: Dir,
    _removed_on_drop: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn create(parent: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
        // Keeps another process's sweep away from our folder until we have locked it.
        let parent_lock = File::open(parent)?;
        parent_lock.lock()?;
        if let Err(error) = sweep(parent) {
            tracing::warn!(%error, "could not remove old scratch folders");
        }
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        let lock = File::open(folder.path())?;
        lock.lock()?;
        Ok(Self {
            dir: Dir::open_ambient_dir(folder.path(), ambient_authority())?,
            _removed_on_drop: folder,
            _lock: lock,
        })
    }
}

fn sweep(parent: &Path) -> io::Result<()> {
    for entry in std::fs::read_dir(parent)? {
        let entry = entry?;
        let ours = entry.file_name().to_string_lossy().starts_with(PREFIX);
        if ours && File::open(entry.path())?.try_lock().is_ok() {
            std::fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn abandoned_folders_are_swept_and_others_are_left() {
        let parent = tempfile::tempdir().unwrap();
        let in_use = Scratch::create(parent.path()).unwrap();
        in_use.dir.write("kept", "x").unwrap();
        let abandoned = parent.path().join(format!("{PREFIX}dead"));
        let foreign = parent.path().join("notes");
        std::fs::create_dir(&abandoned).unwrap();
        std::fs::create_dir(&foreign).unwrap();

        let _second = Scratch::create(parent.path()).unwrap();

        assert!(!abandoned.exists());
        assert!(foreign.exists());
        assert!(in_use.dir.exists("kept"));
    }
}
