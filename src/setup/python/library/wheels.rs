//! The pure wheels that every sandbox has installed, and their bytecode.

use std::io::{BufReader, Cursor};
use std::path::Path;

use wasmtime::Result;

use super::{LIBRARY, SITE_PACKAGES, STDLIB, member, unpack};
use crate::guest;
use crate::setup::cache::Key;
use crate::setup::python::Python;
use crate::setup::{
    Job, build_tree, embedded_text, inputs, install_file, interpreter, unlimited_tree,
};
use crate::store::BlobStore;
use crate::vfs::{Layer, ROOT, Tree};

const PINS: &str = "python/packages.toml";
/// Boots in place of the driver, and leaves nothing but [`ARCHIVE`].
const COMPILER: &str = "python/compile.py";
const ARCHIVE: &str = "/usr/bytecode/all.zip";

pub(super) fn install(job: &Job, tree: &mut Tree) -> Result<()> {
    unpack_wheels(job, tree)?;
    let key = Key::new().embedded("python/manifest.toml").embedded(PINS).embedded(COMPILER);
    // An entry of its own, so that a change to the driver does not compile them again.
    let folder = job.cache.entry("python-bytecode", &key, &job.progress, |folder| {
        let compiled = interpreter::compiled_module(job, &Python)?;
        compile(job, &compiled, folder)
    })?;
    let archive = BufReader::new(std::fs::File::open(folder.join("all.zip"))?);
    unpack(job, "unpacking bytecode", archive, tree, SITE_PACKAGES)
}

fn unpack_wheels(job: &Job, tree: &mut Tree) -> Result<()> {
    for name in inputs::listed_in(PINS) {
        let wheel = BufReader::new(job.input(&name)?);
        unpack(job, &format!("unpacking {name}"), wheel, tree, SITE_PACKAGES)?;
    }
    Ok(())
}

fn compile(job: &Job, module: &Path, folder: &Path) -> Result<()> {
    let work = tempfile::tempdir_in(folder)?;
    build_tree(work.path(), |mut tree| {
        let library = member(BufReader::new(job.input("python")?), LIBRARY)?;
        unpack(job, "unpacking the library", Cursor::new(library), &mut tree, STDLIB)?;
        unpack_wheels(job, &mut tree)?;
        let boot = format!("{SITE_PACKAGES}/_belljar/boot.py");
        install_file(&mut tree, &boot, embedded_text(COMPILER).as_bytes(), false)?;
        let _shown = job.progress.step("compiling packages to bytecode");
        guest::bake(module, tree, work.path())
    })?;

    let mut tree = unlimited_tree(BlobStore::temporary("".into()));
    tree.mount(&Layer::load(work.path(), 1)?.into());
    let archive = tree.stat(tree.resolve(ROOT, ARCHIVE, true)?);
    let mut bytes = vec![0; archive.size.try_into()?];
    tree.read(archive.ino, 0, &mut bytes)?;
    Ok(std::fs::write(folder.join("all.zip"), bytes)?)
}
