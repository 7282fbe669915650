//! Builds an interpreter's module, and then its warm image.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wasmtime::Result;

use super::cache::Key;
use super::{Job, Loaded, build_tree};
use crate::guest::{self, Executable, Image};
use crate::vfs::Tree;

const COMPILED: &str = "module.cwasm";

/// What is particular to one interpreter.
pub(super) trait Recipe {
    /// Adds all that the module depends on.
    fn module_key(&self, key: Key) -> Key;
    /// Gives the module as WebAssembly. `work` is an empty folder that is thrown away after.
    fn build_module(&self, job: &Job, work: &Path) -> Result<Vec<u8>>;
    /// Puts what the interpreter boots from in a folder of its own under `/usr`.
    fn install(&self, job: &Job, tree: &mut Tree) -> Result<()>;
}

/// The path of the compiled module, which is built if it is not in the cache.
pub(super) fn compiled_module(job: &Job, recipe: &dyn Recipe) -> Result<PathBuf> {
    let name = format!("{}-module", job.runtime.name());
    let folder = job.cache.entry(&name, &module_key(job, recipe), &job.progress, |folder| {
        let wasm = recipe.build_module(job, tempfile::tempdir_in(folder)?.path())?;
        let _shown = job.progress.step("compiling for this machine");
        Ok(std::fs::write(folder.join(COMPILED), guest::compile(&wasm)?)?)
    })?;
    Ok(folder.join(COMPILED))
}

fn module_key(job: &Job, recipe: &dyn Recipe) -> Key {
    let manifest = format!("{}/manifest.toml", job.runtime.name());
    recipe.module_key(Key::new().engine().embedded(&manifest))
}

pub(super) fn prepare(job: &Job, recipe: &dyn Recipe) -> Result<Loaded> {
    let name = job.runtime.name();
    let compiled = compiled_module(job, recipe)?;

    let image_key = job.image_key().with(&module_key(job, recipe)).embedded(name);
    let image = job.cache.entry(&format!("{name}-image"), &image_key, &job.progress, |folder| {
        build_tree(folder, |mut tree| {
            recipe.install(job, &mut tree)?;
            let _shown = job.progress.step("warming up the interpreter");
            guest::bake(&compiled, tree, folder)
        })
    })?;

    let loaded = Image::load(&compiled, &image, job.runtime.layer_number()).map_err(|error| {
        let (module, image) = (compiled.with_file_name(""), image.display());
        error.context(format!("the cache is damaged; remove {} and {image}", module.display()))
    })?;
    Ok([(name, Executable::Interpreter(Arc::new(loaded)))].into())
}
