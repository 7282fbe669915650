//! The packages of `runtimes/shell/manifest.toml`, and the commands that they give.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::setup::embedded_text;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::setup) struct Package {
    /// Its recipe is `packages/NAME.sh`.
    pub name: String,
    #[serde(default)]
    pub inputs: Vec<String>,
    /// Our own files that it is built with, under `runtimes/shell/`.
    #[serde(default)]
    pub sources: Vec<String>,
    /// It calls functions through pointers of other types.
    #[serde(default)]
    pub loose_calls: bool,
    /// The commands that each module answers to.
    #[serde(default)]
    pub modules: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    pub scripts: Vec<String>,
}

#[derive(Deserialize)]
pub(in crate::setup) struct Manifest {
    pub toolchain: Package,
    pub packages: Vec<Package>,
}

pub(in crate::setup) static MANIFEST: LazyLock<Manifest> = LazyLock::new(|| {
    toml::from_str(embedded_text("shell/manifest.toml")).expect("the manifest is valid")
});
