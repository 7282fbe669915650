//! Gives CPython threads that take turns. Its own `_thread`, locks and thread states are kept, and
//! only what lies beneath them is replaced: starting a thread, and each way of waiting.
//!
//! Every wait goes to `switch`, which hands it to the scheduler in `_belljar/concurrency/`. That runs
//! other threads on top of the waiting one. Those run in a copy of the interpreter (`copies.rs`),
//! where `suspend` stands for `switch` and unwinds the thread back to the scheduler.

mod copies;
mod waits;

use wasmtime::Result;

pub(super) use self::copies::finish;
use super::interface::Strings;
use crate::setup::editor::Editor;

pub(super) const SOURCES: [&str; 7] = [
    include_str!("mod.rs"),
    include_str!("copies.rs"),
    include_str!("waits.rs"),
    include_str!("../../shell/call_graph.rs"),
    include_str!("../../shell/module.rs"),
    include_str!("../../shell/resume_points.rs"),
    include_str!("../../shell/suspend.rs"),
];

/// Globals that `copies.rs` adds. `wit/guest.wit` describes the second.
const SUSPENDED: u32 = 2;
const TURN_FLAG: u32 = 3;
const TURN_BIT: u32 = 1 << 6;

/// Words below the stack's lowest point, which `concurrency/machine.py` describes.
const IS_SHARING: u32 = 768;
const ANSWER: u32 = 772;
const LAST_SIGNALLED: u32 = 776;
const REQUEST: u32 = 780;
/// Signals and collections are put off while this is set.
const IS_SCHEDULING: u32 = 800;
/// The running thread's state, which is also its identity. It is 0 for the main thread.
const CURRENT: u32 = 804;
/// Where the stack of a forked child begins: below the frames that it has from its parent.
const FORK_STACK: u32 = 808;

/// Kinds of request.
const START: u32 = 0;
const TURN: u32 = 1;
const SEMAPHORE: u32 = 2;
const POLL: u32 = 3;

/// Fields of a thread's state.
const EVAL_BREAKER: u32 = 12;
const CALLS_LEFT: u32 = 36;
const STACK_TOP: u32 = 784;
const STACK_SOFT_LIMIT: u32 = 788;
const STACK_HARD_LIMIT: u32 = 792;

const EINTR: u32 = 27;

/// Functions that a thread is suspended in have no `if`, which the rewriter does not take.
pub(super) fn apply(editor: &mut Editor, strings: &mut Strings) -> Result<()> {
    add_waiting(editor, strings)?;
    add_machine(editor)?;
    start_and_identify(editor)?;
    take_turns(editor)?;
    waits::apply(editor)?;
    let entry = strings.address_of("_belljar_forked");
    let code = format!(
        "(global.set 0 (i32.load (i32.const {FORK_STACK})))
        (drop (call @PyObject_CallNoArgs (call @PySys_GetObject (i32.const {entry}))))"
    );
    editor.add("start_forked", "_initialize", &code)?;
    editor.export("forked", "start_forked")
}

