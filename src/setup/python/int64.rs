//! Gives NumPy the default integer of a 64-bit machine.
//!
//! On wasm32 that default is C's 32-bit `long`, so `np.arange(100000).sum()` wraps in silence.
//! Edits here mend it, with the driver's `int64.py`: the default becomes `long long`, C
//! code accepts such arrays as indices, and the 32-bit arithmetic that is left raises on overflow.
//!
//! NumPy's type numbers: 5 is `int`, 7 is `long` (`int32` and `intp`), and 9 is `long long`.

use wasmtime::Result;

use super::interface::Strings;
use crate::setup::editor::Editor;

pub(super) fn apply(editor: &mut Editor, strings: &mut Strings) -> Result<()> {
    widen_the_default(editor)?;
    accept_wide_indices(editor)?;
    check_subscripts(editor, strings)?;
    blame_memory_for_huge_sizes(editor)?;
    refuse_to_wrap(editor, strings)
}

fn widen_the_default(editor: &mut Editor) -> Result<()> {
    const LONG_DESCRIPTOR: &str = "[I32Const 7]; Call PyArray_DescrFromType";
    let python_int = editor.operand(
        "_convert_from_any",
        "[I32Const]; I32Ne; BrIf; I32Const 7; Call PyArray_DescrFromType",
    )?;

    for function in [
        "discover_descriptor_from_pylong",
        "int_default_descriptor",
        "_convert_from_any",
        "PyArray_ArangeObj",
    ] {
        editor.edit(function, LONG_DESCRIPTOR, "i32.const 9")?;
    }
    editor.edit("discover_descriptor_from_pylong", "[I32Const 7]; I32Const 9", "i32.const 9")?;
    // This array stands in for Python ints in ufuncs.
    let stand_in = format!("{LONG_DESCRIPTOR}; I32Const 0; Call PyArray_Zeros");
    editor.edit("_multiarray_umath_exec", &stand_in, "i32.const 9")?;

    // A bool with a Python int: the class of the int64 descriptor, in place of intp's.
    let class = "drop (i32.load offset=4 (call @PyArray_DescrFromType (i32.const 9)))";
    editor.edit("int_common_dtype", "BrIf; I32Const 0; [I32Load]; LocalTee; I32Load 0", class)?;

    // Sums and products of narrow types: a default, a limit on item size, and a table of 7s and 8s.
    let reduce = "reducelike_promote_and_resolve";
    editor.edit(reduce, "[I32Const 7]; LocalSet", "i32.const 9")?;
    editor.edit(reduce, "[I32Const 3]; I32LeU", "i32.const 7")?;
    let table = "I32Const 8; I32GtU; BrIf; LocalGet; [I32Load8U]";
    editor.edit(reduce, table, "i32.load8_u offset={} i32.const 2 i32.add")?;

    // Two shortcuts for `int` lead to `long`. Comparing with NULL instead, they are never taken.
    let one_int = format!("[I32Const {python_int}]; I32Ne; BrIf; I32Const -2");
    editor.edit("ufunc_generic_fastcall", &one_int, "i32.const 0")?;
    let randint = "__pyx_pw_5numpy_6random_6mtrand_11RandomState_31randint";
    editor.edit(randint, &format!("[I32Const {python_int}]; I32Eq"), "i32.const 0")
}

/// Allows int64 to int32 when every value fits. The table of safe casts must stay as it is,
/// because the choice of ufunc loops depends on it.
fn accept_wide_indices(editor: &mut Editor) -> Result<()> {
    // Gives a copy with that type number, or NULL with an error set. 68 is NPY_SAME_VALUE_CASTING.
    editor.add(
        "narrowed",
        "PyObject_GetAttrString",
        "(param $array i32) (param $kind i32) (result i32) (local $copy i32)
        (local.set $copy (call @PyArray_NewLikeArray
            (local.get $array) (i32.const 2) (call @PyArray_DescrFromType (local.get $kind)) (i32.const 0)))
        (if (i32.eqz (local.get $copy)) (then (return (i32.const 0))))
        (if (call @PyArray_AssignArray (local.get $copy) (local.get $array) (i32.const 0) (i32.const 68))
            (then (call @_Py_DecRef (local.get $copy)) (return (i32.const 0))))
        (local.get $copy)",
    )?;
    // An array's descriptor is at 28, and a descriptor's type number at 16.
    editor.add(
        "can_cast_or_fits",
        "PyArray_CanCastArrayTo",
        "(param $array i32) (param $to i32) (param $rule i32) (result i32) (local $trial i32) (local $kind i32)
        (if (call @PyArray_CanCastArrayTo (local.get $array) (local.get $to) (local.get $rule))
            (then (return (i32.const 1))))
        (block $refuse
            (br_if $refuse (i32.ne (i32.const 9) (i32.load offset=16 (i32.load offset=28 (local.get $array)))))
            (local.set $kind (i32.load offset=16 (local.get $to)))
            (br_if $refuse (i32.and (i32.ne (local.get $kind) (i32.const 5)) (i32.ne (local.get $kind) (i32.const 7))))
            (br_if $refuse (i32.eqz (local.tee $trial (call @narrowed (local.get $array) (local.get $kind)))))
            (call @_Py_DecRef (local.get $trial))
            (return (i32.const 1)))
        (i32.const 0)",
    )?;
    for function in ["PyArray_FromArray", "array_astype"] {
        editor.edit(function, "[Call PyArray_CanCastArrayTo]", "call @can_cast_or_fits")?;
    }
    Ok(())
}

