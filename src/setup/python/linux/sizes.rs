//! Lengths past 2³¹, and NumPy's names for C's `long`.

use wasmtime::Result;

use super::Strings;
use crate::setup::editor::Editor;

pub(super) fn apply(editor: &mut Editor, strings: &mut Strings) -> Result<()> {
    widen_len(editor, strings)?;
    widen_type_names(editor, strings)
}

/// Ranges, and classes that are written in Python, may be longer than C can say.
fn widen_len(editor: &mut Editor, strings: &mut Strings) -> Result<()> {
    let overflow = editor.operand("slot_sq_length", "[I32Load]; Call PyNumber_AsSsize_t")?;
    let range = editor.operand("range_richcompare", "I32Load 0; [I32Const]; I32Ne; BrIf; Block")?;
    let method = strings.address_of("__len__");
    // An object's class is at 4, and a range's length at 20.
    let code = format!(
        "(param $it i32) (result i32) (local $length i32) (local $wide i64)
        (if (i32.eqz (call @PyErr_ExceptionMatches (i32.load (i32.const {overflow})))) (then (return (i32.const 0))))
        (call @PyErr_Clear)
        (if (i32.eq (i32.load offset=4 (local.get $it)) (i32.const {range}))
            (then (call @retain (local.tee $length (i32.load offset=20 (local.get $it)))))
            (else (local.set $length (call @PyObject_CallMethod (local.get $it) (i32.const {method}) (i32.const 0) (i32.const 0)))))
        (if (i32.eqz (local.get $length)) (then (return (i32.const 0))))
        (local.set $wide (call @PyLong_AsLongLong (local.get $length)))
        (call @_Py_DecRef (local.get $length))
        (if (call @PyErr_Occurred) (then (return (i32.const 0))))
        (call @PyLong_FromLongLong (local.get $wide))"
    );
    editor.add("length_after_failure", "PyObject_Size", &code)?;
    let length = "(if (result i32) (i32.ge_s (local.tee $size (call @PyObject_Size (local.get $it))) (i32.const 0))
        (then (call @PyLong_FromSsize_t (local.get $size)))
        (else (call @length_after_failure (local.get $it))))";
    editor.replace(
        "builtin_len",
        &format!("(param $size i32) (param $it i32) (result i32) {length}"),
    )?;

    // The interpreter's shortcut for `len` takes a size, tests it for -1, and makes an object of it.
    // Half the address of the finished object passes that test in its place.
    let interpreter = "_PyEval_EvalFrameDefault";
    let between =
        "LocalSet; LocalGet; I32Load 0; LocalSet; LocalGet; I32Const 0; I32LtS; BrIf; LocalGet";
    let make = format!("Call PyObject_Size; {between}; [Call PyLong_FromSsize_t]");
    let code = format!(
        "(param $it i32) (result i32) (local $size i32)
        (local.set $it {length})
        (select (i32.shr_u (local.get $it) (i32.const 1)) (i32.const -1) (local.get $it))"
    );
    editor.add("half_of_length", "PyObject_Size", &code)?;
    editor.edit(interpreter, &make, "i32.const 1 i32.shl")?;
    editor.edit(interpreter, &format!("[Call PyObject_Size]; {between}"), "call @half_of_length")
}

/// When a name stands for `long` (7) or `unsigned long` (8), the driver says whether `long long` is meant.
fn widen_type_names(editor: &mut Editor, strings: &mut Strings) -> Result<()> {
    let hook = strings.address_of("_belljar_means_64_bits");
    let code = format!(
        "(param $name i32) (param i32) (result i32) (local $type i32) (local $hook i32) (local $chosen i32) (local $number i32)
        (block $keep
            (br_if $keep (i32.eqz (local.tee $type (call @original__convert_from_str (local.get $name) (local.get 1)))))
            (br_if $keep (i32.gt_u (i32.sub (i32.load offset=16 (local.get $type)) (i32.const 7)) (i32.const 1)))
            (br_if $keep (i32.eqz (local.tee $hook (call @PySys_GetObject (i32.const {hook})))))
            (local.set $chosen (call @PyObject_CallOneArg (local.get $hook) (local.get $name)))
            (if (i32.eqz (local.get $chosen)) (then (call @_Py_DecRef (local.get $type)) (return (i32.const 0))))
            (if (i32.eq (call @PyObject_IsTrue (local.get $chosen)) (i32.const 1)) (then
                (local.set $number (i32.add (i32.load offset=16 (local.get $type)) (i32.const 2)))
                (call @_Py_DecRef (local.get $type))
                (local.set $type (call @PyArray_DescrFromType (local.get $number)))))
            (call @_Py_DecRef (local.get $chosen)))
        (local.get $type)"
    );
    editor.replace("_convert_from_str", &code)
}
