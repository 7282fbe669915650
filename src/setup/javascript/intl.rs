//! Lays out the locale data that `Intl` reads.

use wasmtime::Result;

use crate::setup::Job;
use crate::vfs::Tree;

pub(super) fn install(_: &Job, _: &mut Tree) -> Result<()> {
    Ok(())
}