/// Subscripts are cast to `intp` unchecked, so `a[[2**32 + 1]]` would be `a[[1]]`.
fn check_subscripts(editor: &mut Editor, strings: &mut Strings) -> Result<()> {
    let index_error = editor.operand("list_subscript", "[I32Load]; Call PyNumber_AsSsize_t")?;
    let message = strings.address_of("an index is out of bounds: no array here has 2**31 items");
    // A parsed subscript is 12 bytes: its object first, and its kind last, which is 16 for an array.
    let subscript = address("(local.get $parsed)".into(), &[("i", "(i32.const 12)".into())]);
    let count = "(i32.load (local.get $count))";
    // The mask has the bits of the type numbers that `intp` cannot hold: 6, 8, 9 and 10.
    let narrow = format!(
        "(block $fits
            (br_if $fits (i32.ne (i32.load offset=8 {subscript}) (i32.const 16)))
            (local.set $array (i32.load {subscript}))
            (br_if $fits (i32.eqz (i32.and (i32.const 0x740)
                (i32.shl (i32.const 1) (i32.load offset=16 (i32.load offset=28 (local.get $array)))))))
            (i32.store {subscript} (call @narrowed (local.get $array) (i32.const 7)))
            (call @_Py_DecRef (local.get $array))
            (br_if $failed (i32.eqz (i32.load {subscript}))))"
    );
    let release =
        format!("(if (i32.load {subscript}) (then (call @_Py_DecRef (i32.load {subscript}))))");
    let arguments: Vec<_> = (0..9).map(|n| format!("(local.get {n})")).collect();
    let code = format!(
        "(param i32 i32 i32) (param $parsed i32) (param $count i32) (param i32 i32 i32 i32) (result i32)
        (local $kinds i32) (local $i i32) (local $array i32)
        (local.set $kinds (call @original_prepare_index_noarray {}))
        (if (i32.lt_s (local.get $kinds) (i32.const 0)) (then (return (local.get $kinds))))
        (block $failed {} (return (local.get $kinds)))
        {}
        (if (i32.eqz (call @PyErr_ExceptionMatches (i32.load (i32.const {memory_error}))))
            (then (call @PyErr_SetString (i32.load (i32.const {index_error})) (i32.const {message}))))
        (i32.const -1)",
        arguments.concat(),
        repeat("i", count, &narrow),
        repeat("i", count, &release),
        memory_error = memory_error(editor)?,
    );
    editor.replace("prepare_index_noarray", &code)
}

/// `[0] * 10**10` is too much memory on a 64-bit machine, and not a number too large.
fn blame_memory_for_huge_sizes(editor: &mut Editor) -> Result<()> {
    let load = format!("i32.load offset={}", memory_error(editor)?);
    for (function, count) in [
        ("PyNumber_Multiply", 2),
        ("PyNumber_InPlaceMultiply", 2),
        ("bytes_new", 1),
        ("bytearray___init__", 1),
    ] {
        editor.edit_each(function, count, "[I32Load]; Call PyNumber_AsSsize_t", &load)?;
    }
    Ok(())
}

/// Where the pointer to that exception is.
fn memory_error(editor: &Editor) -> Result<u32> {
    editor.operand("_PyErr_NoMemory", "Block; I32Const 0; [I32Load]; I32Const 4; I32Add")
}

