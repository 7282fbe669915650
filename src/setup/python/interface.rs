//! Makes the module speak the interface of `wit/`, in place of its own.

use wasmtime::Result;

use super::SITE_PACKAGES;
use crate::setup::editor::Editor;

/// The module reserves a 16 MiB C stack, and lets CPython use only 128 KiB of it. This is Linux's.
const C_STACK: u32 = 8 << 20;

/// Room for a path, past the strings and like them below the stack's lowest point.
const FOLDER_NAME: usize = 4096;

/// C strings for new code. `boot` writes them below the stack's lowest point, and the image keeps
/// them.
#[derive(Default)]
pub(super) struct Strings(Vec<u8>);

impl Strings {
    const START: usize = 1024;

    pub fn address_of(&mut self, text: &str) -> usize {
        let address = Self::START + self.0.len();
        self.0.extend(text.bytes().chain([0]));
        address
    }

    fn writing_code(&self) -> String {
        let store = |(at, byte)| format!("(i32.store8 (i32.const {at}) (i32.const {byte}))");
        (Self::START..).zip(&self.0).map(store).collect::<Vec<_>>().concat()
    }
}

pub(super) fn apply(editor: &mut Editor, mut strings: Strings) -> Result<()> {
    leave_paths_to_the_host(editor, &mut strings)?;
    report_interrupted_sleep(editor)?;
    add_exports(editor, strings)?;
    adapt_host_call(editor)?;
    count_light_recursion(editor)?;
    reveal_modes(editor)
}

fn add_exports(editor: &mut Editor, mut strings: Strings) -> Result<()> {
    // The driver leaves its two entry points in `sys`.
    for name in ["run", "report"] {
        let attribute = strings.address_of(&format!("_belljar_{name}"));
        let code = format!(
            "(local $it i32)
            (local.set $it (call @PySys_GetObject (i32.const {attribute})))
            (if (i32.eqz (local.get $it)) (then unreachable))
            (local.set $it (call @PyObject_CallNoArgs (local.get $it)))
            (if (local.get $it) (then (call @_Py_DecRef (local.get $it))) (else (call @PyErr_Clear)))"
        );
        export_new(editor, name, &code)?;
    }

    let source = format!("import sys\nsys.path.append({SITE_PACKAGES:?})\nimport _belljar.boot");
    let source = strings.address_of(&source);
    let stack_top = editor
        .operand("init_interpreter", "Call PyThreadState_Get; [I32Const]; I32Const; I32Add")?;
    // Python cannot change its own optimisation level, so the driver is told where that is kept.
    let level_name = strings.address_of("_belljar_optimization_level");
    let level =
        editor.operand("_PyCompile_AstPreprocess", "Call _Py_GetConfig; [I32Const]; I32Add")?;
    editor.add("write_strings", "_initialize", &strings.writing_code())?;
    // The module's own start-up also clears the unused stack, and the strings with it.
    let boot = format!(
        "(call @wizer_initialize)
        (call @write_strings)
        (drop (call @PyUnstable_ThreadState_SetStackProtection
            (call @PyThreadState_Get) (i32.const {}) (i32.const {C_STACK})))
        (drop (call @PySys_SetObject (i32.const {level_name})
            (call @PyLong_FromLong (i32.add (call @_Py_GetConfig) (i32.const {level})))))
        (call @run_private (i32.const {source}))
        (call @clear_unused_stack)
        (call @write_strings)",
        stack_top - C_STACK,
    );
    export_new(editor, "boot", &boot)?;
    export_new(editor, "interrupt", "(drop (call @PyErr_SetInterruptEx (i32.const 2)))")?;
    editor.export("_initialize", "_initialize")
}

fn export_new(editor: &mut Editor, name: &str, code: &str) -> Result<()> {
    let function = format!("belljar_{name}");
    editor.add(&function, "_initialize", code)?;
    editor.export(name, &function)
}

