//! Lays out the packages behind TypeScript and `npm`.

use std::io::Read;
use std::path::PathBuf;

use wasmtime::Result;

use crate::setup::{Job, install_embedded, install_file};
use crate::vfs::Tree;

/// Only the driver loads these.
const VENDORED: &str = "/usr/lib/belljar/vendor";
/// Any code finds these, with no install.
const BUILT_IN: &str = "/usr/lib/belljar/node_modules";

/// Each input, where it goes, and the folders in it that are not needed.
const PACKAGES: [(&str, &str, &str, &[&str]); 5] = [
    ("sucrase", VENDORED, "sucrase", &["dist/esm", "dist/types"]),
    ("semver", VENDORED, "semver", &[]),
    ("typescript", BUILT_IN, "typescript", &[]),
    ("node-types", BUILT_IN, "@types/node", &[]),
    ("undici-types", BUILT_IN, "undici-types", &[]),
];

pub(super) fn install(job: &Job, tree: &mut Tree) -> Result<()> {
    for (input, folder, name, unneeded) in PACKAGES {
        let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(job.input(input)?));
        for entry in archive.entries()? {
            let mut entry = entry?;
            let path: PathBuf = entry.path()?.components().skip(1).collect();
            let is_needed = !unneeded.iter().any(|folder| path.starts_with(folder));
            if is_needed && entry.header().entry_type().is_file() {
                let mut contents = Vec::new();
                entry.read_to_end(&mut contents)?;
                let placed = format!("{folder}/{name}/{}", path.display());
                install_file(tree, &placed, &contents, path.starts_with("bin"))?;
            }
        }
    }
    install_embedded(tree, "javascript/packages", BUILT_IN)
}
