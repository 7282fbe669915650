//! Copies a host folder into a sandbox, and a sandbox's work back out.
//!
//! Invariant: every host path is opened through a `Dir`, so no name and no link leads out of the
//! folder that the user gave.

use std::io::Write;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use cap_std::ambient_authority;
use cap_std::fs::{Dir, DirEntry, Permissions, PermissionsExt};
use futures_util::TryStreamExt;
use wasmtime::error::Context;
use wasmtime::{Result, bail, ensure};

use crate::guest::MimeBundle;
use crate::sandbox::{Change, Execution, HomePath, Sandbox, UploadOptions};

pub(super) async fn copy_in(folder: &Path, sandbox: &Sandbox) -> Result<()> {
    let root = Dir::open_ambient_dir(folder, ambient_authority());
    let root = root.with_context(|| format!("cannot open the folder {}", folder.display()))?;
    let mut pending = vec![PathBuf::new()];
    while let Some(relative) = pending.pop() {
        let failed = |path: &Path| format!("cannot copy {}", folder.join(path).display());
        for entry in
            root.read_dir(Path::new(".").join(&relative)).with_context(|| failed(&relative))?
        {
            let entry = entry?;
            let path = relative.join(entry.file_name());
            copy_entry(&root, &entry, &path, sandbox).await.with_context(|| failed(&path))?;
            if entry.file_type()?.is_dir() {
                pending.push(path);
            }
        }
    }
    Ok(())
}

async fn copy_entry(root: &Dir, entry: &DirEntry, path: &Path, sandbox: &Sandbox) -> Result<()> {
    let (name, metadata) = (path.to_str().context("its name is not UTF-8")?, entry.metadata()?);
    if metadata.is_dir() {
        sandbox.create_folder(name).await?;
    } else if metadata.is_symlink() {
        let target = root.read_link_contents(path)?.to_string_lossy().into_owned();
        sandbox.create_symlink(name, target).await?;
    } else if metadata.is_file() {
        let mode = Some((metadata.permissions().mode() & 0o777) as u16);
        let options =
            UploadOptions { size: Some(metadata.len()), mode, ..UploadOptions::default() };
        sandbox.upload(name, tokio::fs::File::from_std(entry.open()?.into_std()), options).await?;
    } else {
        eprintln!("belljar: left out {name}, which is not a file, a folder or a link");
    }
    Ok(())
}

pub(super) struct Figure<'a> {
    extension: &'static str,
    data: &'a str,
}

pub(super) fn figure_in(bundle: &MimeBundle) -> Option<Figure<'_>> {
    let kinds = [
        ("image/png", "png"),
        ("image/jpeg", "jpg"),
        ("image/gif", "gif"),
        ("image/webp", "webp"),
        ("image/svg+xml", "svg"),
    ];
    kinds
        .into_iter()
        .find_map(|(mime, extension)| Some(Figure { extension, data: bundle.get(mime)? }))
}

/// The `--out` folder.
pub(super) struct Output {
    path: PathBuf,
    dir: Dir,
    /// Held under no name until the script's own files are known, so that none is overwritten.
    figures: Vec<(&'static str, Vec<u8>)>,
    figure_bytes: usize,
}

impl Output {
    /// Opened before the run, so that a bad folder costs no work.
    pub fn open(path: &Path) -> Result<Self> {
        let dir = Dir::create_ambient_dir_all(path, ambient_authority())
            .and_then(|()| Dir::open_ambient_dir(path, ambient_authority()));
        let dir = dir.with_context(|| format!("cannot open the folder {}", path.display()))?;
        Ok(Self { path: path.into(), dir, figures: Vec::new(), figure_bytes: 0 })
    }

    pub fn add_figure(&mut self, figure: &Figure) -> Result<()> {
        let bytes = match figure.extension {
            "svg" => figure.data.into(),
            _ => BASE64_STANDARD
                .decode(figure.data.trim())
                .context("a displayed image is not valid base64")?,
        };
        self.figure_bytes += bytes.len();
        self.figures.push((figure.extension, bytes));
        let fits = self.figures.len() <= 10_000 && self.figure_bytes <= 1 << 30;
        ensure!(fits, "the script displayed more than 10,000 figures, or 1 GiB of them");
        Ok(())
    }

    /// Writes what was created or modified, and returns where. It never deletes a host file.
    pub async fn finish(self, sandbox: &Sandbox, execution: &Execution) -> Result<Vec<PathBuf>> {
        if execution.files_unlisted {
            bail!("the script changed too many paths to list, so nothing was written to --out");
        }
        let mut written = Vec::new();
        for file in execution.files.iter().filter(|file| file.change != Change::Deleted) {
            let path = HomePath::new(&file.path)?;
            let target = self.path.join(path.relative());
            self.export(sandbox, &path)
                .await
                .with_context(|| format!("cannot write {target:?}"))?;
            written.push(target);
        }
        let mut number = 0;
        for (extension, bytes) in &self.figures {
            let name = loop {
                number += 1;
                let name = format!("figure-{number}.{extension}");
                if sandbox.stat(&name).await.is_err() {
                    break name;
                }
            };
            self.dir
                .write(&name, bytes)
                .with_context(|| format!("cannot write {name} in {}", self.path.display()))?;
            written.push(self.path.join(name));
        }
        Ok(written)
    }

    /// Replaces the name, so a link that is there is not written through.
    async fn export(&self, sandbox: &Sandbox, path: &HomePath) -> Result<()> {
        let relative = Path::new(path.relative());
        let folder = Path::new(".").join(relative.parent().unwrap_or(relative));
        self.dir.create_dir_all(&folder)?;
        let folder = self.dir.open_dir(folder)?;
        let mut file = cap_tempfile::TempFile::new(&folder)?;
        let mut contents = sandbox.download(path.as_str()).await?.stream;
        while let Some(piece) = contents.try_next().await? {
            file.write_all(&piece)?;
        }
        // Within the user's umask, which the new file's own mode shows.
        let allowed = file.as_file().metadata()?.permissions().mode();
        let wanted = u32::from(sandbox.stat(path.as_str()).await?.mode) | 0o600;
        file.as_file().set_permissions(Permissions::from_mode(
            wanted & (allowed | (allowed & 0o444) >> 2) & 0o777,
        ))?;
        Ok(file.replace(path.name())?)
    }
}
