//! Fetches, verifies, builds and caches the runtimes that `runtimes/` describes.

mod cache;
mod editor;
mod inputs;
mod javascript;
mod progress;
mod python;

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use wasmtime::Result;

use self::cache::{Cache, Key};
use self::progress::Progress;
use crate::guest::{self, Image};
use crate::store::BlobStore;
use crate::vfs::{Clock, Quota, Tree};

static RUNTIMES: Dir = include_dir!("$CARGO_MANIFEST_DIR/runtimes");

const COMPILED: &str = "module.cwasm";

/// Part of every image's key. Raise it when the host changes what it saves, or what a guest sees
/// while it boots.
const IMAGE_FORMAT: &str = "1";

/// An interpreter that set-up prepares.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Runtime {
    /// CPython, with the scientific stack.
    Python,
    /// QuickJS.
    Javascript,
}

impl Runtime {
    /// Every runtime, the most used first.
    pub const ALL: [Self; 2] = [Self::Python, Self::Javascript];

    /// As the command line spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Javascript => "javascript",
        }
    }

    fn recipe(self) -> &'static dyn Recipe {
        match self {
            Self::Python => &python::Python,
            Self::Javascript => &javascript::Javascript,
        }
    }
}

/// A runtime could not be prepared. The message names the cause and the way out.
#[derive(Debug, Clone, thiserror::Error)]
#[error("could not set up {}: {reason}", runtime.name())]
pub struct SetupError {
    pub(crate) runtime: Runtime,
    pub(crate) reason: String,
}

/// What is particular to one runtime.
trait Recipe {
    /// Adds all that the module depends on.
    fn module_key(&self, key: Key) -> Key;
    /// Gives the module as WebAssembly. `work` is an empty folder that is thrown away after.
    fn build_module(&self, job: &Job, work: &Path) -> Result<Vec<u8>>;
    /// Puts what the interpreter boots from in one folder under `/usr`.
    fn install(&self, job: &Job, tree: &mut Tree) -> Result<()>;
}

struct Job {
    runtime: Runtime,
    cache: Cache,
    progress: Progress,
}

/// Loads a runtime from the cache, first building whatever is missing there. It blocks.
pub(crate) fn prepare(
    runtime: Runtime,
    cache: &Path,
    show_progress: bool,
) -> Result<Image, SetupError> {
    let prepare = || {
        let progress = Progress::new(runtime.name(), show_progress);
        Job { runtime, cache: Cache::open(cache)?, progress }.prepare()
    };
    prepare().map_err(|error| SetupError { runtime, reason: format!("{error:#}") })
}

/// `$BELLJAR_CACHE`, or else `belljar` in the user's cache folder.
pub fn default_cache() -> PathBuf {
    use etcetera::BaseStrategy;
    let users = || {
        etcetera::choose_base_strategy()
            .map_or_else(|_| std::env::temp_dir(), |base| base.cache_dir())
    };
    std::env::var_os("BELLJAR_CACHE").map_or_else(|| users().join("belljar"), PathBuf::from)
}

impl Job {
    fn prepare(&self) -> Result<Image> {
        let (name, recipe) = (self.runtime.name(), self.runtime.recipe());
        let engine = Key::new().text(&guest::engine_fingerprint().to_string());
        let module_key = recipe.module_key(engine.embedded(&format!("{name}/manifest.toml")));
        let image_key = module_key.clone().text(IMAGE_FORMAT).embedded(name);

        let module =
            self.cache.entry(&format!("{name}-module"), &module_key, &self.progress, |folder| {
                let wasm = recipe.build_module(self, tempfile::tempdir_in(folder)?.path())?;
                let _shown = self.progress.step("compiling for this machine");
                Ok(std::fs::write(folder.join(COMPILED), guest::compile(&wasm)?)?)
            })?;
        let compiled = module.join(COMPILED);

        let image =
            self.cache.entry(&format!("{name}-image"), &image_key, &self.progress, |folder| {
                let unlimited = Quota { bytes: u64::MAX, files: u64::MAX };
                let blobs = BlobStore::new(folder.into());
                let mut tree = Tree::new(unlimited, Clock::Fixed, blobs.clone());
                tree.unseal_usr();
                recipe.install(self, &mut tree)?;
                let _shown = self.progress.step("warming up the interpreter");
                guest::bake(&compiled, tree, folder)?;
                // Their scratch folder must be gone before this one is put in place.
                blobs.collect();
                Ok(())
            })?;

        Image::load(&compiled, &image, self.runtime as u8 + 1).map_err(|error| {
            let (module, image) = (module.display(), image.display());
            error.context(format!("the cache is damaged; remove {module} and {image}"))
        })
    }
}

/// The files at or under `path` in `runtimes/`, in order, with their paths from there.
fn embedded_files(path: &str) -> Vec<(&'static Path, &'static [u8])> {
    let mut pending: Vec<_> = RUNTIMES.get_entry(path).into_iter().collect();
    let mut files = Vec::new();
    while let Some(entry) = pending.pop() {
        pending.extend(entry.children());
        let relative = entry.path().strip_prefix(path).unwrap_or(entry.path());
        files.extend(entry.as_file().map(|file| (relative, file.contents())));
    }
    files.sort();
    files
}

fn embedded_text(path: &str) -> &'static str {
    RUNTIMES.get_file(path).and_then(|file| file.contents_utf8()).expect("it is in runtimes/")
}

fn install_file(tree: &mut Tree, path: &str, contents: &[u8]) -> Result<()> {
    let file = tree.create_unnamed();
    tree.write(file, 0, contents)?;
    tree.publish(file, path)?;
    tree.close(file);
    Ok(())
}

fn install_embedded(tree: &mut Tree, from: &str, to: &str) -> Result<()> {
    for (path, contents) in embedded_files(from) {
        install_file(tree, &format!("{to}/{}", path.display()), contents)?;
    }
    Ok(())
}
