//! Copies a host folder into a sandbox, and a sandbox's work back out.
//!
//! Invariant: every host path is opened through a `Dir`, so no name and no link leads out of the
//! folder that the user gave.

use std::io::Write;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use cap_std::ambient_authority;
use cap_std::fs::{Dir, DirEntry, Permissions, PermissionsExt};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use wasmtime::error::Context;
use wasmtime::{Result, ensure};

use crate::guest::MimeBundle;
use crate::sandbox::{Change, Error, Execution, Sandbox, UploadOptions};
use crate::vfs::HOME;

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
    let name = &format!("./{}", path.to_str().context("its name is not UTF-8")?);
    let metadata = entry.metadata()?;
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
    figures: Vec<(&'static str, Bytes)>,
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
        let bytes: Vec<u8> = match figure.extension {
            "svg" => figure.data.into(),
            _ => BASE64_STANDARD
                .decode(figure.data.trim())
                .context("a displayed image is not valid base64")?,
        };
        self.figure_bytes += bytes.len();
        self.figures.push((figure.extension, bytes.into()));
        let fits = self.figures.len() <= 10_000 && self.figure_bytes <= 1 << 30;
        ensure!(fits, "the script displayed more than 10,000 figures, or 1 GiB of them");
        Ok(())
    }

    /// Writes what was created or modified, and says where. It never deletes a host file, and one
    /// that cannot be written does not cost the rest.
    pub async fn finish(self, sandbox: &Sandbox, execution: &Execution) -> Result<()> {
        let mut failures = 0;
        let mut report = |name: &str, written: Result<()>| {
            let target = self.path.join(name);
            match written {
                Ok(()) => eprintln!("belljar: wrote {target:?}"),
                Err(error) => {
                    failures += 1;
                    eprintln!("belljar: cannot write {target:?}: {error:#}");
                }
            }
        };
        for file in execution.files.iter().filter(|file| file.change != Change::Deleted) {
            let name = &file.path[HOME.len() + 1..];
            report(name, self.export(sandbox, &file.path, name).await);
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
            report(
                &name,
                self.write(&name, stream::iter([Ok(bytes.clone())]).boxed(), 0o644).await,
            );
        }
        ensure!(
            !execution.files_unlisted,
            "the script changed too many paths to list, so its files were not written"
        );
        ensure!(failures == 0, "{failures} of the results could not be written");
        Ok(())
    }

    async fn export(&self, sandbox: &Sandbox, path: &str, name: &str) -> Result<()> {
        let (contents, mode) =
            (sandbox.download(path).await?.stream, sandbox.stat(path).await?.mode);
        self.write(name, contents, mode.into()).await
    }

    /// Replaces the name, so a link that is there is not written through.
    async fn write(
        &self,
        name: &str,
        mut contents: BoxStream<'_, Result<Bytes, Error>>,
        mode: u32,
    ) -> Result<()> {
        let (folder, name) = name.rsplit_once('/').unwrap_or((".", name));
        self.dir.create_dir_all(folder)?;
        let folder = self.dir.open_dir(folder)?;
        let mut file = cap_tempfile::TempFile::new(&folder)?;
        while let Some(piece) = contents.try_next().await? {
            file.write_all(&piece)?;
        }
        // Within the user's umask, which the new file's own mode shows.
        let usual = file.as_file().metadata()?.permissions().mode() & 0o666;
        let allowed = usual | (usual & 0o444) >> 2;
        file.as_file().set_permissions(Permissions::from_mode((mode | 0o600) & allowed))?;
        Ok(file.replace(name)?)
    }
}
