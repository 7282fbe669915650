//! Runs one package's recipe, apart from the user's own settings.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;
use wasmtime::error::Context;
use wasmtime::{Result, ensure};

use super::manifest::Package;
use crate::setup::cache::Key;
use crate::setup::{Job, inputs, write_embedded};

const LOG_LINES_SHOWN: usize = 30;

/// A folder with our recipes and, once it has been built, the toolchain.
pub(super) struct Workshop(TempDir);

impl Workshop {
    pub fn new(near: &Path) -> Result<Self> {
        inputs::run(Command::new("make").arg("--version"), "GNU make")?;
        // Makefiles cannot work under a path with spaces or the like.
        let is_plain = |c: char| c.is_alphanumeric() || "/._-+@".contains(c);
        let is_usable = near.to_string_lossy().chars().all(is_plain);
        let folder = if is_usable { tempfile::tempdir_in(near) } else { tempfile::tempdir() }?;
        for part in ["shell", "c"] {
            write_embedded(part, &folder.path().join(part))?;
        }
        Ok(Self(folder))
    }

    pub fn toolchain(&self) -> PathBuf {
        self.0.path().join("toolchain")
    }

    pub fn folder(&self) -> Result<TempDir> {
        Ok(tempfile::tempdir_in(self.0.path())?)
    }

    pub fn build(&self, job: &Job, package: &Package, out: &Path) -> Result<()> {
        let work = self.folder()?;
        for name in &package.inputs {
            inputs::unpack(job.input(name)?, &work.path().join(name))?;
        }
        let log = work.path().join("log");
        let output = File::create(&log)?;
        let status = Command::new("nice")
            .args([
                "sh",
                "-c",
                r#". "$RECIPES/toolchain.sh"; . "$RECIPES/packages/$0.sh""#,
                &package.name,
            ])
            .current_dir(work.path())
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("TMPDIR", work.path())
            .env("RECIPES", self.0.path().join("shell"))
            .env("TOOLCHAIN", self.toolchain())
            .env("OUT", out)
            .env("JOBS", super::processors().to_string())
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .status()
            .context("cannot run `nice sh`")?;
        ensure!(status.success(), "{} did not build:\n{}", package.name, tail(&log)?);
        Ok(())
    }
}

/// Adds all that goes into a package, besides the toolchain.
pub(super) fn key(job: &Job, key: Key, package: &Package) -> Result<Key> {
    let key = key.embedded(&format!("shell/packages/{}.sh", package.name));
    let key = package.sources.iter().fold(key, |key, path| key.embedded(&format!("shell/{path}")));
    package.inputs.iter().try_fold(key, |key, name| Ok(key.text(&job.pinned_hashes(name)?)))
}

fn tail(log: &Path) -> Result<String> {
    let text = String::from_utf8_lossy(&std::fs::read(log)?).into_owned();
    let lines: Vec<_> = text.lines().map(|line| format!("{line:.300}")).collect();
    Ok(lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n"))
}