/// Each gives an `i64` from the `i64`s `$a` and `$b`: exact if it fits 32 bits, and past them if not.
const OPERATIONS: [(&str, &str); 7] = [
    ("add", "(i64.add (local.get $a) (local.get $b))"),
    ("subtract", "(i64.sub (local.get $a) (local.get $b))"),
    ("multiply", "(i64.mul (local.get $a) (local.get $b))"),
    ("square", "(i64.mul (local.get $a) (local.get $a))"),
    ("lcm", "(call @wide_lcm (local.get $a) (local.get $b))"),
    (
        "left_shift",
        "(i64.shl (local.get $a) (select (local.get $b) (i64.const 32) (i64.lt_u (local.get $b) (i64.const 32))))",
    ),
    (
        "power",
        "(i64.trunc_sat_f64_s (f64.nearest (call @pow (f64.convert_i64_s (local.get $a)) (f64.convert_i64_s (local.get $b)))))",
    ),
];

const LCM: &str = "(param $a i64) (param $b i64) (result i64) (local $product i64)
    (local.set $product (i64.mul (local.get $a) (local.get $b)))
    (if (i64.eqz (local.get $product)) (then (return (i64.const 0))))
    (loop $euclid
        (local.get $b)
        (local.set $b (i64.rem_s (local.get $a) (local.get $b)))
        (local.set $a)
        (br_if $euclid (i64.ne (local.get $b) (i64.const 0))))
    (local.set $a (i64.div_s (local.get $product) (local.get $a)))
    (select (local.get $a) (i64.sub (i64.const 0) (local.get $a)) (i64.gt_s (local.get $a) (i64.const 0)))";

const LOOP_PARAMETERS: &str =
    "(param $arrays i32) (param $sizes i32) (param $steps i32) (param $data i32)";
const OVERFLOWED: &str = "(i64.ne (local.get $result) (i64.extend32_s (local.get $result)))";

fn refuse_to_wrap(editor: &mut Editor, strings: &mut Strings) -> Result<()> {
    let exception = editor.operand("PyLong_AsInt", "[I32Load]; I32Const; Call PyErr_SetString")?;
    let message = strings.address_of("int32 overflow: convert with .astype('int64') first");
    let raise = format!(
        "(call @npy_gil_error (i32.load (i32.const {exception})) (i32.const {message}) (i32.const 0))"
    );
    editor.add("raise_overflow", "_initialize", &raise)?;
    let warn = "PyUFunc_GiveFloatingpointErrors";
    editor.add(
        "fail_with_overflow",
        warn,
        "(param i32 i32) (result i32) (call @raise_overflow) (i32.const -1)",
    )?;

    editor.add_with_own_type("wide_lcm", LCM)?;

    // Both are 32 bits wide, and NumPy picks loops from either.
    for kind in ["INT", "LONG"] {
        for (operation, formula) in OPERATIONS {
            let name = format!("{kind}_{operation}");
            editor.replace(&name, &elementwise(&name, formula))?;
        }
        for (operation, formula) in &OPERATIONS[..3] {
            editor.replace(&format!("{kind}_{operation}_indexed"), &indexed(formula))?;
        }
        editor.replace(&format!("{kind}_dot"), &dot())?;
        editor.replace(&format!("{kind}_matmul"), &matmul(kind))?;

        // Scalars notice overflow in these three, but only warn.
        let scalar = kind.to_lowercase();
        for operation in ["add", "subtract", "multiply"] {
            editor.edit(
                &format!("{scalar}_{operation}"),
                &format!("[Call {warn}]"),
                "call @fail_with_overflow",
            )?;
        }
        // In these two they do not, so 4, "promotion required", sends them to the loops above.
        let convert = format!("convert_to_{scalar}");
        let defer = format!(
            "(param i32 i32 i32) (result i32)
            (local.set 0 (call @{convert} (local.get 0) (local.get 1) (local.get 2)))
            (select (local.get 0) (i32.const 4) (i32.le_s (local.get 0) (i32.const 0)))"
        );
        editor.add(&format!("defer_{scalar}"), &convert, &defer)?;
        for operation in ["power", "lshift"] {
            editor.edit(
                &format!("{scalar}_{operation}"),
                &format!("[Call {convert}]"),
                &format!("call @defer_{scalar}"),
            )?;
        }
    }
    Ok(())
}

