//! Makes NumPy's casts from floating point give what they give on x86-64, warnings included.
//!
//! WebAssembly clamps to the type's range, and takes NaN for 0. So `-1.0` would become 0 as a
//! `uint8`, and a missing value a plausible number.

use wasmtime::Result;

use super::float_flags::LOCALS;
use crate::setup::editor::Editor;

const LOOPS: [&str; 4] = ["_cast", "_contig_cast", "_aligned_cast", "_aligned_contig_cast"];

pub(super) fn apply(editor: &mut Editor) -> Result<()> {
    add_conversions(editor)?;
    let mut rewrite = |from: &str, to: &str, code_for: &dyn Fn(&str) -> Option<String>| {
        let rewrite =
            |kind| editor.rewrite(&format!("{kind}_{from}_to_{to}"), None, LOCALS, code_for);
        LOOPS.into_iter().try_for_each(rewrite)
    };
    for from in ["half", "float", "double", "cfloat", "cdouble"] {
        // Narrow types go by way of the signed type that holds them, and then wrap.
        for (targets, way) in [
            ("byte ubyte short ushort int long", "i32"),
            ("uint ulong longlong", "i64"),
            ("ulonglong", "u64"),
        ] {
            for to in targets.split(' ') {
                rewrite(from, to, &|instruction| converted(instruction, way))?;
            }
        }
    }
    for (from, to) in
        [("double", "float"), ("double", "cfloat"), ("cdouble", "float"), ("cdouble", "cfloat")]
    {
        rewrite(from, to, &narrowed)?;
    }
    Ok(())
}

/// These are for values that may be out of range.
fn add_conversions(editor: &mut Editor) -> Result<()> {
    let invalid = "(call @npy_set_floatstatus_invalid)";
    for (way, bits) in [("i32", 31), ("i64", 63)] {
        let code = format!(
            "(param f64) (result {way})
            (if (f64.ne (f64.trunc (local.get 0)) (f64.const -0x1p{bits})) (then {invalid}))
            ({way}.shl ({way}.const 1) ({way}.const {bits}))"
        );
        editor.add_with_own_type(&format!("large_to_{way}"), &code)?;
    }
    let code = format!(
        "(param f64) (result i64)
        (if (f64.ge (local.get 0) (f64.const 0x1p64)) (then {invalid} (return (i64.const 0))))
        (if (f64.gt (local.get 0) (f64.const 0)) (then (return (i64.trunc_sat_f64_u (local.get 0)))))
        (call @large_to_i64 (local.get 0))"
    );
    editor.add_with_own_type("large_to_u64", &code)
}

fn converted(instruction: &str, way: &str) -> Option<String> {
    let (result, source) = instruction.split_once("TruncSat")?;
    let widen = if source.starts_with("F32") { "f64.promote_f32" } else { "" };
    let (kind, bits) = if way == "i32" { ("i32", 31) } else { ("i64", 63) };
    let wrap = if result == "I32" && kind == "i64" { "i32.wrap_i64" } else { "" };
    Some(format!(
        "{widen} local.tee $a64 f64.abs f64.const 0x1p{bits} f64.lt
        (if (result {kind})
            (then ({kind}.trunc_sat_f64_s (local.get $a64)))
            (else (call @large_to_{way} (local.get $a64))))
        {wrap}"
    ))
}

fn narrowed(instruction: &str) -> Option<String> {
    (instruction == "F32DemoteF64").then(|| {
        "local.tee $a64 {} local.tee $r32
        (if (f32.ge (f32.abs (local.get $r32)) (f32.const inf)) (then
            (call @note_flags (local.get $a64) (local.get $a64) (f64.const inf) (i32.const 0) (i32.const 0))))"
            .into()
    })
}
