//! Edits that make the module answer as CPython does on 64-bit Linux. `_belljar/linux/` is their
//! other half.

mod casts;
mod errors;
mod float_flags;
mod sizes;
mod vectors;
mod zones;

use wasmtime::Result;

use super::interface::Strings;
use crate::setup::editor::Editor;

pub(super) const SOURCE: &str = concat!(
    include_str!("mod.rs"),
    include_str!("casts.rs"),
    include_str!("errors.rs"),
    include_str!("float_flags.rs"),
    include_str!("sizes.rs"),
    include_str!("vectors.rs"),
    include_str!("zones.rs"),
);

/// Places below the stack's lowest point, which are 0 in the image. A result of smaller magnitude
/// than the first two may have underflowed.
const TINY_F64: u32 = 1000;
const TINY_F32: u32 = 1008;
/// Points to the table of the local time zone.
const ZONE: u32 = 1012;

pub(super) fn apply(editor: &mut Editor, strings: &mut Strings) -> Result<()> {
    // A count of 2³⁰ or more marks an immortal object.
    editor.add(
        "retain",
        "_Py_DecRef",
        "(param i32) (br_if 0 (i32.ge_u (i32.load (local.get 0)) (i32.const 0x40000000)))
        (i32.store (local.get 0) (i32.add (i32.load (local.get 0)) (i32.const 1)))",
    )?;
    errors::apply(editor, strings)?;
    zones::apply(editor)?;
    sizes::apply(editor, strings)?;
    float_flags::apply(editor)?;
    vectors::apply(editor)?;
    casts::apply(editor)
}