fn elementwise(name: &str, formula: &str) -> String {
    let element = |n| address(item("arrays", n), &[("i", item("steps", n))]);
    let (first, second) = (element(0), element(1));
    let output = if name.ends_with("square") { element(1) } else { element(2) };
    // The original loop has NumPy's own error for a negative exponent.
    let guard = if name.ends_with("power") {
        format!(
            "(if (i64.lt_s (local.get $b) (i64.const 0)) (then (return
                (call @original_{name} (local.get $arrays) (local.get $sizes) (local.get $steps) (local.get $data)))))"
        )
    } else {
        String::new()
    };
    let body = format!(
        "(local.set $a (i64.load32_s {first})) (local.set $b (i64.load32_s {second})) {guard}
        (local.set $result {formula})
        (if {OVERFLOWED} (then (return (call @raise_overflow))))
        (i64.store32 {output} (local.get $result))"
    );
    let locals = "(local $i i32) (local $a i64) (local $b i64) (local $result i64)";
    format!("{LOOP_PARAMETERS} {locals} {}", repeat("i", &item("sizes", 0), &body))
}

/// For `np.add.at` and its like. The arrays are the target, indices and values. The fourth step is
/// the target's length, from which a negative index counts.
fn indexed(formula: &str) -> String {
    let element = |n| address(item("arrays", n), &[("i", item("steps", n))]);
    let target = address(item("arrays", 0), &[("at", item("steps", 0))]);
    let body = format!(
        "(if (i32.lt_s (local.tee $at (i32.load {})) (i32.const 0))
            (then (local.set $at (i32.add (local.get $at) {}))))
        (local.set $a (i64.load32_s {target})) (local.set $b (i64.load32_s {}))
        (local.set $result {formula})
        (if {OVERFLOWED} (then (call @raise_overflow) (return (i32.const -1))))
        (i64.store32 {target} (local.get $result))",
        element(1),
        item("steps", 3),
        element(2),
    );
    let locals = "(local $i i32) (local $at i32) (local $a i64) (local $b i64) (local $result i64)";
    let each = repeat("i", &item("sizes", 0), &body);
    format!("(param i32) {LOOP_PARAMETERS} (result i32) {locals} {each} (i32.const 0)")
}

fn dot() -> String {
    let factor = |array: &str| {
        address(format!("(local.get ${array})"), &[("i", format!("(local.get ${array}_step)"))])
    };
    let (left, right) = (factor("left"), factor("right"));
    let accumulate = format!(
        "(local.set $result (i64.add (local.get $result) (i64.mul (i64.load32_s {left}) (i64.load32_s {right}))))"
    );
    format!(
        "(param $left i32) (param $left_step i32) (param $right i32) (param $right_step i32)
        (param $output i32) (param $count i32) (param i32) (local $i i32) (local $result i64)
        {}
        (if {OVERFLOWED} (then (call @raise_overflow)))
        (i64.store32 (local.get $output) (local.get $result))",
        repeat("i", "(local.get $count)", &accumulate)
    )
}

/// Sizes are batch, rows, inner and columns. Steps are three for the batch, then two for each array.
fn matmul(kind: &str) -> String {
    let step = |n| item("steps", n);
    let row = address(item("arrays", 0), &[("batch", step(0)), ("row", step(3))]);
    let column = address(item("arrays", 1), &[("batch", step(1)), ("column", step(6))]);
    let output =
        address(item("arrays", 2), &[("batch", step(2)), ("row", step(7)), ("column", step(8))]);
    let inner = item("sizes", 2);
    let cell = format!(
        "(call @{kind}_dot {row} {} {column} {} {output} {inner} (i32.const 0))",
        step(4),
        step(5)
    );
    let nest = |body: String, (counter, size)| repeat(counter, &item("sizes", size), &body);
    let loops = [("column", 3), ("row", 1), ("batch", 0)].into_iter().fold(cell, nest);
    format!("{LOOP_PARAMETERS} (local $batch i32) (local $row i32) (local $column i32) {loops}")
}

fn item(list: &str, n: usize) -> String {
    format!("(i32.load offset={} (local.get ${list}))", 4 * n)
}

/// `base` plus each counter times its step.
fn address(base: String, terms: &[(&str, String)]) -> String {
    let add = |sum, (counter, step): &(&str, String)| {
        format!("(i32.add {sum} (i32.mul (local.get ${counter}) {step}))")
    };
    terms.iter().fold(base, add)
}

fn repeat(counter: &str, count: &str, body: &str) -> String {
    format!(
        "(local.set ${counter} (i32.const 0))
        (block $done (loop $next
            (br_if $done (i32.ge_s (local.get ${counter}) {count}))
            {body}
            (local.set ${counter} (i32.add (local.get ${counter}) (i32.const 1)))
            (br $next)))"
    )
}
