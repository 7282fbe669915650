//! Raises floating-point flags in NumPy's loops, as a processor would. WebAssembly has none.
//!
//! NumPy keeps a word in place of the processor's, and turns it into warnings and errors as usual.
//! Each operation in its loops gets a cheap test, which ordinary values and NaN pass. What fails
//! that goes to `note_flags`, which works out from the operands and the result what happened.

use wasmtime::Result;

use super::{TINY_F32, TINY_F64};
use crate::setup::editor::Editor;

const ARITHMETIC: &str =
    "add subtract multiply divide add_indexed subtract_indexed multiply_indexed square reciprocal";
const REAL: &str =
    "divide_indexed floor_divide floor_divide_indexed remainder exp exp2 expm1 log log2 log10 log1p
    sin cos tan arcsin arccos sinh cosh arccosh arctanh ldexp ldexp_int64";
const WIDE: &str = "sqrt power divmod";
const SCALAR: &str = "add subtract multiply";
const REAL_SCALAR: &str = "true_divide floor_divide power";
const WIDE_SCALAR: &str = "remainder divmod";

/// The prefix of each type's functions, and their operations.
const LOOPS: [(&str, &[&str]); 10] = [
    ("DOUBLE", &[ARITHMETIC, REAL, WIDE]),
    ("FLOAT", &[ARITHMETIC, REAL, WIDE]),
    ("HALF", &[ARITHMETIC, REAL, "pairwise_sum"]),
    ("CDOUBLE", &[ARITHMETIC, "pairwise_sum"]),
    ("CFLOAT", &[ARITHMETIC, "pairwise_sum"]),
    ("double", &[SCALAR, REAL_SCALAR, WIDE_SCALAR]),
    ("float", &[SCALAR, REAL_SCALAR, WIDE_SCALAR]),
    ("half", &[SCALAR, REAL_SCALAR]),
    ("cdouble", &[SCALAR]),
    ("cfloat", &[SCALAR]),
];
/// Loops that call `fmod`, `pow` or `hypot` through a pointer, and helpers that were not inlined.
const OTHERS: &str = "PyUFunc_dd_d PyUFunc_ff_f npy_sqrtf npy_divmodf npy_powf npy_clog npy_clogf";

/// For each width, the operands and the result. Then an exponent, or a pointer to a function.
pub(super) const LOCALS: &str = "(local $a64 f64) (local $b64 f64) (local $r64 f64)
    (local $a32 f32) (local $b32 f32) (local $r32 f32) (local $n i32)";

pub(super) fn apply(editor: &mut Editor) -> Result<()> {
    add_note_flags(editor)?;
    watch_for_underflow_on_request(editor)?;
    for (kind, operations) in LOOPS {
        // CPython's own `float_add` and its like have the same names as NumPy's.
        let mark = (kind == "float").then_some("Call npy_clear_floatstatus_barrier");
        for operation in operations.iter().flat_map(|group| group.split_whitespace()) {
            editor.rewrite(&format!("{kind}_{operation}"), mark, LOCALS, checked)?;
        }
    }
    for function in OTHERS.split_whitespace() {
        editor.rewrite(function, None, LOCALS, checked)?;
    }
    check_sums(editor, "DOUBLE", 64)?;
    check_sums(editor, "FLOAT", 32)
}

/// Its last two arguments say whether an infinite result would be a pole, and whether a tiny one an
/// underflow.
fn add_note_flags(editor: &mut Editor) -> Result<()> {
    let word = editor.operand("npy_set_floatstatus_invalid", "[I32Load]")?;
    let raise = |flag: &str| {
        format!(
            "(return (i32.store (i32.const {word}) (i32.or (i32.load (i32.const {word})) {flag})))"
        )
    };
    let both =
        |test: &str| format!("(i32.and {} {})", test.replace('?', "$a"), test.replace('?', "$b"));
    let code = format!(
        "(param $a f64) (param $b f64) (param $r f64) (param $is_pole i32) (param $can_underflow i32)
        (if (f64.ne (local.get $r) (local.get $r)) (then (br_if 1 (i32.eqz {are_numbers})) {invalid}))
        (br_if 0 (i32.eqz {are_finite}))
        (if (f64.eq (f64.abs (local.get $r)) (f64.const inf)) (then {pole_or_overflow}))
        (if (i32.and (local.get $can_underflow) {are_not_zero}) (then {underflow}))",
        are_numbers = both("(f64.eq (local.get ?) (local.get ?))"),
        are_finite = both("(f64.lt (f64.abs (local.get ?)) (f64.const inf))"),
        are_not_zero = both("(f64.ne (local.get ?) (f64.const 0))"),
        invalid = raise("(i32.const 1)"),
        pole_or_overflow = raise("(select (i32.const 4) (i32.const 8) (local.get $is_pole))"),
        underflow = raise("(i32.const 16)"),
    );
    editor.add_with_own_type("note_flags", &code)
}

/// Zeros fail the test for underflow, and are common. So it is off until `np.seterr` or
/// `np.errstate` first asks for more than "ignore", which is 0.
fn watch_for_underflow_on_request(editor: &mut Editor) -> Result<()> {
    let code = format!(
        "(param $mode i32) (result i32)
        (if (i32.gt_s (local.get $mode) (i32.const 0)) (then
            (f64.store (i32.const {TINY_F64}) (f64.const 0x1p-1022))
            (f32.store (i32.const {TINY_F32}) (f32.const 0x1p-126))))
        (local.get $mode)"
    );
    editor.add("note_underflow_mode", "malloc", &code)?;
    editor.edit(
        "extobj_make_extobj",
        "[I32Const 6]; I32Shl",
        "call @note_underflow_mode i32.const 6",
    )
}

