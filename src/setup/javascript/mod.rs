//! Builds QuickJS with our glue.

mod intl;
mod typescript;

use std::path::Path;
use std::process::Command;

use wasmtime::Result;

use super::cache::Key;
use super::{Job, Recipe, embedded_text, inputs, install_embedded, write_embedded};
use crate::vfs::Tree;

const GLUE: &str = "javascript/glue";
const SHARED: &str = "c";
const CC_ARGS: &str = "javascript/cc-args.txt";

pub(super) struct Javascript;

impl Recipe for Javascript {
    fn module_key(&self, key: Key) -> Key {
        key.embedded(GLUE).embedded(SHARED).embedded(CC_ARGS)
    }

    fn build_module(&self, job: &Job, work: &Path) -> Result<Vec<u8>> {
        let (source, compiler) = (job.input("quickjs")?, job.input("zig")?);
        let _shown = job.progress.step("building QuickJS");
        inputs::unpack(compiler, work)?;
        inputs::unpack(source, &work.join("crate"))?;
        std::fs::rename(work.join("crate/quickjs"), work.join("quickjs"))?;
        write_embedded(GLUE, &work.join("glue"))?;
        write_embedded(SHARED, &work.join("glue"))?;

        let arguments = embedded_text(CC_ARGS)
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with('#'));
        let mut zig = Command::new(work.join("ziglang/zig"));
        zig.arg("cc").args(arguments).args(["-o", "module.wasm"]).current_dir(work);
        zig.env("ZIG_GLOBAL_CACHE_DIR", work.join("zig-cache"))
            .env("ZIG_LOCAL_CACHE_DIR", work.join("zig-cache"));
        inputs::run(&mut zig, "a cache folder that programs may run from")?;
        Ok(std::fs::read(work.join("module.wasm"))?)
    }

    fn install(&self, job: &Job, tree: &mut Tree) -> Result<()> {
        intl::install(job, tree)?;
        typescript::install(job, tree)?;
        install_embedded(tree, "javascript/lib", "/usr/lib/belljar")
    }
}
