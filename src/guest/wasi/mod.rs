//! WASI preview 1 over the sandbox's own tree. No call reaches a host file, socket or variable.

mod calls;
mod clocks;
mod convert;
#[cfg(test)]
mod fuzz;
mod listing;
mod paths;
mod transfer;

pub use convert::errno;

use wasmtime::{Linker, Result};

use super::Metering;
use super::process::Process;

pub(super) fn add_to_linker(linker: &mut Linker<Process>, metering: Metering) -> Result<()> {
    wasmtime_wasi::p1::wasi_snapshot_preview1::add_to_linker(linker, |process| process)?;
    if metering == Metering::Fuel {
        linker.allow_shadowing(true);
        linker.func_wrap("wasi_snapshot_preview1", "clock_time_get", clocks::metered_time)?;
    }
    Ok(())
}