/// Tests would triple the cost of a sum. So a run of up to 128 items is added without them, and again
/// with them only if its total is not finite.
fn check_sums(editor: &mut Editor, kind: &str, bits: u32) -> Result<()> {
    let name = format!("{kind}_pairwise_sum");
    editor.copy(&name, &format!("unchecked_{name}"))?;
    editor.rewrite(&name, None, LOCALS, checked)?;
    let arguments = "(local.get 0) (local.get 1) (local.get 2)";
    let code = format!(
        "(param i32 i32 i32) (result f{bits}) (local $sum f{bits})
        (if (i32.le_s (local.get 1) (i32.const 128)) (then
            (local.set $sum (call @unchecked_{name} {arguments}))
            (if (f{bits}.lt (f{bits}.abs (local.get $sum)) (f{bits}.const inf)) (then (return (local.get $sum))))))
        (call @original_{name} {arguments})"
    );
    editor.replace(&name, &code)
}

/// What an operation takes, and how to tell that it went wrong. In its code `W` is the width in bits.
struct Check {
    operands: &'static str,
    is_suspect: &'static str,
    is_pole: &'static str,
    can_underflow: bool,
}

const ONE: &str = "local.tee $aW local.tee $bW";
const TWO: &str = "local.set $bW local.tee $aW local.get $bW";
const WITH_EXPONENT: &str = "local.set $n local.tee $aW local.tee $bW local.get $n";
const WITH_POINTER: &str = "local.set $n local.set $bW local.tee $aW local.get $bW local.get $n";
const NOT_FINITE: &str = "(i32.eqz (fW.lt (fW.abs (local.get $rW)) (fW.const inf)))";
/// Nothing smaller can make a sum or a product overflow.
const LARGE_OPERAND: &str =
    "(fW.ge (fW.add (fW.abs (local.get $aW)) (fW.abs (local.get $bW))) (fW.const ROOT))";
const NEVER: &str = "(i32.const 0)";
const AT_ZERO: &str = "(fW.eq (local.get $aW) (fW.const 0))";

fn check_of(operation: &str) -> Option<Check> {
    let check = |operands, is_suspect, is_pole, can_underflow| Check {
        operands,
        is_suspect,
        is_pole,
        can_underflow,
    };
    Some(match operation {
        "Add" | "Sub" => check(TWO, LARGE_OPERAND, NEVER, false),
        "Mul" => check(TWO, LARGE_OPERAND, NEVER, true),
        "Div" => check(
            TWO,
            "(fW.ge (fW.abs (local.get $aW)) (fW.mul (fW.abs (local.get $bW)) (fW.const ROOT)))",
            "(fW.eq (local.get $bW) (fW.const 0))",
            true,
        ),
        "Sqrt" => check(ONE, "(fW.lt (local.get $aW) (fW.const 0))", NEVER, false),
        "log" | "log2" | "log10" | "log1p" | "atanh" => {
            check(ONE, NOT_FINITE, "(i32.const 1)", false)
        }
        "exp" | "exp2" => check(ONE, NOT_FINITE, NEVER, true),
        "expm1" | "sin" | "cos" | "tan" | "asin" | "acos" | "sinh" | "cosh" | "acosh" => {
            check(ONE, NOT_FINITE, NEVER, false)
        }
        "fmod" => check(TWO, NOT_FINITE, NEVER, false),
        "pow" => check(TWO, NOT_FINITE, AT_ZERO, true),
        "ldexp" => check(WITH_EXPONENT, NOT_FINITE, NEVER, true),
        "pointer" => check(WITH_POINTER, NOT_FINITE, AT_ZERO, false),
        _ => return None,
    })
}

/// Somewhat under the square root of the largest number.
pub(super) fn root_of_largest(bits: u32) -> &'static str {
    if bits == 32 { "0x1p63" } else { "0x1p511" }
}

/// The instruction with its test, if it is one that can raise a flag.
fn checked(instruction: &str) -> Option<String> {
    let (bits, operation) = match instruction.split_once(' ') {
        Some(("Call", name)) => name.strip_suffix('f').map_or((64, name), |name| (32, name)),
        Some(("CallIndirect", "[F64, F64]")) => (64, "pointer"),
        Some(("CallIndirect", "[F32, F32]")) => (32, "pointer"),
        _ => (instruction.strip_prefix('F')?.get(..2)?.parse().ok()?, &instruction[3..]),
    };
    let Check { operands, is_suspect, is_pole, can_underflow } = check_of(operation)?;
    let widen = if bits == 32 { "f64.promote_f32" } else { "" };
    let values = format!("local.get $aW {widen} local.get $bW {widen} local.get $rW {widen}");
    let mut code = format!(
        "{operands} {{}} local.tee $rW (if {is_suspect} (then {values} {is_pole} i32.const 0 call @note_flags))"
    );
    if can_underflow {
        let tiny = if bits == 32 { TINY_F32 } else { TINY_F64 };
        code += &format!(
            "(if (fW.lt (fW.abs (local.get $rW)) (fW.load (i32.const {tiny})))
                (then {values} i32.const 0 i32.const 1 call @note_flags))"
        );
    }
    Some(code.replace("ROOT", root_of_largest(bits)).replace('W', &bits.to_string()))
}