/// `_host.call` expects the host to allocate the reply, which would mean re-entering the guest.
fn adapt_host_call(editor: &mut Editor) -> Result<()> {
    editor.add(
        "call_and_fetch_reply",
        "__wasilibc_nocwd_fstatat",
        "(param $request i32) (param $len i32) (param $reply i32) (param $reply_len i32) (result i32)
        (local $buffer i32)
        (local.set $len (call @host_door_call (local.get $request) (local.get $len) (i32.const 0) (i32.const 0)))
        (local.set $buffer (call @malloc (local.get $len)))
        (if (i32.eqz (local.get $buffer)) (then (return (i32.const -2))))
        (i32.store (local.get $reply) (local.get $buffer))
        (i32.store (local.get $reply_len)
            (call @host_door_call (i32.const 0) (i32.const 0) (local.get $buffer) (local.get $len)))
        (i32.const 0)",
    )?;
    editor.edit("original_host_call", "[Call host_door_call]", "call @call_and_fetch_reply")
}

/// libc would keep the working folder as text, which goes stale when a folder is renamed.
fn leave_paths_to_the_host(editor: &mut Editor, strings: &mut Strings) -> Result<()> {
    editor.replace(
        "__wasilibc_find_relpath_alloc",
        "(param $path i32) (param i32) (param $relative i32) (param i32 i32) (result i32)
        (i32.store (local.get $relative) (local.get $path))
        (i32.const -100)",
    )?;
    let link = strings.address_of("/proc/self/cwd");
    // The original copies the text out, or fails if it does not fit.
    let text = editor.operand("getcwd", "I32Const 0; [I32Load]; LocalSet")?;
    let code = format!(
        "(param i32 i32) (result i32)
        (local $len i32)
        (local.set $len (call @readlink (i32.const {link}) (i32.const {FOLDER_NAME}) (i32.const 4095)))
        (if (i32.lt_s (local.get $len) (i32.const 0)) (then (return (i32.const 0))))
        (i32.store8 offset={FOLDER_NAME} (local.get $len) (i32.const 0))
        (i32.store (i32.const {text}) (i32.const {FOLDER_NAME}))
        (call @original_getcwd (local.get 0) (local.get 1))"
    );
    editor.replace("getcwd", &code)
}

/// libc turns any error into `ENOTSUP`, which would hide the signal that ended the sleep.
fn report_interrupted_sleep(editor: &mut Editor) -> Result<()> {
    editor.edit("clock_nanosleep", "[I32Const 58]", "i32.const 27")
}

/// CPython stops recursion, and frees a long chain of objects in stages, when it sees its C stack run
/// low. These take next to none of it, so they would overflow the native stack instead.
fn count_light_recursion(editor: &mut Editor) -> Result<()> {
    for (name, parameters, result) in [
        ("_Py_Dealloc", 1, ""),
        ("PyObject_Repr", 1, "(result i32)"),
        ("list_richcompare", 3, "(result i32)"),
        ("tuple_richcompare", 3, "(result i32)"),
        ("dict_richcompare", 3, "(result i32)"),
        ("scan_once_unicode", 5, "(result i32)"),
    ] {
        let arguments: Vec<_> = (0..parameters).map(|n| format!("(local.get {n})")).collect();
        let code = format!(
            "{} {result}
            (global.set 0 (i32.sub (global.get 0) (i32.const 256)))
            (call @original_{name} {})
            (global.set 0 (i32.add (global.get 0) (i32.const 256)))",
            "(param i32)".repeat(parameters),
            arguments.concat(),
        );
        editor.replace(name, &code)?;
    }
    Ok(())
}

/// Moves the permission bits from the upper half of `st_dev` to `st_mode`. The lower half says who
/// owns the file: root if it is 2, and otherwise the user.
fn reveal_modes(editor: &mut Editor) -> Result<()> {
    for (name, parameters, stat) in [("fstat", 2, 1), ("__wasilibc_nocwd_fstatat", 4, 2)] {
        let arguments: Vec<_> = (0..parameters).map(|n| format!("(local.get {n})")).collect();
        let code = format!(
            "{} (result i32)
            (if (call @original_{name} {}) (then (return (i32.const -1))))
            (i32.store offset=24 (local.get {stat})
                (i32.or (i32.load offset=24 (local.get {stat})) (i32.load offset=4 (local.get {stat}))))
            (i32.store offset=4 (local.get {stat}) (i32.const 0))
            (i32.store offset=28 (local.get {stat})
                (select (i32.const 0) (i32.const 1000) (i32.eq (i32.load (local.get {stat})) (i32.const 2))))
            (i32.store offset=32 (local.get {stat}) (i32.load offset=28 (local.get {stat})))
            (i32.const 0)",
            "(param i32)".repeat(parameters),
            arguments.concat(),
        );
        editor.replace(name, &code)?;
    }
    Ok(())
}
