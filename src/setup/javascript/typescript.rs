//! Lays out the packages behind TypeScript and `npm`.

use std::path::Path;

use wasmtime::Result;

use super::archives::{each_packed_file, read};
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
        each_packed_file(job.input(input)?, |path, file| {
            let is_in = |folder: &&str| Path::new(path).starts_with(folder);
            if unneeded.iter().any(is_in) {
                return Ok(());
            }
            install_file(tree, &format!("{folder}/{name}/{path}"), &read(file)?, is_in(&"bin"))
        })?;
    }
    install_embedded(tree, "javascript/packages", BUILT_IN)
}