fn add_waiting(editor: &mut Editor, strings: &mut Strings) -> Result<()> {
    // The scheduler must be able to run in a thread that has all but reached its recursion limits.
    let margins = |sign: i32| {
        [(CALLS_LEFT, 50), (STACK_SOFT_LIMIT, -8192), (STACK_HARD_LIMIT, -8192)]
            .map(|(field, change)| {
                let old = format!("(i32.load offset={field} (local.get $state))");
                let new = format!("(i32.add {old} (i32.const {}))", change * sign);
                format!("(i32.store offset={field} (local.get $state) {new})")
            })
            .concat()
    };
    let (widen, narrow) = (margins(1), margins(-1));
    let scheduler = strings.address_of("_belljar_schedule");
    let code = format!(
        "(param $state i32) (result i32) (local $error i32) (local $it i32) (local $answer i32)
        (global.set {TURN_FLAG} (i32.const 0))
        (i32.store (i32.const {IS_SCHEDULING}) (i32.const 1))
        (local.set $error (call @PyErr_GetRaisedException))
        {widen}
        (call @PyThreadState_EnterTracing (local.get $state))
        (if (i32.eqz (local.tee $it (call @PySys_GetObject (i32.const {scheduler})))) (then unreachable))
        (local.set $answer (i32.const {EINTR}))
        (if (local.tee $it (call @PyObject_CallNoArgs (local.get $it))) (then
            (local.set $answer (call @PyLong_AsLong (local.get $it)))
            (call @_Py_DecRef (local.get $it))))
        (call @PyThreadState_LeaveTracing (local.get $state))
        {narrow}
        (call @PyErr_SetRaisedException (local.get $error))
        (i32.store (i32.const {IS_SCHEDULING}) (i32.const 0))
        (if (i32.load (i32.const {IS_SHARING}))
            (then (global.set {TURN_FLAG} (i32.add (local.get $state) (i32.const {EVAL_BREAKER})))))
        (local.get $answer)"
    );
    editor.add("call_scheduler", "malloc", &code)?;

    let code = format!(
        "(result i32) (local $state i32)
        (if (i32.eqz (local.tee $state (i32.load (i32.const {CURRENT}))))
            (then (local.set $state (call @PyGILState_GetThisThreadState))))
        (call @PyEval_RestoreThread (local.get $state))
        (call @call_scheduler (local.get $state))
        (drop (call @PyEval_SaveThread))"
    );
    editor.add("switch", "PyEval_SaveThread", &code)?;

    // Locals are saved below the stack pointer, and can take several times what the frames do.
    let code = format!(
        "(result i32) (local $state i32)
        (if (global.get {SUSPENDED}) (then
            (global.set {SUSPENDED} (i32.const 0))
            (return (i32.load (i32.const {ANSWER})))))
        (local.set $state (i32.load (i32.const {CURRENT})))
        (if (i32.gt_s
                (i32.mul (i32.sub (i32.load offset={STACK_TOP} (local.get $state)) (global.get 0)) (i32.const 8))
                (i32.sub (global.get 0) (i32.load offset={STACK_HARD_LIMIT} (local.get $state))))
            (then (return (call @switch))))
        (global.set {SUSPENDED} (i32.const 1))
        (i32.const 0)"
    );
    editor.add("suspend", "PyEval_SaveThread", &code)?;

    // Gives a WASI error number. The caller of an interrupted wait runs the signal handler, so that
    // is how the scheduler raises an exception.
    let code = format!(
        "(param i32 i32 i32 i32 i32) (result i32) (local $state i32) (local $answer i32)
        {}
        (block (br_if 0 (i32.eqz (local.tee $state (call @PyThreadState_GetUnchecked))))
            (drop (call @PyEval_SaveThread)))
        (local.set $answer (call @switch))
        (block (br_if 0 (i32.eqz (local.get $state)))
            (call @PyEval_RestoreThread (local.get $state)))
        (block (br_if 0 (i32.ne (local.get $answer) (i32.const {EINTR})))
            (drop (call @PyErr_SetInterruptEx (i32.const 2))))
        (local.get $answer)",
        [0, 1, 2, 3, 4]
            .map(|n| format!("(i32.store (i32.const {}) (local.get {n}))", REQUEST + 4 * n))
            .concat()
    );
    editor.add("wait_in_turn", "ThreadHandle_start", &code)
}

