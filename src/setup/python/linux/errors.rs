//! Gives `OSError` Linux's numbers and texts. C code keeps WASI's among itself.

use wasmtime::Result;

use super::Strings;
use crate::setup::editor::Editor;

pub(super) fn apply(editor: &mut Editor, strings: &mut Strings) -> Result<()> {
    // The driver's dictionary gives, for a WASI number, the exception's first two arguments.
    let table = strings.address_of("_belljar_errors");
    let put = |n: u32| {
        format!(
            "(local.set $it (call @PyTuple_GetItem (local.get $pair) (i32.const {n})))
            (call @retain (local.get $it))
            (drop (call @PyTuple_SetItem (local.get $arguments) (i32.const {n}) (local.get $it)))"
        )
    };
    let code = format!(
        "(param $class i32) (param $arguments i32) (param i32) (result i32) (local $pair i32) (local $it i32)
        (block $unknown
            (br_if $unknown (i32.eqz (local.tee $it (call @PySys_GetObject (i32.const {table})))))
            (br_if $unknown (i32.eqz (local.tee $pair (call @PyDict_GetItem
                (local.get $it) (call @PyTuple_GetItem (local.get $arguments) (i32.const 0))))))
            {} {})
        (call @PyObject_Call (local.get $class) (local.get $arguments) (i32.const 0))",
        put(0),
        put(1),
    );
    editor.add("make_linux_error", "PyObject_Call", &code)?;
    let raise = "PyErr_SetFromErrnoWithFilenameObjects";
    editor.edit(raise, "[Call PyObject_Call]", "call @make_linux_error")?;

    // The places where C reads an exception's number, or makes one by itself: EINTR and EAGAIN.
    editor.edit("_PyIO_trap_eintr", "[I32Const 27]", "i32.const 4")?;
    let errno =
        editor.operand(raise, "[I32Load]; LocalTee; I32Eqz; BrIf; Block; LocalGet; I32Const 27")?;
    for function in
        ["_set_BlockingIOError", "_io_BufferedWriter_write", "_bufferedwriter_flush_unlocked"]
    {
        editor.edit(function, &format!("[I32Load {errno}]"), "drop i32.const 11")?;
    }
    Ok(())
}
