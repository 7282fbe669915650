//! Compiles QuickJS, the libraries beside it and our glue into one module.

use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use wasmtime::Result;
use wasmtime::error::Context;

use crate::setup::cache::Key;
use crate::setup::{Job, embedded_text, inputs, write_embedded};

const GLUE: &str = "javascript/glue";
const SHARED: &str = "c";
const CC_ARGS: &str = "javascript/cc-args.txt";
const MANIFEST: &str = "javascript/manifest.toml";

#[derive(Deserialize, Default)]
#[serde(default)]
struct Sources {
    /// Inputs that are unpacked beside the engine, each under its own name.
    libraries: Vec<String>,
    edits: Vec<Edit>,
}

/// Replaces the first `old` that follows the first `after`.
#[derive(Deserialize)]
struct Edit {
    file: String,
    after: String,
    old: String,
    new: String,
}

impl Edit {
    fn apply(&self, work: &Path) -> Result<()> {
        let Self { file, after, old, new } = self;
        let mut text = std::fs::read_to_string(work.join(file))?;
        let found = text.find(after).and_then(|start| Some(start + text[start..].find(old)?));
        let start = found.with_context(|| format!("{file} has no `{old}` after `{after}`"))?;
        text.replace_range(start..start + old.len(), new);
        Ok(std::fs::write(work.join(file), text)?)
    }
}

pub(super) fn key(key: Key) -> Key {
    key.embedded(GLUE).embedded(SHARED).embedded(CC_ARGS)
}

pub(super) fn build(job: &Job, work: &Path) -> Result<Vec<u8>> {
    let sources: Sources = toml::from_str(embedded_text(MANIFEST))?;
    for name in &sources.libraries {
        inputs::unpack(job.input(name)?, &work.join(name))?;
    }
    let (engine, compiler) = (job.input("quickjs")?, job.input("zig")?);
    let _shown = job.progress.step("building QuickJS");
    inputs::unpack(compiler, work)?;
    inputs::unpack(engine, &work.join("crate"))?;
    std::fs::rename(work.join("crate/quickjs"), work.join("quickjs"))?;
    sources.edits.iter().try_for_each(|edit| edit.apply(work))?;
    write_embedded(GLUE, &work.join("glue"))?;
    write_embedded(SHARED, &work.join("glue"))?;

    let arguments =
        embedded_text(CC_ARGS).lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut zig = Command::new(work.join("ziglang/zig"));
    zig.arg("cc").args(arguments).args(["-o", "module.wasm"]).current_dir(work);
    zig.env("ZIG_GLOBAL_CACHE_DIR", work.join("zig-cache"))
        .env("ZIG_LOCAL_CACHE_DIR", work.join("zig-cache"));
    inputs::run(&mut zig, "a cache folder that programs may run from")?;
    Ok(std::fs::read(work.join("module.wasm"))?)
}