/// The scheduler's own operations, which are `_host.call` of a tuple of numbers.
fn add_machine(editor: &mut Editor) -> Result<()> {
    editor.add("enter_thread", "thread_run", "(param i32) (call @thread_run (local.get 0))")?;
    let code = format!(
        "(param $state i32) (param $stack i32) (param $start i32) (param $is_resumed i32) (result i32)
        (local $own_state i32) (local $own_identity i32) (local $own_stack i32)
        (local.set $own_state (call @PyEval_SaveThread))
        (local.set $own_identity (i32.load (i32.const {CURRENT})))
        (local.set $own_stack (global.get 0))
        (i32.store (i32.const {CURRENT}) (local.get $state))
        (i32.store (i32.const {IS_SCHEDULING}) (i32.const 0))
        (global.set {TURN_FLAG} (i32.add (local.get $state) (i32.const {EVAL_BREAKER})))
        (global.set 0 (local.get $stack))
        (global.set {SUSPENDED} (local.get $is_resumed))
        (call @enter_thread (local.get $start))
        (select (global.get 0) (i32.const 0) (global.get {SUSPENDED}))
        (global.set {SUSPENDED} (i32.const 0))
        (global.set 0 (local.get $own_stack))
        (global.set {TURN_FLAG} (i32.const 0))
        (i32.store (i32.const {IS_SCHEDULING}) (i32.const 1))
        (i32.store (i32.const {CURRENT}) (local.get $own_identity))
        (call @PyEval_RestoreThread (local.get $own_state))"
    );
    editor.add("run_thread", "__wasi_poll_oneoff", &code)?;

    let number = |n: usize| {
        format!(
            "(call @PyLong_AsUnsignedLongMask (call @PyTuple_GetItem (local.get 1) (i32.const {n})))"
        )
    };
    let [operation, a, b, c, d] = [0, 1, 2, 3, 4].map(number);
    let code = format!(
        "(param i32 i32) (result i32)
        (if (call @PyObject_CheckBuffer (local.get 1))
            (then (return (call @original_host_call (local.get 0) (local.get 1)))))
        (call @PyLong_FromUnsignedLong (block $done (result i32)
            (block $run (block $mark (block $poll (block $protect (block $free (block $allocate (block $state (block $view
                (br_table $view $state $allocate $free $protect $poll $mark $run {operation}))
                (return (call @PyMemoryView_FromMemory {a} {b} (i32.const 0x200))))
                (br $done (call @PyThreadState_Get)))
                (br $done (call @malloc {a})))
                (call @free {a}) (br $done (i32.const 0)))
                (br $done (call @PyUnstable_ThreadState_SetStackProtection {a} {b} {c})))
                (br $done (call @__imported_wasi_snapshot_preview1_poll_oneoff {a} {b} {c} {d})))
                (i32.store (i32.const {FORK_STACK}) (i32.sub (global.get 0) (i32.const 4096)))
                (br $done (i32.const 0)))
            (call @run_thread {a} {b} {c} {d})))"
    );
    editor.replace("host_call", &code)
}

fn start_and_identify(editor: &mut Editor) -> Result<()> {
    // What `thread_run` takes begins with the thread's state.
    let code = format!(
        "(param i32) (param $start i32) (param $identity i32) (param $handle i32) (result i32)
        (i64.store (local.get $identity) (i64.load32_u (local.get $start)))
        (i32.store (local.get $handle) (i32.load (local.get $start)))
        (i32.store (i32.const {REQUEST}) (i32.const {START}))
        (i32.store offset=4 (i32.const {REQUEST}) (i32.load (local.get $start)))
        (i32.store offset=8 (i32.const {REQUEST}) (local.get $start))
        (call @call_scheduler (call @PyThreadState_Get))"
    );
    editor.add("start_thread", "PyThread_start_joinable_thread", &code)?;
    let subject = "[Call PyThread_start_joinable_thread]";
    editor.edit("ThreadHandle_start", subject, "call @start_thread")?;
    // Or the host would set a bit in memory that has been freed.
    let code = format!("(global.set {TURN_FLAG} (i32.const 0)) call @_PyThreadState_DeleteCurrent");
    editor.edit("thread_run", "[Call _PyThreadState_DeleteCurrent]", &code)?;

    let current = format!("(i32.load (i32.const {CURRENT}))");
    let code = format!("(select {current} (call @__pthread_self_internal) {current})");
    for function in ["PyThread_get_thread_ident", "PyThread_get_thread_ident_ex"] {
        editor.edit(function, "[Call __pthread_self_internal]", &code)?;
    }
    // It is asked only about signals. The driver's handler keeps a program's for the main thread.
    editor.replace("_Py_IsMainThread", "(result i32) (i32.const 1)")
}

/// A busy thread gives way just where CPython would take the GIL from it.
fn take_turns(editor: &mut Editor) -> Result<()> {
    let breaker = format!("(i32.load offset={EVAL_BREAKER} (local.get $state))");
    let code = format!(
        "(param $state i32) (result i32)
        (block (br_if 0 (i32.eqz (i32.load (i32.const {IS_SCHEDULING})))) (return (i32.const 0)))
        (block
            (br_if 0 (i32.eqz (i32.and {breaker} (i32.const {TURN_BIT}))))
            (i32.store offset={EVAL_BREAKER} (local.get $state) (i32.xor {breaker} (i32.const {TURN_BIT})))
            (br_if 0 (i32.eqz (i32.load (i32.const {IS_SHARING}))))
            (br_if 0 (i32.eqz
                (call @wait_in_turn (i32.const {TURN}) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0))))
            (br_if 0 (i32.eqz (call @PyErr_CheckSignals)))
            (return (i32.const -1)))
        (call @original__Py_HandlePending (local.get $state))"
    );
    editor.replace("_Py_HandlePending", &code)
}
