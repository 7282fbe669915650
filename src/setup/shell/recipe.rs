//! Runs one package's recipe, apart from the user's own settings.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;
use wasmtime::error::Context;
use wasmtime::{Result, ensure};

use super::manifest::{self, Package};
use crate::setup::cache::Key;
use crate::setup::{Job, Runtime, files_under, inputs, write_embedded};

const LOG_LINES_SHOWN: usize = 30;

/// What is cached of the toolchain. Zig is too large, and is unpacked each time.
const KEPT: [&str; 3] = ["bin", "include", "lib"];

/// A folder with our recipes and the toolchain.
pub(super) struct Workshop(TempDir);

impl Workshop {
    pub fn open(job: &Job, near: &Path) -> Result<Self> {
        let (workshop, key) = (Self::new(near)?, toolchain_key(job)?);
        let (job, toolchain) = (job.borrowing_from(Runtime::Shell), workshop.toolchain());
        let kept = job.cache.entry("toolchain", &key, &job.progress, |folder| {
            let _shown =
                job.progress.step("building its C library (all this takes some minutes, once)");
            workshop.build(&job, manifest::toolchain(), &toolchain)?;
            KEPT.iter().try_for_each(|part| copy_files(&toolchain.join(part), &folder.join(part)))
        })?;
        if !toolchain.exists() {
            let _shown = job.progress.step("unpacking its compiler");
            copy_files(&kept, &toolchain)?;
            let wheel = workshop.folder()?;
            inputs::unpack(job.input("zig")?, wheel.path())?;
            std::fs::rename(wheel.path().join("ziglang"), toolchain.join("zig"))?;
        }
        Ok(workshop)
    }

    fn new(near: &Path) -> Result<Self> {
        inputs::run(Command::new("make").arg("--version"), "GNU make")?;
        // Makefiles cannot work under a path with spaces or the like.
        let is_plain = |c: char| c.is_alphanumeric() || "/._-+@".contains(c);
        let is_usable = near.to_string_lossy().chars().all(is_plain);
        let folder = if is_usable { tempfile::tempdir_in(near) } else { tempfile::tempdir() }?;
        for part in ["shell", "codecs", "c"] {
            write_embedded(part, &folder.path().join(part))?;
        }
        Ok(Self(folder))
    }

    fn toolchain(&self) -> PathBuf {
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
                r#". "$RECIPES/../shell/toolchain.sh"; . "$RECIPES/packages/$0.sh""#,
                &package.name,
            ])
            .current_dir(work.path())
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("TMPDIR", work.path())
            .env("RECIPES", self.0.path().join(job.runtime.name()))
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

pub(super) fn toolchain_key(job: &Job) -> Result<Key> {
    let ours = Key::new().embedded("shell/toolchain.sh").embedded("shell/config.site");
    key(&job.borrowing_from(Runtime::Shell), ours.embedded("c"), manifest::toolchain())
}

/// Adds all that goes into a package, besides the toolchain.
pub(super) fn key(job: &Job, key: Key, package: &Package) -> Result<Key> {
    let runtime = job.runtime.name();
    let key = key.embedded(&format!("{runtime}/packages/{}.sh", package.name));
    let key =
        package.sources.iter().fold(key, |key, path| key.embedded(&format!("{runtime}/{path}")));
    package.inputs.iter().try_fold(key, |key, name| Ok(key.text(&job.pinned_hashes(name)?)))
}

pub(super) fn copy_files(from: &Path, to: &Path) -> Result<()> {
    for file in files_under(from)? {
        let copy = to.join(file.strip_prefix(from)?);
        std::fs::create_dir_all(copy.with_file_name(""))?;
        std::fs::copy(file, copy)?;
    }
    Ok(())
}

fn tail(log: &Path) -> Result<String> {
    let text = String::from_utf8_lossy(&std::fs::read(log)?).into_owned();
    let lines: Vec<_> = text.lines().map(|line| format!("{line:.300}")).collect();
    Ok(lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n"))
}
