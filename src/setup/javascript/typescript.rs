//! Lays out what turns TypeScript into JavaScript.

use wasmtime::Result;

use crate::setup::Job;
use crate::vfs::Tree;

pub(super) fn install(_: &Job, _: &mut Tree) -> Result<()> {
    Ok(())
}
